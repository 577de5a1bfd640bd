"""From a shape as it was given to the solid that is attacked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advshape.errors import InputError
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.noise import surface_noise
from advshape.geometry.openness import is_one_sided
from advshape.geometry.printer import Printer
from advshape.geometry.shape import Shape
from advshape.geometry.skin import triangulated
from advshape.geometry.webs import without_webs

_MAX_POINTS = 1_000_000
"""The skin averages these down fifty times further, so more would add nothing."""
_MIN_TRIANGLES = 32
_DENSE = 0.03
"""Where a cloud's gaps are narrower, in radii, its webs are too small for a solid's grid to show."""
_NOISY = 0.1
"""With noise above this share of the gaps, cutting webs would carve out the noise too."""


class CleanSolid(NamedTuple):
    frame: Frame
    """From the shape's own frame to the one in which the solid is centred and has radius 1."""
    mesh: Mesh
    printer: Printer
    """For meshes in that frame."""


def clean_solid(shape: Shape, printer: Printer, size_mm: float | None, closed: bool | None = None) -> CleanSolid | None:
    """Printed `size_mm` long or, if that is None, at the printer's scale.

    None for a shape that is not `closed`. Left to decide, that is a cloud which shows just one side of its object.
    """
    if closed is False:
        return None
    if shape.mesh:
        return _from_soup(shape.frame, shape.frame.mesh(shape.mesh), None, printer, size_mm)
    delaunay = triangulated(shape.frame.points(_enough_of(shape.points)))
    if delaunay is None or np.count_nonzero(delaunay.is_narrow) < _MIN_TRIANGLES:
        if closed:
            raise InputError("its points are too few, or too nearly in a line, to span a surface. Pass --closed no.")
        return None
    soup = delaunay.triangles.select(delaunay.is_narrow)
    if closed is None and is_one_sided(soup.vertices):
        return None
    spacing = float(np.median(delaunay.spacings))
    if spacing < _DENSE or surface_noise(soup.vertices) > _NOISY * spacing:
        return _from_soup(shape.frame, soup, None, printer, size_mm)
    return _from_soup(shape.frame, without_webs(delaunay), spacing, printer, size_mm)


def _enough_of(points: Floats) -> Floats:
    if len(points) <= _MAX_POINTS:
        return points
    return points[np.random.default_rng(0).random(len(points), np.float32) < _MAX_POINTS / len(points)]


def _from_soup(frame: Frame, soup: Mesh, spacing: float | None, printer: Printer, size_mm: float | None) -> CleanSolid:
    # A cloud's stray points are not part of its skin, and must not set the scale.
    to_soup, soup, printer = _in_unit_sphere(soup, printer)
    if size_mm is None and printer.enabled and soup.longest_side < 5 * printer.mm:
        raise InputError("at its true size it is under 5 mm long. Check the victim's units, or pass --no-print.")
    if spacing is not None:
        spacing *= to_soup.scale
    solid = printer.sized(soup, size_mm).solid_from(soup, size_mm, spacing)
    to_solid, solid, printer = _in_unit_sphere(solid, printer)
    return CleanSolid(frame.then(to_soup).then(to_solid), solid, printer.sized(solid, size_mm))


def _in_unit_sphere(mesh: Mesh, printer: Printer) -> tuple[Frame, Mesh, Printer]:
    frame = Frame(mesh.centroid, 1 / mesh.radius)
    return frame, frame.mesh(mesh), replace(printer, mm=printer.mm * frame.scale)
