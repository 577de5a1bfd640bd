"""Which implementation of the kernels runs."""

from enum import Enum

import torch
from torch import Tensor


class Backend(Enum):
    PLAIN = "plain"
    """Dense PyTorch: the reference, and what runs off the CPU."""
    EXACT = "exact"
    """Compiled, in float32: for verdicts."""
    FAST = "fast"
    """Compiled, with 16-bit products (bfloat16, or fixed point) where the CPU has them: for searching and training."""
    SURFACE = "surface"
    """FAST, with gradients for points that stand for a surface: see `cpu.ball_edge`."""

    def is_compiled_for(self, tensor: Tensor) -> bool:
        return self is not Backend.PLAIN and tensor.device.type == "cpu" and tensor.dtype == torch.float32
