"""Point clouds, and drawing them from meshes and from each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from advshape.geometry.mesh import Floats, Indices, Mesh

CLOUD_SIZE = 10_000
"""How many points stand for an object, as in the paper."""


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Floats
    """[points, 3]"""
    normals: Floats
    """[points, 3], of unit length, pointing outward."""
    faces: Indices | None = None
    """[points]: the face that each point came from, if it was drawn from a mesh."""

    @classmethod
    def joined(cls, parts: Sequence["Cloud"]) -> "Cloud":
        points = np.concatenate([part.points for part in parts])
        normals = np.concatenate([part.normals for part in parts])
        faces = [part.faces for part in parts if part.faces is not None]
        return cls(points, normals, np.concatenate(faces) if len(faces) == len(parts) else None)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Indices | NDArray[np.bool_] | slice) -> "Cloud":
        return Cloud(self.points[rows], self.normals[rows], None if self.faces is None else self.faces[rows])

    @property
    def channels(self) -> Floats:
        """[points, 6]: positions, then normals."""
        return np.concatenate([self.points, self.normals], -1)


def choose_faces(cumulative_area: Floats, count: int, rng: np.random.Generator) -> Indices:
    return np.searchsorted(cumulative_area, (1 - rng.random(count)) * cumulative_area[-1])


def points_on(mesh: Mesh, faces: Indices, rng: np.random.Generator) -> Cloud:
    """One uniformly placed point on each of the given faces."""
    root, along = np.sqrt(rng.random((len(faces), 1))), rng.random((len(faces), 1))
    a, b, c = mesh.vertices.take(mesh.faces.take(faces, 0).T, 0)
    return Cloud(a + root * (b - a + along * (c - b)), mesh.face_normals.take(faces, 0), faces)


def sample_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> Cloud:
    """Points spread uniformly by area, in random order."""
    return points_on(mesh, choose_faces(mesh.face_areas.cumsum(), count, rng), rng)


def subset(size: int, count: int, rng: np.random.Generator) -> Indices:
    """`count` random indices below `size`. They repeat only when there are too few."""
    return np.resize(rng.choice(size, min(size, count), replace=False), count)
