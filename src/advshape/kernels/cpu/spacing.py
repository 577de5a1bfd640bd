"""Squared distances to neighbours, with their gradient."""

import numpy as np

from advshape.compiled import kernel
from advshape.kernels.cpu.matrices import Matrix


@kernel
def spacing_sum(
    sigmas: float, points: Matrix, others: Matrix, partners: Matrix, d_points: Matrix, d_others: Matrix
) -> float:
    """Adds the gradient to `d_points` and `d_others`. With `sigmas` at minus infinity, every point counts."""
    count, spacing, mean, squares, total = partners.shape[1], np.zeros(len(points)), 0.0, 0.0, 0.0
    for point in range(len(points)):
        for slot in range(count):
            for axis in range(3):
                spacing[point] += (points[point, axis] - others[partners[point, slot], axis]) ** 2 / count
        mean += spacing[point] / len(points)
    for point in range(len(points)):
        squares += (spacing[point] - mean) ** 2
    least = mean + sigmas * np.sqrt(squares / (len(points) - 1)) if sigmas > -np.inf else sigmas
    for point in range(len(points)):
        if spacing[point] > least:
            total += spacing[point]
            for slot in range(count):
                for axis in range(3):
                    pull = 2 / count * (points[point, axis] - others[partners[point, slot], axis])
                    d_points[point, axis] += pull
                    d_others[partners[point, slot], axis] -= pull
    return total
