"""Triangles stretched between a cloud's points, which need no normals."""

import numpy as np
from scipy.spatial import Delaunay, KDTree

from advshape.geometry.axes import spread_directions
from advshape.geometry.mesh import Floats, Mesh, lengths
from advshape.geometry.queries import MeshIndex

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


def skin(points: Floats) -> Mesh:
    """An alpha complex of a cloud of radius 1: the Delaunay triangles no wider than the sampling's gaps."""
    points = thinned(points, _MAX_POINTS)
    if len(points) <= _NEIGHBOURS:
        return Mesh(points, np.empty((0, 3), np.int64))
    spacing = KDTree(points).query(points, [_NEIGHBOURS + 1])[0][:, 0]
    spacing = spacing.clip(np.median(spacing), 2 * np.median(spacing))
    # Flat faces and grids are degenerate for Delaunay; a fixed, tiny shake resolves them.
    shaken = points + np.random.default_rng(0).normal(0, 1e-3 * spacing.min(), points.shape)
    cells = np.sort(Delaunay(shaken).simplices).astype(np.int64)
    faces = cells[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3)
    soup = Mesh(points, faces[np.unique(faces @ [1 << 40, 1 << 20, 1], return_index=True)[1]])
    sides = lengths(points[soup.faces] - points[np.roll(soup.faces, 1, 1)])
    circumradius = sides.prod(1) / (4 * soup.face_areas + 1e-30)
    return soup.select(circumradius < spacing[soup.faces].mean(1))


def is_one_sided(soup: Mesh, rng: np.random.Generator) -> bool:
    """Whether nearly all of a unit-sized surface is seen from one direction, as in a single depth image."""
    index, points = MeshIndex(soup), soup.vertices[rng.choice(len(soup.vertices), 300)]
    # Rays start clear of the surface's own roughness.
    shares = (np.mean(index.cast(points + 0.03 * way, way)[0] < 0) for way in spread_directions(96))
    return any(share > 0.85 for share in shares)
