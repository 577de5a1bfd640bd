"""From a shape as given to the clean object that is attacked."""

from dataclasses import dataclass, replace

import numpy as np

from advshape.errors import InputError
from advshape.evaluation.conditions import Specimen
from advshape.geometry.cloud import CLOUD_SIZE, sample_surface
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.printer import Printer
from advshape.geometry.shape import Shape
from advshape.geometry.skin import is_one_sided, skin


@dataclass(frozen=True)
class Subject:
    shape: Shape
    frame: Frame
    """From the shape's own frame to the inside one, in which the clean object has radius 1."""
    clean: Specimen
    printer: Printer
    why_no_solid: str | None = None


def outer_soup(shape: Shape) -> Mesh | None:
    """The shape as triangles in its `frame`; None for a scan of one side, which bounds nothing."""
    if shape.mesh:
        return shape.frame.mesh(shape.mesh)
    soup = skin(shape.frame.points(shape.points))
    return None if len(soup.faces) < 4 or is_one_sided(soup, np.random.default_rng(0)) else soup


def prepare(
    shape: Shape, size_mm: float | None, mm_per_unit: float, printable: bool, rng: np.random.Generator
) -> Subject:
    """The solid is printed `size_mm` long or, if that is None, at `mm_per_unit` of the shape's units."""
    printer = Printer(shape.frame.scale / mm_per_unit, printable)
    try:
        if soup := outer_soup(shape):
            return _as_solid(shape, soup, printer, size_mm, rng)
        reason = "it is an open or partial scan"
    except ImportError as error:
        reason = f"a mesh library is missing ({error})"
    cloud = shape.frame.cloud(shape.sample(CLOUD_SIZE, rng, with_normals=True))
    return Subject(shape, shape.frame, Specimen(cloud), printer, reason)


def _as_solid(shape: Shape, soup: Mesh, printer: Printer, size_mm: float | None, rng: np.random.Generator) -> Subject:
    # A cloud's stray points are not part of its skin, and must not set the scale.
    to_soup = Frame(soup.centroid, 1 / soup.radius)
    soup, printer = to_soup.mesh(soup), replace(printer, mm=printer.mm * to_soup.scale)
    if size_mm is None and printer.enabled and soup.longest_side < 5 * printer.mm:
        raise InputError("at its true size it is under 5 mm long. Check the victim's units, or pass --no-print.")
    solid = printer.sized(soup, size_mm).solid_from(soup, size_mm)
    to_solid = Frame(solid.centroid, 1 / solid.radius)
    solid, printer = to_solid.mesh(solid), replace(printer, mm=printer.mm * to_solid.scale)
    clean = Specimen(sample_surface(solid, CLOUD_SIZE, rng), solid)
    return Subject(shape, shape.frame.then(to_soup).then(to_solid), clean, printer.sized(solid, size_mm))
