"""From any mesh to a clean solid: one watertight part that doesn't cross itself."""

from collections.abc import Iterator

from advshape.geometry.envelope import cell_size, envelope
from advshape.geometry.mesh import Mesh
from advshape.geometry.remeshing import EDGE, evened, refined
from advshape.geometry.topology import is_solid, is_watertight

# In units of the object's radius.
_CELL = 0.008
_MAX_FACES = 90_000
_MAX_FACES_TO_KEEP = 400_000
"""Rebuilding a larger solid is quicker than checking and simplifying it."""


def solids(mesh: Mesh, wall: float = 0.0) -> Iterator[Mesh]:
    """Solids that follow the outer surface of a mesh of radius 1, the most faithful first.

    A mesh that is already a solid comes first, refined. Those rebuilt on a grid have walls of about `wall`.
    """
    if len(mesh.faces) <= _MAX_FACES_TO_KEEP:
        outward = (mesh if mesh.volume > 0 else Mesh(mesh.vertices, mesh.faces[:, ::-1])).canonical()
        if is_solid(outward):
            yield from _remeshed(refined(outward, EDGE), _CELL / 200)
    for growth in (1.0, 1.07, 1.2, 1.5, 2.0):
        cell = growth * cell_size(mesh, wall, _CELL)
        if is_watertight(surface := envelope(mesh, wall * growth, cell)):
            yield from _remeshed(surface, cell / 14)


def _remeshed(solid: Mesh, tolerance: float) -> Iterator[Mesh]:
    """The solid with a workable number of even faces, unless that breaks it."""
    for coarseness in (1, 1.4, 2, 3):
        even = evened(solid, coarseness * EDGE, coarseness**2 * tolerance)
        if len(even.faces) <= _MAX_FACES:
            if is_solid(even := even.canonical()):
                yield even
            return
