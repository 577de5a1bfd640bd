"""`scan`: what a scanner would return for a print of a mesh."""

import logging
from typing import Literal

from advshape.api.inputs import AnyShape
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.cloud import Cloud
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import SCAN_SIZE, Scanner
from advshape.geometry.specks import without_specks
from advshape.options import DEFAULT_SIZE_MM, Axis, TrialOptions
from advshape.plugins import checked

log = logging.getLogger(__name__)


def scan(
    mesh: AnyShape,
    *,
    up: Axis | None = None,
    size_mm: float | None = None,
    sensor: Literal["turntable", "view"] = "turntable",
    points: int = SCAN_SIZE,
    seed: int = 0,
) -> Cloud:
    """A simulated scan of the mesh printed `size_mm` long, in the mesh's own frame and units.

    An STL from a result folder is printed at its own size, and anything else at 100 mm, unless told otherwise.
    """
    TrialOptions.of(locals())
    if not 1 <= checked("points", points, int) <= 10_000_000:
        raise InputError("a scan has between 1 and 10,000,000 points.")
    shape, note = without_specks(load_shape(mesh, up))
    if note:
        log.warning("%s: %s", shape.name, note)
    if shape.mesh is None:
        raise InputError(f"{shape.file or shape.name}: it is a point cloud, and only a mesh can be scanned.")
    soup = shape.frame.mesh(shape.mesh)
    size_mm = size_mm or (shape.mesh.longest_side if shape.in_millimetres else DEFAULT_SIZE_MM)
    printer = Printer(soup.longest_side / size_mm, enabled=False)
    cloud = Scanner(printer.mm, sensor == "view").scan(
        MeshIndex(printer.solid_from(soup)), points, shape.rng(seed, "scan")
    )
    return shape.frame.inverse().cloud(cloud)
