"""Which implementation of the kernels runs."""

import os
from enum import Enum

import torch
from torch import Tensor

_MOST_POINTS_FOR_TRITON = 16_384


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
        return self is not Backend.PLAIN and tensor.is_cpu and tensor.dtype == torch.float32

    def uses_triton_for(self, clouds: Tensor) -> bool:
        fits = clouds.is_cuda and clouds.shape[1] <= _MOST_POINTS_FOR_TRITON and clouds.shape[2] == 3
        return fits and self is not Backend.PLAIN and os.environ.get("ADVSHAPE_TRITON") == "1"
