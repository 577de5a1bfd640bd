"""What a picture shows of a shape, of a result and of a result folder."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.axes import to_z_up
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.shape import Shape
from advshape.report.rendering import Geometry
from advshape.report.sheet import Exhibit
from advshape.report.wording import caption
from advshape.trials.record import read_record

if TYPE_CHECKING:
    from advshape.trials.result import Result


def of_shape(shape: Shape) -> Exhibit:
    return Exhibit(shape.name if shape.file or shape.name != "shape" else "", {"": _upright(shape)})


def of_result(result: "Result", change: bool) -> Exhibit:
    meshes = result.clean_mesh, result.mesh
    clean, solid = (None if mesh is None else Geometry(mesh.vertices, mesh.faces) for mesh in meshes)
    shape = result.subject.shape
    return _compared(shape.name, result.to_json(), clean or _upright(shape), result.points, solid, change)


def of_folder(folder: Path, change: bool) -> Exhibit:
    record = read_record(folder)
    clean, solid = (_solid(folder / f"{name}.stl") for name in ("clean", "adversarial"))
    cloud = folder / "adversarial.ply"
    points = load_shape(cloud).points if cloud.is_file() or solid is None else None
    return _compared(folder.resolve().name, record, clean or _input(record), points, solid, change)


def _upright(shape: Shape) -> Geometry:
    return Geometry(shape.points @ to_z_up(shape.up or "z").T, shape.faces)


def _solid(path: Path) -> Geometry | None:
    if not path.is_file():
        return None
    shape = load_shape(path)
    mesh = Mesh(shape.points, np.asarray(shape.faces)).canonical()
    return Geometry(mesh.vertices, mesh.faces)


def _input(record: dict[str, Any]) -> Geometry | None:
    """A result with no solid keeps no clean object, but the file that it came from may still be there."""
    given = record["input"]
    with suppress(InputError):
        if given["file"]:
            shape = load_shape(given["file"], given["up"], record["settings"].get("columns"))
            return _upright(shape) if shape.file_sha256 == given["sha256"] else None
    return None


def _compared(
    name: str,
    record: dict[str, Any],
    clean: Geometry | None,
    points: Floats | None,
    solid: Geometry | None,
    change: bool,
) -> Exhibit:
    """The points are in the input's frame; the others are in the STL's, if there is one."""
    changed = {}
    if points is not None and (solid is None or record["constraint"] != "surface"):
        to_shown = np.linalg.inv(record["to_input"])[:3] if record["to_input"] else to_z_up(record["input"]["up"])
        cloud = np.c_[points, np.ones(len(points))][:, : to_shown.shape[1]] @ to_shown.T
        changed[caption(record, "points")] = Geometry(cloud)
    if solid:
        changed[caption(record, "solid")] = solid
    if clean is None:
        if change:
            raise InputError(f"{name}: --change needs the clean object, and its input file is gone or has changed.")
        return Exhibit(name, changed)
    scale_end = None
    if change:
        distances = {text: _distances(part.points, clean) for text, part in changed.items()}
        largest = max(*(each.max() for each in distances.values()), 1e-3 * np.ptp(clean.points, axis=0).max())
        changed = {text: replace(part, shares=distances[text] / largest) for text, part in changed.items()}
        scale_end = f"{largest:.3g} " + ("mm" if record["to_input"] else "in the input's unit")
    return Exhibit(name, {caption(record, "clean"): clean, **changed}, scale_end)


def _distances(points: Floats, clean: Geometry) -> Floats:
    if clean.index:
        return clean.index.distances(points)
    from scipy.spatial import KDTree

    return KDTree(clean.points).query(points)[0]
