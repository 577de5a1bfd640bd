"""Triangles stretched between a cloud's points, which need no normals."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, KDTree

from advshape.geometry.mesh import Floats, Indices, Mesh, lengths

_MAX_POINTS = 20_000
_NEIGHBOURS = 14
"""A random sample of a surface has almost no hole as wide as the distance to this many neighbours."""


def thinned(points: Floats, limit: int) -> Floats:
    """At most `limit` distinct points, averaged over cells, which evens out a scan's density and noise."""
    cell, low = np.ptp(points, axis=0).max() / 1024, points.min(0)
    weights: np.ndarray = np.ones(len(points))
    while True:
        keys = ((points - low) / cell).astype(np.int64) @ [1 << 22, 1 << 11, 1]
        cells = np.unique(keys, return_inverse=True)[1]
        sums, weights = [np.bincount(cells, axis * weights) for axis in points.T], np.bincount(cells, weights)
        points = np.stack(sums, 1) / weights[:, None]
        if len(points) <= limit:
            return points
        cell *= min(max((len(points) / limit) ** 0.5, 1.1), 2)


class Triangulation:
    """The Delaunay tetrahedra of a cloud, and the triangles between them."""

    def __init__(self, points: Floats) -> None:
        spacing = KDTree(points).query(points, [_NEIGHBOURS + 1])[0][:, 0]
        spacing = spacing.clip(np.median(spacing), 2 * np.median(spacing))
        # Flat faces and grids are degenerate for Delaunay; a fixed, tiny shake resolves them.
        self._shaken = points + np.random.default_rng(0).normal(0, 1e-3 * spacing.min(), points.shape)
        delaunay = Delaunay(self._shaken)
        self._cells = cells = delaunay.simplices.astype(np.int64)
        neighbours = np.where(delaunay.neighbors < 0, len(cells), delaunay.neighbors)
        cell, apex = np.nonzero(neighbours > np.arange(len(cells))[:, None])
        faces = np.sort(cells[cell[:, None], (apex[:, None] + [1, 2, 3]) % 4])
        order = np.argsort(faces @ [1 << 40, 1 << 20, 1])
        cell, apex, faces = cell[order], apex[order], faces[order]
        self._apexes = cells[cell, apex]

        self.triangles = Mesh(points, faces)
        self.sides: Indices = np.stack([cell, neighbours[cell, apex]], 1)
        """[triangles, 2] the tetrahedra on either side. The space around them all counts as one more."""
        edges = lengths(points[faces] - points[np.roll(faces, 1, 1)])
        self.circumradii: Floats = edges.prod(1) / (4 * self.triangles.face_areas + 1e-30)
        self.spacings: Floats = spacing[faces].mean(1)
        """For each triangle, how wide the sampling's gaps can be there."""

    @property
    def is_narrow(self) -> NDArray[np.bool_]:
        """The triangles of the alpha complex: those no wider than the sampling's gaps."""
        return self.circumradii < self.spacings

    def empty_balls(self) -> tuple[Floats, Floats]:
        """The radius of each tetrahedron's circumsphere, and of the largest ball that passes through each triangle."""
        points, (first, second) = self._shaken, self.sides.T
        centres = _circumcentres(points[self._cells])
        radii = np.append(lengths(centres - points[self._cells[:, 0]]), np.inf)
        triangles = self.triangles.with_vertices(points)

        def heights(places: Floats) -> Floats:
            return np.einsum("ij,ij->i", places - triangles.face_centres, triangles.face_normals)

        # Between two centres a ball is smallest in the triangle's plane, if it crosses that, or else at one end.
        on_hull = second == len(centres)
        beyond = np.where(on_hull, -heights(points[self._apexes]), heights(centres.take(second, 0, mode="clip")))
        return radii, np.where(heights(centres[first]) * beyond < 0, self.circumradii, radii[self.sides].min(1))


def triangulated(points: Floats) -> Triangulation | None:
    """Of a cloud of radius 1, thinned if it is dense. None if it has too few points to sample a surface."""
    points = thinned(points, _MAX_POINTS)
    return Triangulation(points) if len(points) > _NEIGHBOURS else None


def skin(points: Floats) -> Mesh:
    """An alpha complex of a cloud of radius 1."""
    delaunay = triangulated(points)
    if delaunay is None:
        return Mesh(points, np.empty((0, 3), np.int64))
    return delaunay.triangles.select(delaunay.is_narrow)


def _circumcentres(tetrahedra: Floats) -> Floats:
    edges = tetrahedra[:, 1:] - tetrahedra[:, :1]
    across = np.cross(np.roll(edges, -1, 1), np.roll(edges, -2, 1))
    determinants = np.einsum("ij,ij->i", edges[:, 0], across[:, 0]) + 1e-30
    return tetrahedra[:, 0] + np.einsum("ik,ikj->ij", lengths(edges) ** 2, across) / (2 * determinants[:, None])
