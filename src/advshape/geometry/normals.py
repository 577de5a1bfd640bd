"""Normals for points that have none of their own."""

import numpy as np

from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Indices, unit

PLANE_NEIGHBOURS = 12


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
    """Normals of local planes, turned to agree with `outward` or, without it, away from the centroid."""
    patches = points[_nearest(points, points, PLANE_NEIGHBOURS)]
    patches = patches - patches.mean(1, keepdims=True)
    normals = np.linalg.eigh(patches.mT @ patches)[1][..., 0]
    outward = points - points.mean(0) if outward is None else outward
    return np.where((normals * outward).sum(1, keepdims=True) < 0, -normals, normals)
