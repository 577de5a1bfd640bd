"""Wavefront OBJ geometry. Mesh libraries misread negative indices in files with several objects."""

from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import MAX_FACES, MAX_POINTS, ONLY_LINES, Content, check_size
from advshape.formats.rows import meaningful

_UNSUPPORTED = {
    "surf": "it holds free-form (NURBS) surfaces, which aren't supported. Export it as a polygon mesh.",
    "call": "it calls another file, which isn't supported. Export it as one file.",
}


def read(path: Path) -> Content:
    vectors = {"v": array("d"), "vn": array("d")}
    polygons: dict[int, array[int]] = {}
    others = set()
    triangles = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in _statements(file):
            kind, *cells = line.split() or [""]
            if kind in _UNSUPPORTED:
                raise InputError(_UNSUPPORTED[kind])
            try:
                if kind in vectors:
                    x, y, z = cells[:3]
                    vectors[kind].extend((float(x), float(y), float(z)))
                elif kind in ("f", "fo") and cells:
                    so_far = len(vectors["v"]) // 3
                    indices = [int(cell.partition("/")[0]) for cell in cells]
                    corners = [so_far + index if index < 0 else index - 1 for index in indices]
                    polygons.setdefault(len(corners), array("q")).extend(corners)
                    triangles += max(len(corners) - 2, 1)
                elif kind in ("l", "curv", "p"):
                    others.add(kind)
            except (ValueError, OverflowError) as error:
                raise InputError(f"can't read the line {line[:60]!r}.") from error
            if triangles > MAX_FACES or len(vectors["v"]) > 3 * MAX_POINTS:
                check_size(len(vectors["v"]) // 3, triangles)
    if others and "p" not in others and not polygons:
        raise InputError(ONLY_LINES)
    points, normals = (np.asarray(values).reshape(-1, 3) for values in vectors.values())
    faces = [np.asarray(indices).reshape(-1, corners) for corners, indices in polygons.items()]
    return Content(points, faces, normals if len(normals) == len(points) else None)


def _statements(file: Iterable[str]) -> Iterator[str]:
    """With continued lines joined, and decimal commas as points."""
    pieces = []
    for line in meaningful(file):
        if line.endswith("\\"):
            pieces.append(line[:-1])
            continue
        if pieces:
            line = " ".join([*pieces, line])
            pieces = []
        yield line.replace(",", ".")
    yield " ".join(pieces)
