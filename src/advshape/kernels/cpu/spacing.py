"""Squared distances to neighbours, with their gradient."""

import numpy as np

from advshape.compiled import kernel
from advshape.kernels.cpu.matrices import Matrix, zeros


@kernel
def spacing_sum(
    weight: float,
    sigmas: float,
    points: Matrix,
    others: Matrix,
    partners: Matrix,
    skipped: int,
    d_points: Matrix,
    d_others: Matrix,
) -> float:
    """Adds the gradient to `d_points`, and to `d_others` unless that is empty.

    Each point's first `skipped` partners are left out. With `sigmas` at minus infinity, every point counts.
    """
    slots, spacing = range(skipped, partners.shape[1]), zeros(np.float64, 1, len(points))[0]
    share = weight / (partners.shape[1] - skipped)
    sums = squares = total = 0.0
    for point in range(len(points)):
        for slot in slots:
            other = np.uint64(partners[point, slot])
            for axis in range(3):
                spacing[point] += (points[point, axis] - others[other, axis]) ** 2
        sums += spacing[point]
    mean = sums / len(points)
    for point in range(len(points)):
        squares += (spacing[point] - mean) ** 2
    least = mean + sigmas * np.sqrt(squares / (len(points) - 1)) if sigmas > -np.inf else sigmas
    for point in range(len(points)):
        if spacing[point] > least:
            total += spacing[point]
            for slot in slots:
                other = np.uint64(partners[point, slot])
                for axis in range(3):
                    pull = 2 * share * (points[point, axis] - others[other, axis])
                    d_points[point, axis] += pull
                    if len(d_others):
                        d_others[other, axis] -= pull
    return share * total
