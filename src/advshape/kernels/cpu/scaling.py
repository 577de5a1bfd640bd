"""A cloud put in the unit sphere and turned, and the gradient of that."""

import numpy as np

from advshape.compiled import kernel
from advshape.kernels.cpu.matrices import Matrix

Vector = tuple[float, float, float]


@kernel
def forward(cloud: Matrix, turn: Matrix, out: Matrix) -> tuple[Vector, int, float]:
    """Returns the centre, the furthest point and its distance."""
    a = b = c = largest = 0.0
    for point in range(len(cloud)):
        a, b, c = a + cloud[point, 0], b + cloud[point, 1], c + cloud[point, 2]
    a, b, c, furthest = a / len(cloud), b / len(cloud), c / len(cloud), 0
    for point in range(len(cloud)):
        squared = (cloud[point, 0] - a) ** 2 + (cloud[point, 1] - b) ** 2 + (cloud[point, 2] - c) ** 2
        if squared > largest:
            largest, furthest = squared, point
    radius = max(np.sqrt(largest), 1e-12)
    for point in range(len(cloud)):
        x, y, z = cloud[point, 0] - a, cloud[point, 1] - b, cloud[point, 2] - c
        for axis in range(3):
            out[point, axis] = (x * turn[0, axis] + y * turn[1, axis] + z * turn[2, axis]) * (1 / radius)
    return (a, b, c), furthest, radius


@kernel
def backward(cloud: Matrix, centre: Vector, furthest: int, radius: float, turn: Matrix, gradient: Matrix) -> None:
    """Changes `gradient` from the output's into the input's."""
    sums, outward = np.zeros(3), 0.0
    for point in range(len(cloud)):
        x, y, z = gradient[point, 0], gradient[point, 1], gradient[point, 2]
        for axis in range(3):
            gradient[point, axis] = (x * turn[axis, 0] + y * turn[axis, 1] + z * turn[axis, 2]) * (1 / radius)
            sums[axis] += gradient[point, axis]
            outward += gradient[point, axis] * (cloud[point, axis] - centre[axis])
    for axis in range(3):
        pull = outward * (cloud[furthest, axis] - centre[axis]) / radius**2
        gradient[furthest, axis] -= pull
        for point in range(len(cloud)):
            gradient[point, axis] -= (sums[axis] - pull) / len(cloud)
