"""The surface where a field on a grid crosses zero."""

import numpy as np

from advshape.geometry.distance_field import Field
from advshape.geometry.mesh import Mesh

_CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])
_CLEARANCE = 0.03
"""Values are kept this far from zero, or vertices would meet at a node and make empty triangles."""


def contour(field: Field) -> Mesh:
    """Marching cubes, in grid coordinates, facing the positive side. It visits only cells on the surface."""
    import igl

    inside = (field < 0).view(np.uint8)
    inside = inside[1:] + inside[:-1]
    inside = inside[:, 1:] + inside[:, :-1]
    inside = inside[:, :, 1:] + inside[:, :, :-1]
    strides = np.array([field.shape[1] * field.shape[2], field.shape[2], 1])
    corners = (np.argwhere(inside % 8) @ strides)[:, None] + _CORNERS @ strides
    used = np.zeros(field.size, bool)
    used[corners] = True
    nodes = np.flatnonzero(used)
    values = field.ravel()[nodes].astype(float)
    values = np.where(values < 0, np.minimum(values, -_CLEARANCE), np.maximum(values, _CLEARANCE))
    positions = np.stack(np.unravel_index(nodes, field.shape), 1).astype(float)
    vertices, faces, _ = igl.marching_cubes(values, positions, np.searchsorted(nodes, corners), 0.0)
    return Mesh(vertices, faces)
