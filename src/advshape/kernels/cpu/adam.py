"""Adam's update in one pass over flattened arrays."""

import numpy as np

from advshape.compiled import kernel
from advshape.kernels.cpu.matrices import Matrix


@kernel
def update(
    parameters: Matrix, gradient: Matrix, mean: Matrix, power: Matrix, rate: float, decays: tuple[float, float]
) -> None:
    mean_share, power_share = np.float32(1 - decays[0]), np.float32(1 - decays[1])
    for at in range(len(parameters)):
        mean[at] += mean_share * (gradient[at] - mean[at])
        power[at] += power_share * (gradient[at] * gradient[at] - power[at])
        parameters[at] -= np.float32(rate) * mean[at] / (np.sqrt(power[at]) + np.float32(1e-8))
