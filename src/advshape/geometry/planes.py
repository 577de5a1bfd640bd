"""Finding a table, a turntable or a wall in a scan."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.geometry.mesh import Floats, lengths, unit

_TRIALS, _VOTERS = 1500, 1500
_THINNEST, _THICKEST = 0.1, 12
"""In tolerances."""
_THICKNESS_IN_MEDIANS = 6
"""Four standard deviations of Gaussian noise."""


class Plane(NamedTuple):
    point: Floats
    normal: Floats
    thickness: float
    """How far its noise reaches on either side."""

    def heights(self, points: Floats) -> Floats:
        return points @ self.normal - self.point @ self.normal

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        return np.abs(self.heights(points)) <= self.thickness

    def flipped(self) -> "Plane":
        return self._replace(normal=-self.normal)

    def facing(self, point: Floats) -> "Plane":
        return self if self.heights(point) > 0 else self.flipped()


def largest_plane(points: Floats, tolerance: float, rng: np.random.Generator) -> Plane:
    """The one with the most points within `tolerance`, by RANSAC. The points are in random order."""
    points = points[: 10 * _VOTERS]
    a, b, c = points[rng.integers(len(points), size=(3, _TRIALS))]
    normals = unit(np.cross(b - a, c - a))
    votes = (np.abs(points[:_VOTERS] @ normals.T - (a * normals).sum(1)) < tolerance).sum(0)
    best = np.where(lengths(normals) > 0, votes, 0).argmax()
    plane = thinnest = _refitted(Plane(a[best], normals[best], tolerance), points)._replace(thickness=tolerance)
    # Noise is found by widening the plane until it holds no more. On a curved surface that never happens.
    while plane.thickness < _THICKEST * tolerance:
        wider = _refitted(plane, points)
        if wider.thickness < 1.1 * plane.thickness:
            return wider._replace(thickness=max(wider.thickness, _THINNEST * tolerance))
        plane = wider
    return thinnest


def _refitted(plane: Plane, points: Floats) -> Plane:
    held = points[plane.holds(points)]
    if len(held) < 3:
        return plane
    centre = held.mean(0)
    normal = np.linalg.eigh((held - centre).T @ (held - centre))[1][:, 0]
    return Plane(centre, normal, _THICKNESS_IN_MEDIANS * float(np.median(np.abs((held - centre) @ normal))))
