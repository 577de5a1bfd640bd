"""The one gate between outside data and the geometry code."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import Content, check_size
from advshape.formats.polygons import triangulated
from advshape.geometry.mesh import Floats, Mesh, lengths, unit
from advshape.geometry.shape import Shape

MIN_POINTS = 32
_LARGEST, _SMALLEST = 1e30, 1e-30
"""Beyond these, areas and volumes leave double precision's range."""
_BLOCK_ROWS = 50_000


def checked(content: Content) -> Shape:
    """A usable shape, or an InputError with the cause."""
    triangles = sum(len(polygons) * max(polygons.shape[1] - 2, 1) for polygons in content.polygons)
    check_size(len(content.points), triangles)
    with np.errstate(all="ignore"):
        if triangles:
            mesh = _mesh(np.ascontiguousarray(content.points, np.float64), content)
            return Shape(mesh.vertices, mesh.faces, up=content.up, in_millimetres=content.in_millimetres)
        return _cloud(content)


def _mesh(points: Floats, content: Content) -> Mesh:
    is_finite = _is_finite(points)
    parts = []
    for polygons in content.polygons:
        outside = polygons[~((polygons >= 0) & (polygons < len(points)))]
        if len(outside):
            raise InputError(f"a face refers to vertex {outside[0]}, which is out of range: there are {len(points)}.")
        corners = polygons.astype(np.int64, copy=False)
        if not is_finite[corners].all():
            raise InputError("a face has a vertex that is not a finite number.")
        parts.append(triangulated(points, corners))
    whole = Mesh(points, np.concatenate(parts))
    areas = np.concatenate([Mesh(whole.vertices, faces).face_areas for faces in _blocks(whole.faces)])
    mesh = whole.select(areas > 0)
    extent = _extent(mesh.vertices) if len(mesh.faces) else 0
    if extent < _SMALLEST or areas.sum() < 1e-12 * extent**2:
        raise InputError("its faces have no area.")
    return mesh


def _cloud(content: Content) -> Shape:
    # Scanners mark a missed return with NaN, a huge value, or the sensor's own place.
    kept = _is_finite(content.points)
    x, y, z = content.points.T
    at_origin = (x == 0) & (y == 0) & (z == 0)
    if at_origin.sum() > 1:
        kept &= ~at_origin
    points = _rows(content.points, kept)
    if len(points) < MIN_POINTS:
        raise InputError(f"it has too few points: {len(points)} usable, and at least {MIN_POINTS} are needed.")
    extent = _extent(points)
    if extent < _SMALLEST:
        raise InputError("all its points are at the same place.")
    if np.linalg.eigvalsh(_second_moments(points, extent))[1] < 1e-13:
        raise InputError("all its points lie on one line.")
    normals = None if content.normals is None else _normals(content.normals, kept)
    return Shape(points, normals=normals, up=content.up)


def _normals(given: NDArray[Any], kept: NDArray[np.bool_]) -> Floats | None:
    if len(given) != len(kept):
        raise InputError(f"it has {len(kept):,} points but {len(given):,} normals.")
    normals = _rows(given, kept)
    for block in _blocks(normals):
        block[:] = unit(np.nan_to_num(block, posinf=0, neginf=0))
    return normals if np.mean(lengths(normals) > 0.5) > 0.9 else None


def _blocks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Views, so that no temporary array is as large as the shape."""
    return np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)


def _is_finite(points: NDArray[Any]) -> NDArray[np.bool_]:
    within = [np.abs(block.astype(np.float64)) < _LARGEST for block in _blocks(points)]
    return np.concatenate([block[:, 0] & block[:, 1] & block[:, 2] for block in within])


def _rows(table: NDArray[Any], kept: NDArray[np.bool_]) -> Floats:
    """A copy in double precision."""
    return np.array(table if kept.all() else table[kept], np.float64, order="C")


def _extent(points: Floats) -> float:
    return float(max(np.ptp(column) for column in points.T))


def _second_moments(points: Floats, extent: float) -> Floats:
    centre = points[len(points) // 2]  # One of the points, and so on their line if they have one.
    scaled = ((block - centre) / extent for block in _blocks(points))
    return sum((block.T @ block for block in scaled), np.zeros((3, 3))) / len(points)
