"""Adam's update, on flat arrays."""

import numpy as np

from advshape.compiled import kernel
from advshape.kernels.cpu.matrices import Matrix

EPSILON = 1e-8


@kernel
def update(
    rate: float, first: float, second: float, parameters: Matrix, gradient: Matrix, mean: Matrix, power: Matrix
) -> None:
    step, to_mean, to_power = np.float32(rate), np.float32(1 - first), np.float32(1 - second)
    for i in range(len(parameters)):
        mean[i] += to_mean * (gradient[i] - mean[i])
        power[i] += to_power * (gradient[i] * gradient[i] - power[i])
        parameters[i] -= step * mean[i] / (np.sqrt(power[i]) + np.float32(EPSILON))
