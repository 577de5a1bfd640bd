"""Wavefront OBJ geometry. Mesh libraries misread negative indices in files with several objects."""

from array import array
from pathlib import Path

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import Content
from advshape.formats.rows import meaningful


def read(path: Path) -> Content:
    vectors = {"v": array("d"), "vn": array("d")}
    polygons: dict[int, array[int]] = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = meaningful(file)
        for line in lines:
            while line.endswith("\\"):
                line = f"{line[:-1]} {next(lines, '')}"
            kind, *cells = line.split() or [""]
            try:
                if kind in vectors:
                    x, y, z = (float(cell.replace(",", ".")) for cell in cells[:3])
                    vectors[kind].extend((x, y, z))
                elif kind == "f" and cells:
                    so_far, indices = len(vectors["v"]) // 3, [int(cell.partition("/")[0]) for cell in cells]
                    corners = [so_far + index if index < 0 else index - 1 for index in indices]
                    polygons.setdefault(len(corners), array("q")).extend(corners)
            except (ValueError, OverflowError) as error:
                raise InputError(f"can't read the line {line[:60]!r}.") from error
    points, normals = (np.asarray(values).reshape(-1, 3) for values in vectors.values())
    faces = [np.asarray(indices).reshape(-1, corners) for corners, indices in polygons.items()]
    return Content(points, faces, normals if len(normals) == len(points) else None)
