"""The one gate between outside data and the geometry code."""

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import Content, check_size
from advshape.formats.polygons import triangulated
from advshape.geometry.mesh import Floats, Mesh, lengths, unit
from advshape.geometry.shape import Shape

MIN_POINTS = 32
_LARGEST, _SMALLEST = 1e30, 1e-30
"""Beyond these, areas and volumes leave double precision's range."""


def checked(content: Content) -> Shape:
    """A usable shape, or an InputError with the cause."""
    check_size(len(content.points), sum(map(len, content.polygons)))
    with np.errstate(all="ignore"):
        points = np.array(content.points, np.float64, order="C").reshape(-1, 3)
        if any(map(len, content.polygons)):
            mesh = _mesh(points, content)
            return Shape(mesh.vertices, mesh.faces, up=content.up, in_millimetres=content.in_millimetres)
        return _cloud(points, content)


def _mesh(points: Floats, content: Content) -> Mesh:
    for polygons in content.polygons:
        outside = polygons[~((polygons >= 0) & (polygons < len(points)))]
        if len(outside):
            raise InputError(f"a face refers to vertex {outside[0]}, which is out of range: there are {len(points)}.")
        if not (np.abs(points) < _LARGEST)[polygons.astype(np.int64)].all():
            raise InputError("a face has a vertex that is not a finite number.")
    mesh = Mesh(points, np.concatenate([triangulated(points, part.astype(np.int64)) for part in content.polygons]))
    mesh = mesh.select(mesh.face_areas > 0)
    if len(mesh.faces) == 0 or mesh.longest_side < _SMALLEST or mesh.area < 1e-12 * mesh.longest_side**2:
        raise InputError("its faces have no area.")
    return mesh


def _cloud(points: Floats, content: Content) -> Shape:
    # Scanners mark a missed return with NaN, a huge value, or the sensor's own place.
    kept, at_origin = (np.abs(points) < _LARGEST).all(1), ~points.any(1)
    if at_origin.sum() > 1:
        kept &= ~at_origin
    points = points[kept]
    if len(points) < MIN_POINTS:
        raise InputError(f"it has too few points: {len(points)} usable, and at least {MIN_POINTS} are needed.")
    extent = np.ptp(points, axis=0).max()
    if extent < _SMALLEST:
        raise InputError("all its points are at the same place.")
    if np.linalg.eigvalsh(np.cov((points - points[0]).T / extent))[1] < 1e-13:
        raise InputError("all its points lie on one line.")
    normals = None if content.normals is None else np.asarray(content.normals, np.float64)[kept]
    if normals is not None:
        normals = unit(np.nan_to_num(normals, posinf=0, neginf=0))
        normals = normals if np.mean(lengths(normals) > 0.5) > 0.9 else None
    return Shape(points, normals=normals, up=content.up)
