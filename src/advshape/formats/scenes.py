"""Putting a scene's parts in their places, for glTF, 3MF and trimesh."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import Content, check_size
from advshape.geometry.mesh import Floats

MAX_PLACEMENTS = 1_000_000


class Part(NamedTuple):
    points: NDArray[Any]
    triangles: NDArray[Any] | None
    """None for a cloud."""
    placements: Floats
    """[copies, 4, 4], for column vectors."""
    normals: NDArray[Any] | None = None


def check_placements(count: int) -> None:
    if count > MAX_PLACEMENTS:
        raise InputError(f"it places {count:,} parts or more; the limit is {MAX_PLACEMENTS:,}. Export it as one mesh.")


def assembled(parts: Iterable[Part], up: str | None) -> Content:
    """The caller has checked the size of the whole."""
    points = []
    triangles = []
    normals = []
    start = 0
    for part in parts:
        linear = part.placements[:, :3, :3]
        placed = part.points @ linear.transpose(0, 2, 1)
        placed += part.placements[:, None, :3, 3]
        points.append(placed.reshape(-1, 3))
        if part.triangles is not None:
            triangles.append(_placed_triangles(part.triangles, len(part.points), linear, start))
        elif part.normals is not None:
            normals.append((part.normals @ np.linalg.pinv(linear)).reshape(-1, 3))
        start += len(points[-1])
    if not points:
        raise InputError("its scene holds no surfaces or points.")
    if 0 < len(triangles) < len(points):
        raise InputError("it holds both surfaces and a point cloud. Export only one of them.")
    return Content(
        np.concatenate(points), triangles, np.concatenate(normals) if len(normals) == len(points) else None, up
    )


def _placed_triangles(triangles: NDArray[Any], vertices: int, linear: Floats, start: int) -> NDArray[np.int64]:
    # Later, a stray index would land in another part and look right.
    if triangles.size and not 0 <= triangles.min() <= triangles.max() < vertices:
        raise InputError(f"a face refers to a vertex that is out of range: its part has {vertices}.")
    copies = triangles + (start + vertices * np.arange(len(linear)))[:, None, None]
    is_mirrored = np.linalg.det(linear) < 0
    copies[is_mirrored] = copies[is_mirrored][..., ::-1]
    return copies.reshape(-1, 3)


def from_trimesh(geometry: Any) -> Content:
    """A mesh, a point cloud, or a scene with all its parts in place."""
    placed = [(np.eye(4), geometry)]
    if hasattr(geometry, "graph"):
        nodes = (geometry.graph[node] for node in geometry.graph.nodes_geometry)
        placed = [(matrix, geometry.geometry[name]) for matrix, name in nodes]
    parts = []
    for matrix, part in placed:
        if hasattr(part, "entities"):  # Lines, which have no surface.
            continue
        faces = np.asarray(getattr(part, "faces", ()), np.int64)
        parts.append(Part(np.asarray(part.vertices), faces if len(faces) else None, matrix[None]))
    faces_in_all = sum(len(part.triangles) for part in parts if part.triangles is not None)
    check_size(sum(len(part.points) for part in parts), faces_in_all)
    return assembled(parts, None)
