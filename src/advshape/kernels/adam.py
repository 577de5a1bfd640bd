"""Adam's update. The plain version is `attacks.loop.Adam`."""

from torch import Tensor

from advshape.kernels.cpu import adam as cpu


def adam_update(
    parameters: Tensor, gradient: Tensor, mean: Tensor, power: Tensor, rate: float, decays: tuple[float, float]
) -> None:
    """In place, for contiguous float32 tensors of one shape on the CPU."""
    cpu.update(*(part.detach().view(-1).numpy() for part in (parameters, gradient, mean, power)), rate, decays)
