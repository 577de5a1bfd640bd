"""Rounds off the knife edges that a rolling ball leaves in narrow gaps, as between the parts of an assembly.

They pass the print checks as edges, but the least bend sharpens one into a wall too thin to mend.
"""

import numpy as np

from advshape.geometry.mesh import Mesh
from advshape.geometry.print_checks import opposite_faces
from advshape.geometry.topology import adjacency

_SHARP = -0.35
"""The cosine between the normals of a wedge of 70°."""
_ROUNDS = 8
_RINGS = 4
"""Later rounds look only this many edges around the blades of the round before."""


def blunted(solid: Mesh, thinnest: float) -> Mesh:
    """The solid, smoothed wherever a sharp wedge is thinner than `thinnest`."""
    vertices = solid.vertices.copy()
    neighbours = adjacency(solid)
    degrees = neighbours.sum(1)[:, None]
    faces = solid.faces
    for _ in range(_ROUNDS):
        opposite = opposite_faces(Mesh(vertices, faces), thinnest, _SHARP)[0]
        is_blade = opposite >= 0
        if not is_blade.any():
            break
        moving = np.zeros(len(vertices), bool)
        moving[faces[is_blade]] = True
        moving[faces[opposite[is_blade]]] = True
        vertices[moving] = (vertices + neighbours @ vertices / degrees)[moving] / 2
        for _ in range(_RINGS):
            moving |= neighbours @ moving > 0
        faces = solid.faces[moving[solid.faces].any(1)]
    return solid.with_vertices(vertices)
