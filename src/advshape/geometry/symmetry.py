"""The upright planes in which a solid is its own mirror image."""

import cmath
from typing import NamedTuple

import numpy as np

from advshape.geometry.axes import turns
from advshape.geometry.cloud import sample_surface
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.queries import MeshIndex

_SAMPLES = 400
_MOST_MISMATCH = 0.008
"""The mean distance of the mirrored surface from itself, for a solid of radius 1."""


class Symmetry(NamedTuple):
    axes: Floats
    """[3, 3] columns, turned about Z. The planes pass through the centroid, across the first two."""
    planes: int = 0
    """With 1, only the first of those is a mirror."""


NO_SYMMETRY = Symmetry(np.eye(3))


def symmetry_of(index: MeshIndex) -> Symmetry:
    mesh = index.mesh
    points = sample_surface(mesh, _SAMPLES, np.random.default_rng(0)).points

    def mismatch(normal: Floats) -> float:
        mirrored = points - 2 * np.outer((points - mesh.centroid) @ normal, normal)
        return float(index.distances(mirrored).mean())

    found = []
    for angle in _likely_angles(mesh):
        axes = turns(angle).T.astype(float)
        first, second = mismatch(axes[:, 0]), mismatch(axes[:, 1])
        if second < first:
            axes = axes[:, [1, 0, 2]] * [1, -1, 1]
        planes = int(first < _MOST_MISMATCH) + int(second < _MOST_MISMATCH)
        found.append((-planes, min(first, second), Symmetry(axes, planes)))
    best = min(found, key=lambda each: each[:2])[2]
    return best if best.planes else NO_SYMMETRY


def _likely_angles(mesh: Mesh) -> list[float]:
    """The file's own axes, the solid's principal ones, and those that its walls face."""
    places = (mesh.face_centres - mesh.centroid) @ [1, 1j, 0]
    normals = mesh.face_normals @ [1, 1j, 0]
    return [0.0, cmath.phase(mesh.face_areas @ places**2) / 2, cmath.phase(mesh.face_areas @ normals**4) / 4]
