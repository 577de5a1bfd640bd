"""The size at which an object is printed, and getting it into a printable state."""

from dataclasses import dataclass, replace

import numpy as np

from advshape.errors import InputError
from advshape.geometry.finishing import finished
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.print_checks import MIN_WALL_MM, PrintChecks, check_print, wall_thickness
from advshape.geometry.solid import solids
from advshape.geometry.topology import crossings

_WALL_SPARE, _BASE_SPARE = 1.3, 1.8
"""A new solid gets more than the checks ask for, since an attack may squeeze it."""


@dataclass(frozen=True)
class Printer:
    """Works on meshes in the inside frame, where one millimetre is `mm` long."""

    mm: float
    enabled: bool = True
    """If not, a mesh need only be a valid solid."""

    @property
    def wall(self) -> float:
        return MIN_WALL_MM * self.mm if self.enabled else 0.0

    def sized(self, mesh: Mesh, size_mm: float | None) -> "Printer":
        return replace(self, mm=mesh.longest_side / size_mm) if size_mm else self

    def frame(self, standing: Mesh) -> Frame:
        """To millimetres, with the given mesh standing on z = 0."""
        return Frame(np.array([0, 0, standing.vertices[:, 2].min()]), 1 / self.mm)

    def check(self, mesh: Mesh) -> PrintChecks:
        """The checks on the mesh exactly as an STL would hold it."""
        return check_print(as_stored(self.frame(mesh).mesh(mesh)))

    def accepts(self, mesh: Mesh) -> bool:
        checks = self.check(mesh)
        return not checks.faults if self.enabled else checks.is_solid

    def touched_up(self, solid: Mesh) -> Mesh | None:
        """A solid that was printable before it was deformed, made so again; None if small changes don't do."""
        solid = finished(solid, self.mm) if self.enabled else solid
        return solid if self.accepts(solid) else None

    def flaws(self, solid: Mesh) -> Floats:
        """[points, 3] where it would still be too thin, or cross itself, when touched up."""
        if not self.enabled:
            return solid.face_centres[crossings(solid).ravel()]
        solid = finished(solid, self.mm)
        thin = np.flatnonzero(wall_thickness(solid, self.wall) < self.wall)
        return solid.face_centres[np.union1d(thin, crossings(solid))]

    def solid_from(self, mesh: Mesh, size_mm: float | None = None, spacing: float | None = None) -> Mesh:
        """The most faithful acceptable solid for any mesh of about radius 1.

        With `size_mm`, it must be acceptable when it is itself scaled to that size. `spacing` is as for `solids`.
        """
        for solid in solids(mesh, _WALL_SPARE * self.wall, spacing):
            if self.enabled:
                solid = finished(solid, self.sized(solid, size_mm).mm, _BASE_SPARE)
            if self.sized(solid, size_mm).accepts(solid):
                return solid
        advice = " Try a larger --size-mm, or --no-print." if self.enabled else ""
        raise InputError(
            f"its surface could not be made into a {'printable' if self.enabled else 'valid'} solid.{advice}"
        )


def as_stored(mesh: Mesh) -> Mesh:
    """Rounded to the single precision of an STL file."""
    return mesh.with_vertices(mesh.vertices.astype(np.float32))
