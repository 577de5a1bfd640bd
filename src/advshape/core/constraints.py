"""What an attack's budget limits. The judge measures it again on the points that are proposed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.mesh import Floats, lengths


class Constraint(NamedTuple):
    name: str
    default: Callable[[int], float]
    """The budget for a cloud of so many points."""
    measure: Callable[[Floats, Floats], float]
    """Of the clean and the proposed points; infinite if they differ in another way."""
    is_length: bool = True
    """Or else it counts points."""


def _of_shifts(size: Callable[[Floats], np.floating]) -> Callable[[Floats, Floats], float]:
    return lambda clean, moved: float(size(moved - clean)) if moved.shape == clean.shape else np.inf


def _added(clean: Floats, points: Floats) -> float:
    is_kept = len(points) >= len(clean) and np.allclose(points[: len(clean)], clean, rtol=0, atol=1e-6)
    return len(points) - len(clean) if is_kept else np.inf


def _dropped(clean: Floats, points: Floats) -> float:
    distances, partners = KDTree(clean).query(points)
    missing = max(len(clean) - len(points), len(np.unique(clean, axis=0)) - len(np.unique(partners)))
    return missing if distances.max() < 1e-6 and len(points) <= len(clean) else np.inf


def _from_nearest(clean: Floats, points: Floats) -> float:
    return max(KDTree(one).query(other, p=np.inf)[0].max() for one, other in ((clean, points), (points, clean)))


SHIFT = Constraint("shift", lambda _: 0.1, _of_shifts(lambda shifts: lengths(shifts).max()))
SURFACE = SHIFT._replace(name="surface")
L2 = Constraint("l2", lambda points: 0.08 * (3 * points) ** 0.5, _of_shifts(np.linalg.norm))
COORDINATE = Constraint("coordinate", lambda _: 0.05, _of_shifts(lambda shifts: np.abs(shifts).max()))
WIDE_COORDINATE = COORDINATE._replace(default=lambda _: 0.16)
NEAREST_COORDINATE = Constraint("nearest", lambda _: np.inf, _from_nearest)
"""What every limit on shifts implies, for points whose order and norm are unknown."""
ADDED = Constraint("added", lambda points: points // 2, _added, is_length=False)
DROPPED = Constraint("dropped", lambda points: points * 200 // 1024, _dropped, is_length=False)
