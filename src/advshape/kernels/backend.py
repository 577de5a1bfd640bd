"""Which implementation of the kernels runs."""

from enum import Enum

import torch
from torch import Tensor

from advshape.kernels.cuda.support import runs_triton

_MOST_POINTS_FOR_TRITON = 16_384


class Backend(Enum):
    PLAIN = "plain"
    """Dense PyTorch: the reference, and what runs on devices that have no kernels."""
    EXACT = "exact"
    """Compiled, in float32: for verdicts."""
    FAST = "fast"
    """Compiled, with short products where there are any: 16 bits in training, and 8 for frozen weights on a CPU."""
    SURFACE = "surface"
    """FAST, with gradients for points that stand for a surface: see `cpu.ball_edge`."""

    @property
    def allows_16_bits(self) -> bool:
        return self in (Backend.FAST, Backend.SURFACE)

    def is_compiled_for(self, tensor: Tensor) -> bool:
        return self is not Backend.PLAIN and tensor.is_cpu and tensor.dtype == torch.float32

    def uses_cuda_for(self, tensor: Tensor) -> bool:
        return self is not Backend.PLAIN and tensor.is_cuda and tensor.dtype == torch.float32

    def uses_triton_for(self, clouds: Tensor) -> bool:
        fits = clouds.shape[1] <= _MOST_POINTS_FOR_TRITON and clouds.shape[-1] == 3
        return fits and self.uses_cuda_for(clouds) and runs_triton(clouds.device)
