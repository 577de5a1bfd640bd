"""Corruptions that move single points, or add some."""

import numpy as np

from advshape.corruptions.severity import Points, at


def uniform(points: Points, severity: int, rng: np.random.Generator) -> Points:
    reach = at(severity, 0.01, 0.02, 0.03, 0.04, 0.05)
    return points + rng.uniform(-reach, reach, points.shape).astype(points.dtype)


def gaussian(points: Points, severity: int, rng: np.random.Generator) -> Points:
    deviation = at(severity, 0.01, 0.015, 0.02, 0.025, 0.03)
    return (points + rng.normal(0, deviation, points.shape).astype(points.dtype)).clip(-1, 1)


def impulse(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """A few points jump by 0.1 along every axis."""
    count = len(points) // at(severity, 30, 25, 20, 15, 10)
    moved = points.copy()
    moved[rng.choice(len(points), count, replace=False)] += rng.choice([-0.1, 0.1], (count, 3))
    return moved


def upsampling(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """Some points get a twin nearby."""
    count = len(points) // at(severity, 5, 4, 3, 2, 1)
    twins = points[rng.choice(len(points), count, replace=False)] + rng.uniform(-0.05, 0.05, (count, 3))
    return np.concatenate([points, twins], dtype=points.dtype)


def background(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """Stray points anywhere in the cube around the unit sphere."""
    count = len(points) // at(severity, 45, 40, 35, 30, 20)
    return np.concatenate([points, rng.uniform(-1, 1, (count, 3))], dtype=points.dtype)
