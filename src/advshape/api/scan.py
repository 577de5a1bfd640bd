"""`scan`: what a scanner would return for a print of a mesh."""

from typing import Any

from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.cloud import Cloud
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import SCAN_SIZE, Scanner
from advshape.plugins import configured
from advshape.trials.settings import DEFAULT_SIZE_MM, AttackSettings


def scan(
    mesh: Any,
    *,
    up: str | None = None,
    size_mm: float | None = None,
    sensor: str = "turntable",
    points: int = SCAN_SIZE,
    seed: int = 0,
) -> Cloud:
    """A simulated scan of the mesh printed `size_mm` long, in the mesh's own frame and units.

    An STL from a result folder is printed at its own size, and anything else at 100 mm, unless told otherwise.
    """
    configured(AttackSettings(), size_mm=size_mm, sensor=sensor, seed=seed)
    if not 1 <= points <= 10_000_000:
        raise InputError("a scan has between 1 and 10,000,000 points.")
    shape = load_shape(mesh, up)
    if shape.mesh is None:
        raise InputError(f"{shape.file or shape.name}: it is a point cloud, and only a mesh can be scanned.")
    soup = shape.frame.mesh(shape.mesh)
    size_mm = size_mm or (shape.mesh.longest_side if shape.in_millimetres else DEFAULT_SIZE_MM)
    printer = Printer(soup.longest_side / size_mm, enabled=False)
    cloud = Scanner(printer.mm, sensor == "view").scan(
        MeshIndex(printer.solid_from(soup)), points, shape.rng(seed, "scan")
    )
    return shape.frame.inverse().cloud(cloud)
