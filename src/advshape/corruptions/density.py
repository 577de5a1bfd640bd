"""Corruptions that remove points, patch by patch."""

import numpy as np
from numpy.typing import NDArray

from advshape.corruptions.severity import Points, at


def cutout(points: Points, severity: int, rng: np.random.Generator) -> Points:
    size = len(points) * 30 // 1024
    for _ in range(at(severity, 2, 3, 5, 7, 10)):
        points = np.delete(points, _patch(points, size, rng), 0)
    return points


def thinner_patches(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """Patches lose three quarters of their points."""
    size = len(points) * 100 // 1024
    for _ in range(at(severity, 1, 2, 3, 4, 5)):
        points = np.delete(points, rng.permutation(_patch(points, size, rng))[: size * 3 // 4], 0)
    return points


def denser_patches(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """Half as many points: patches keep all of theirs, and the others are drawn from the rest, with repeats."""
    size = len(points) * 100 // 2048
    count = len(points) // 2
    patches = []
    for _ in range(at(severity, 1, 2, 3, 4, 5)):
        patch = _patch(points, size, rng)
        patches.append(points[patch])
        points = np.delete(points, patch, 0)
    return np.concatenate([*patches, points[rng.integers(len(points), size=count - size * len(patches))]])


def _patch(points: Points, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The places of the points nearest to a random one."""
    offsets = points - points[rng.integers(len(points))]
    return np.einsum("ij,ij->i", offsets, offsets).argpartition(size)[:size]
