"""A known solid, ready to compare scans with."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from advshape.geometry.cloud import CLOUD_SIZE, sample_surface
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.registration import Registration

_SAMPLES = 50_000
_REACH = 0.02
"""In radii: a scan's point covers at least so much of the surface around it."""


class Reference:
    def __init__(self, mesh: Mesh, rng: np.random.Generator) -> None:
        self.mesh = mesh
        self.radius = mesh.radius
        self.index = MeshIndex(mesh)
        self.samples = sample_surface(mesh, _SAMPLES, rng)
        self.registration = Registration(self.samples)
        self._tree = KDTree(self.samples.points)

    def is_near(self, points: Floats, radii: float) -> NDArray[np.bool_]:
        return np.isfinite(self._tree.query(points, eps=0.2, distance_upper_bound=radii * self.radius)[0])

    def coverage(self, scan: Floats) -> float:
        return float(is_covered(self.samples.points[:CLOUD_SIZE], scan, self.radius).mean())

    def fit(self, scan: Floats, frame: Frame) -> "Fit":
        points = frame.points(scan)
        return Fit(frame, points, self.index.distances(points))


class Fit(NamedTuple):
    """A scan, laid on a surface."""

    frame: Frame
    points: Floats
    """In the surface's frame."""
    deviations: Floats


def is_covered(places: Floats, scan: Floats, radius: float) -> NDArray[np.bool_]:
    """Which of the `places` on an object of that `radius` the scan reached."""
    tree = KDTree(scan)
    spacing = np.median(tree.query(scan[:2000], [6])[0])
    return np.isfinite(tree.query(places, distance_upper_bound=max(spacing, _REACH * radius))[0])
