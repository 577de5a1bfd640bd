"""From a shape as it was given to the solid that is attacked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advshape.errors import InputError
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.printer import Printer
from advshape.geometry.shape import Shape
from advshape.geometry.skin import is_one_sided, skin


class CleanSolid(NamedTuple):
    frame: Frame
    """From the shape's own frame to the one in which the solid is centred and has radius 1."""
    mesh: Mesh
    printer: Printer
    """For meshes in that frame."""


def clean_solid(shape: Shape, printer: Printer, size_mm: float | None) -> CleanSolid | None:
    """Printed `size_mm` long or, if that is None, at the printer's scale. None for a scan of one side."""
    if (soup := outer_soup(shape)) is None:
        return None
    # A cloud's stray points are not part of its skin, and must not set the scale.
    to_soup, soup, printer = _in_unit_sphere(soup, printer)
    if size_mm is None and printer.enabled and soup.longest_side < 5 * printer.mm:
        raise InputError("at its true size it is under 5 mm long. Check the victim's units, or pass --no-print.")
    to_solid, solid, printer = _in_unit_sphere(printer.sized(soup, size_mm).solid_from(soup, size_mm), printer)
    return CleanSolid(shape.frame.then(to_soup).then(to_solid), solid, printer.sized(solid, size_mm))


def outer_soup(shape: Shape) -> Mesh | None:
    """The shape as triangles in its `frame`; None for a scan of one side, which bounds nothing."""
    if shape.mesh:
        return shape.frame.mesh(shape.mesh)
    soup = skin(shape.frame.points(shape.points))
    return None if len(soup.faces) < 4 or is_one_sided(soup, np.random.default_rng(0)) else soup


def _in_unit_sphere(mesh: Mesh, printer: Printer) -> tuple[Frame, Mesh, Printer]:
    frame = Frame(mesh.centroid, 1 / mesh.radius)
    return frame, frame.mesh(mesh), replace(printer, mm=printer.mm * frame.scale)
