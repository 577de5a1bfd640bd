"""GLB and 3MF, whose parts are placed by a scene graph."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import MAX_BYTES, Content, check_size


def read_glb(path: Path) -> Content:
    with path.open("rb") as file:
        start = file.read(20)
        if not start.startswith(b"glTF"):
            raise InputError("it doesn't start with 'glTF'.")
        if int.from_bytes(start[8:12], "little") > path.stat().st_size:
            raise InputError("it is cut short.")
        description = file.read(int.from_bytes(start[12:16], "little"))
    if b"KHR_draco_mesh_compression" in description or b"_meshopt_compression" in description:
        raise InputError("its meshes are compressed (Draco or meshopt). Export it without compression.")
    return _read(path, "glb", "y", skip_materials=True)


def read_3mf(path: Path) -> Content:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB.")
    return _read(path, "3mf", "z")


def _read(path: Path, kind: str, up: str, **options: Any) -> Content:
    import trimesh

    return from_trimesh(trimesh.load_scene(path, kind, process=False, **options))._replace(up=up)


def from_trimesh(geometry: Any) -> Content:
    """A mesh, a point cloud, or a scene with all its parts in place."""
    placed = [(np.eye(4), geometry)]
    if hasattr(geometry, "graph"):
        nodes = (geometry.graph[node] for node in geometry.graph.nodes_geometry)
        placed = [(matrix, geometry.geometry[name]) for matrix, name in nodes]
    check_size(
        sum(len(part.vertices) for _, part in placed), sum(len(getattr(part, "faces", ())) for _, part in placed)
    )
    points, polygons, start = [np.empty((0, 3))], [], 0
    for matrix, part in placed:
        points.append(np.asarray(part.vertices) @ matrix[:3, :3].T + matrix[:3, 3])
        if hasattr(part, "faces"):
            polygons.append(np.asarray(part.faces) + start)
        start += len(part.vertices)
    return Content(np.concatenate(points), polygons)
