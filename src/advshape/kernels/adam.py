"""Adam's update. The plain version is `attacks.loop.Adam`."""

from torch import Tensor

from advshape.kernels.cpu import adam as cpu


def adam_update(
    parameters: Tensor, gradient: Tensor, mean: Tensor, power: Tensor, rate: float, decays: tuple[float, float]
) -> None:
    """In place, for contiguous float32 tensors of one shape on the CPU."""
    values, slopes, means, powers = (part.detach().view(-1).numpy() for part in (parameters, gradient, mean, power))
    cpu.update(values, slopes, means, powers, rate, decays)
