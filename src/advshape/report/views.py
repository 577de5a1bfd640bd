"""Objects made small enough for a web page."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh, lengths
from advshape.geometry.queries import MeshIndex

if TYPE_CHECKING:
    from advshape.sensing.conditions import Specimen

EXTENT, FULL_COLOUR = 4.0, 0.1
"""In radii: the range of stored coordinates, and the displacement at which the colour scale ends."""
_FURTHEST = 32
CAPTIONS = {"clean": "clean", "points": "adversarial points", "solid": "adversarial solid", "scan": "simulated scan"}
Arrays = dict[str, np.ndarray]


class Detail(NamedTuple):
    faces: int
    points: int


DETAILED, BRIEF = Detail(60_000, 10_000), Detail(1_100, 1_500)


def object_views(
    clean: "Specimen", adversarial: "Specimen", moves_points: bool, detail: Detail, scan: Cloud | None = None
) -> Arrays:
    """Arrays named `view.part`. The views are "clean", "points", "solid" and "scan", as far as they exist."""
    views = {
        "clean": solid_view(clean.mesh, None, detail) if clean.mesh else points_view(clean.cloud.points, None, detail)
    }
    if moves_points:
        points, original = adversarial.cloud.points, clean.cloud.points
        moved = lengths(points - original) if points.shape == original.shape else KDTree(original).query(points)[0]
        views["points"] = points_view(points, moved, detail)
        if len(points) < len(original):
            dropped = original[KDTree(points).query(original)[0] > 1e-6]
            views["points"]["dropped"] = points_view(dropped, None, detail)["vertices"]
    if adversarial.mesh:
        views["solid"] = solid_view(adversarial.mesh, clean.index, detail)
    if scan is not None:
        shown = scan.points[: detail.points]
        views["scan"] = points_view(shown, clean.index.distances(shown), detail)
    return {f"{view}.{part}": array for view, parts in views.items() for part, array in parts.items()}


def views_of(arrays: Arrays) -> dict[str, Arrays]:
    """What `object_views` named `view.part`, by view and by part."""
    views: dict[str, Arrays] = {view: {} for view in CAPTIONS}
    for name, array in arrays.items():
        view, _, part = name.partition(".")
        if view in CAPTIONS:
            views[view][part] = array
    return {view: parts for view, parts in views.items() if parts}


def solid_view(mesh: Mesh, reference: MeshIndex | None, detail: Detail) -> Arrays:
    if len(mesh.faces) > detail.faces:
        import igl

        mesh = Mesh(*igl.qslim(mesh.vertices, mesh.faces.astype(np.int32), detail.faces)[:2])
    distances = reference.distances(mesh.vertices) if reference else None
    return rounded(mesh.vertices, distances) | {"faces": mesh.faces.astype("<u2")}


def points_view(points: Floats, distances: Floats | None, detail: Detail) -> Arrays:
    """Thinned evenly, but the points that moved furthest stay, since a few of them can be the whole attack."""
    rows = np.unique(np.linspace(0, len(points) - 1, min(len(points), detail.points)).astype(int))
    if distances is not None:
        rows = np.union1d(rows, np.argsort(-distances)[:_FURTHEST])
    return rounded(points[rows], None if distances is None else distances[rows])


def rounded(vertices: Floats, distances: Floats | None) -> Arrays:
    arrays = {"vertices": (vertices / EXTENT * 32767).clip(-32767, 32767).round().astype("<i2")}
    return (
        arrays if distances is None else arrays | {"moved": (distances / FULL_COLOUR * 255).clip(0, 255).astype("u1")}
    )
