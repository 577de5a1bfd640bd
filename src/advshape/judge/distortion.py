"""How far an adversarial object is from the clean one."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.cloud import CLOUD_SIZE, sample_surface
from advshape.geometry.mesh import Floats, Mesh, lengths
from advshape.geometry.queries import MeshIndex

_ROUGHNESS_REACH = 0.04
_SHARP_DEGREES = 60


class SurfaceDistortion(NamedTuple):
    """Distances are the larger of the two directions, so removing a part costs as much as adding one."""

    mean_surface_distance: float
    max_surface_distance: float
    area_ratio: float


def added_roughness(clean: Mesh, adversarial: Mesh) -> float:
    """In degrees. Roughness is the mean angle between nearby normals, leaving out sharp edges."""
    return _roughness(adversarial) - _roughness(clean)


def _roughness(mesh: Mesh) -> float:
    cloud = sample_surface(mesh, CLOUD_SIZE, np.random.default_rng(0))
    first, second = cloud.normals[KDTree(cloud.points).query_pairs(_ROUGHNESS_REACH, output_type="ndarray").T]
    angles = np.degrees(np.arccos(np.einsum("ij,ij->i", first, second).clip(-1, 1)))
    return float(angles[angles < _SHARP_DEGREES].mean())


def surface_distortion(clean: MeshIndex, adversarial: MeshIndex, rng: np.random.Generator) -> SurfaceDistortion:
    means, extremes = [], []
    for source, other in ((clean.mesh, adversarial), (adversarial.mesh, clean)):
        sampled = other.distances(sample_surface(source, CLOUD_SIZE, rng).points)
        means.append(sampled.mean())
        extremes += [sampled.max(), other.distances(source.vertices).max()]
    return SurfaceDistortion(float(max(means)), float(max(extremes)), adversarial.mesh.area / clean.mesh.area)


def point_distortion(clean: Floats, adversarial: Floats) -> dict[str, float]:
    """Each name gives its reduction, any squaring and its direction, which "Chamfer" and "Hausdorff" don't."""
    found: dict[str, float] = {}
    for way, (source, other) in {"to": (adversarial, clean), "from": (clean, adversarial)}.items():
        distances = KDTree(other).query(source)[0]
        reduced = {"mean": distances.mean(), "mean_squared": np.mean(distances**2), "max": distances.max()}
        found |= {f"{name}_distance_{way}_clean_points": float(value) for name, value in reduced.items()}
    if extra := len(adversarial) - len(clean):
        return found | {"points_added" if extra > 0 else "points_dropped": abs(extra)}
    shifts = adversarial - clean
    return {
        "mean_point_shift": float(lengths(shifts).mean()),
        "max_point_shift": float(lengths(shifts).max()),
        "max_coordinate_shift": float(np.abs(shifts).max()),
        "whole_cloud_l2_shift": float(np.linalg.norm(shifts)),
    } | found


def in_units(distortion: dict[str, float], radius: float) -> dict[str, float]:
    """From radii to the unit in which the object's radius is `radius`."""
    return {name: value * _unit(name, radius) for name, value in distortion.items()}


def _unit(measure: str, radius: float) -> float:
    if "squared" in measure:
        return radius**2
    return radius if "distance" in measure or "shift" in measure else 1
