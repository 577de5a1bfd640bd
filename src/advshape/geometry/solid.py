"""From any mesh to a clean solid: one watertight part that doesn't cross itself."""

from collections.abc import Iterator

import numpy as np

from advshape.geometry.blades import blunted
from advshape.geometry.envelope import cell_size, envelope
from advshape.geometry.mesh import Mesh
from advshape.geometry.remeshing import EDGE, clustered, evened, refined
from advshape.geometry.topology import is_solid, is_watertight

# In units of the object's radius.
_CELL = 0.008
_SPARSE_CELL, _CELLS_IN_A_GAP = 0.013, 7
"""A sparse cloud holds no detail for the finest grid to find."""
_MAX_FACES = 90_000
_MAX_FACES_TO_KEEP = 400_000
"""Rebuilding a larger solid is quicker than checking and simplifying it."""
_CLUSTER = 0.75 * _CELL


def solids(mesh: Mesh, wall: float = 0.0, spacing: float | None = None) -> Iterator[Mesh]:
    """Solids that follow the outer surface of a mesh of radius 1, the most faithful first.

    A mesh that is already a solid comes first, refined. Those rebuilt on a grid have walls of about `wall`.
    `spacing` is given for a sparse cloud's skin: how wide the gaps between its points are.
    """
    if len(mesh.faces) > _MAX_FACES_TO_KEEP:
        mesh = clustered(mesh, _CLUSTER)
    elif spacing is None:
        outward = (mesh if mesh.volume > 0 else Mesh(mesh.vertices, mesh.faces[:, ::-1])).canonical()
        if is_solid(outward):
            yield from _remeshed(refined(outward, EDGE), _CELL / 200)
    finest = _CELL
    if spacing is not None:
        finest = float(np.clip(spacing / _CELLS_IN_A_GAP, _CELL, _SPARSE_CELL))
    for growth in (1.0, 1.07, 1.2, 1.5, 2.0):
        cell = growth * cell_size(mesh, wall, finest)
        surface = envelope(mesh, wall * growth, cell, keep_rooms=spacing is not None)
        if is_watertight(surface):
            yield from _remeshed(surface, cell / 14 if spacing is None else cell / 7, wall / 2)


def _remeshed(solid: Mesh, tolerance: float, thinnest_edge: float = 0.0) -> Iterator[Mesh]:
    """The solid with a workable number of even faces, unless that breaks it."""
    for coarseness in (1, 1.4, 2, 3):
        even = evened(solid, coarseness * EDGE, coarseness**2 * tolerance)
        if len(even.faces) <= _MAX_FACES:
            if thinnest_edge and is_solid(blunt := blunted(even, thinnest_edge).canonical()):
                yield blunt
            elif is_solid(even := even.canonical()):
                yield even
            return
