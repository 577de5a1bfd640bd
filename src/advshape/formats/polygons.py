"""Splitting polygons, strips and fans into triangles."""

import numpy as np

from advshape.formats.content import check_size
from advshape.geometry.mesh import Floats, Indices


def triangulated(points: Floats, polygons: Indices) -> Indices:
    """[polygons, corners] to [triangles, 3]. A fan would cover a concave polygon's notch, so those are cut properly."""
    corners = polygons.shape[1]
    if corners <= 3:
        return polygons if corners == 3 else np.empty((0, 3), np.int64)
    fans = polygons[:, [[0, i, i + 1] for i in range(1, corners - 1)]]
    normals = np.cross(points[fans[..., 1]] - points[fans[..., 0]], points[fans[..., 2]] - points[fans[..., 0]])
    overall = normals.sum(1)
    concave = (np.einsum("pti,pi->pt", normals, overall) < -1e-6 * (overall**2).sum(1, keepdims=True)).any(1)
    cut = [_cut(points, polygon, normal) for polygon, normal in zip(polygons[concave], overall[concave], strict=True)]
    return np.concatenate([fans[~concave].reshape(-1, 3), *cut])


def strip_triangles(indices: Indices) -> Indices:
    """Every second triangle of a strip is turned over, so that all face one way. An index of -1 starts a new strip."""
    first = np.flatnonzero((indices[:-2] != -1) & (indices[1:-1] != -1) & (indices[2:] != -1))
    check_size(faces=len(first))
    restarts = np.append(-1, np.flatnonzero(indices == -1))
    strip_start = restarts[np.searchsorted(restarts, first) - 1] + 1
    triangles = indices[first[:, None] + np.arange(3)]
    is_second = (first - strip_start) % 2 == 1
    triangles[is_second] = triangles[is_second][:, [0, 2, 1]]
    return triangles


def fan_triangles(indices: Indices) -> Indices:
    return np.column_stack([np.repeat(indices[:1], len(indices[2:])), indices[1:-1], indices[2:]])


def _cut(points: Floats, polygon: Indices, normal: Floats) -> Indices:
    import manifold3d

    axis = int(np.abs(normal).argmax())
    plane = [(axis + 1) % 3, (axis + 2) % 3][:: 1 if normal[axis] > 0 else -1]
    outline = np.ascontiguousarray((points[polygon] - points[polygon[0]])[:, plane])
    return polygon[np.array(manifold3d.triangulate([outline]), np.int64).reshape(-1, 3)]
