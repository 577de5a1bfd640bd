"""Triangle meshes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
_ROW = 128
_CHUNK = 8192


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Vectors scaled to length 1; zero vectors stay zero."""
    return vectors / np.maximum(lengths(vectors), 1e-30)[..., None]


def bounds(points: Floats) -> tuple[Floats, Floats]:
    """The low and the high corner of the box around [points, 3]."""
    # NumPy reduces long rows many times faster than rows of three.
    whole = len(points) // _ROW * _ROW
    if whole:
        rows = points[:whole].reshape(-1, 3 * _ROW)
        points = np.concatenate([rows.min(0).reshape(-1, 3), rows.max(0).reshape(-1, 3), points[whole:]])
    return points.min(0), points.max(0)


def barycentric(points: Floats, triangles: Floats) -> Floats:
    """[points, 3] weights of the corners of [points, 3, 3] triangles, for a point inside each."""
    spokes = triangles - points[:, None]
    areas = lengths(np.cross(np.roll(spokes, -1, 1), np.roll(spokes, -2, 1))) + 1e-30
    return areas / areas.sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Floats
    """[vertices, 3]"""
    faces: Indices
    """[faces, 3] indices; anticlockwise seen from outside, if the mesh is a solid."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "vertices", np.require(self.vertices, np.float64, ["C", "W"]))
        object.__setattr__(self, "faces", np.require(self.faces, np.int64, ["C", "W"]))

    @cached_property
    def _area_vectors(self) -> Floats:
        return self._for_each_face(lambda a, b, c: np.cross(b - a, c - a) / 2)

    def _for_each_face(self, of_corners: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        """[faces, 3]. In chunks, a large mesh's temporaries stay in the cache."""
        vectors = np.empty(self.faces.shape)
        for start in range(0, len(vectors), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            vectors[chunk] = of_corners(*self.vertices.take(self.faces[chunk].T, 0))
        return vectors

    @cached_property
    def face_areas(self) -> Floats:
        return lengths(self._area_vectors)

    @cached_property
    def face_normals(self) -> Floats:
        return unit(self._area_vectors)

    @cached_property
    def face_centres(self) -> Floats:
        return self._for_each_face(lambda a, b, c: (a + b + c) / 3)

    @property
    def area(self) -> float:
        return float(self.face_areas.sum())

    @property
    def volume(self) -> float:
        """Negative for a solid that is inside out."""
        return float(np.einsum("ij,ij->", self.face_centres - self.vertices[0], self._area_vectors) / 3)

    @cached_property
    def centroid(self) -> Floats:
        """The surface's centre of mass."""
        return np.average(self.face_centres, axis=0, weights=self.face_areas)

    @property
    def radius(self) -> float:
        return float(lengths(self.vertices - self.centroid).max())

    @property
    def longest_side(self) -> float:
        low, high = bounds(self.vertices)
        return float((high - low).max())

    def with_vertices(self, vertices: NDArray[np.floating]) -> "Mesh":
        return Mesh(np.asarray(vertices, np.float64), self.faces)

    def select(self, faces: NDArray[np.bool_] | Indices) -> "Mesh":
        """The chosen faces, without the vertices that they don't use."""
        kept = self.faces[faces]
        used = np.zeros(len(self.vertices), bool)
        used[kept] = True
        return Mesh(self.vertices[used], (np.cumsum(used) - 1)[kept])

    def canonical(self) -> "Mesh":
        """Equal vertices merged, collapsed faces dropped, and both in an order that only the shape decides."""
        order = np.lexsort(self.vertices.T)
        ordered = self.vertices[order]
        is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(1))
        rank = np.empty(len(order), np.int64)
        rank[order] = np.cumsum(is_new) - 1
        faces = rank[self.faces]
        faces = faces[(faces != np.roll(faces, 1, 1)).all(1)]
        faces = np.take_along_axis(faces, (faces.argmin(1)[:, None] + np.arange(3)) % 3, 1)
        return Mesh(ordered[is_new], faces).select(np.lexsort(faces.T))
