"""Adam's update of one tensor, in place."""

from typing import NamedTuple

from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import adam as cpu


class Moments(NamedTuple):
    mean: Tensor
    power: Tensor


def adam_update(
    parameters: Tensor, gradient: Tensor, moments: Moments, decays: tuple[float, float], rate: float, backend: Backend
) -> None:
    """`rate` includes the corrections for bias."""
    if backend.is_compiled_for(parameters) and parameters.is_contiguous():
        cpu.update(rate, *decays, *(part.detach().numpy().ravel() for part in (parameters, gradient, *moments)))
        return
    moments.mean.lerp_(gradient, 1 - decays[0])
    moments.power.lerp_(gradient.square(), 1 - decays[1])
    parameters.addcdiv_(moments.mean, moments.power.sqrt().add_(cpu.EPSILON), value=-rate)
