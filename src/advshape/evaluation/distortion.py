"""How far an adversarial object is from the clean one."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.cloud import CLOUD_SIZE, sample_surface
from advshape.geometry.mesh import Floats, lengths
from advshape.geometry.queries import MeshIndex


class SurfaceDistortion(NamedTuple):
    """Distances are the larger of the two directions, so removing a part costs as much as adding one."""

    mean_surface_distance: float
    max_surface_distance: float
    area_ratio: float


class PointDistortion(NamedTuple):
    mean_point_shift: float
    max_point_shift: float
    mean_distance_to_clean_points: float


def surface_distortion(clean: MeshIndex, adversarial: MeshIndex, rng: np.random.Generator) -> SurfaceDistortion:
    means, extremes = [], []
    for source, other in ((clean.mesh, adversarial), (adversarial.mesh, clean)):
        sampled = other.distances(sample_surface(source, CLOUD_SIZE, rng).points)
        means.append(sampled.mean())
        extremes += [sampled.max(), other.distances(source.vertices).max()]
    return SurfaceDistortion(float(max(means)), float(max(extremes)), adversarial.mesh.area / clean.mesh.area)


def point_distortion(clean: Floats, moved: Floats) -> PointDistortion:
    shifts = lengths(moved - clean)
    return PointDistortion(float(shifts.mean()), float(shifts.max()), float(KDTree(clean).query(moved)[0].mean()))
