"""Normals for points that have none of their own."""

import numpy as np

from advshape.geometry.axes import spread_directions
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Indices, lengths, unit

PLANE_NEIGHBOURS = 12
_FRONT_DEPTH = 0.01
_VIEWS = np.vstack([way * spread_directions(24, lowest=0.0) for way in (1, -1)])
"""In opposite pairs, so that the two sides of a wall are compared fairly."""


def _nearest(queries: Floats, points: Floats, count: int) -> Indices:
    from scipy.spatial import KDTree  # Slow to import, and `classify` rarely needs it.

    return KDTree(points).query(queries, min(count, len(points)))[1]


def transfer_normals(points: Floats, source: Cloud, neighbours: int = 3) -> Cloud:
    """Give each point the mean normal of its nearest points in `source`."""
    nearest = _nearest(points, source.points, neighbours)
    mean = source.normals[nearest].sum(1)
    # The two sides of a thin wall can cancel; the nearest point breaks the tie.
    return Cloud(points, unit(mean + 1e-6 * source.normals[nearest[:, 0]]))


def estimate_normals(points: Floats, outward: Floats | None = None) -> Floats:
    """Normals of local planes, turned to agree with `outward` or, without it, to the side that can be seen."""
    patches = points[_nearest(points, points, PLANE_NEIGHBOURS)]
    patches = patches - patches.mean(1, keepdims=True)
    normals = np.linalg.eigh(patches.mT @ patches)[1][..., 0]
    outward = _seen_from(points) if outward is None else outward
    return np.where((normals * outward).sum(1, keepdims=True) < 0, -normals, normals)


def _seen_from(points: Floats) -> Floats:
    """For each point, the sum of the directions from which it is in front."""
    from advshape.geometry.visibility import depths_behind  # Numba is slow to import too.

    centred = points - points.mean(0)
    behind = depths_behind(centred / lengths(centred).max(), _VIEWS, int(len(points) ** 0.5 / 2) + 1)
    return np.exp(-behind / _FRONT_DEPTH).T @ _VIEWS
