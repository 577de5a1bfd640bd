"""Wavefront OBJ geometry. Mesh libraries misread negative indices in files with several objects."""

import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import ONLY_LINES, Content, check_size
from advshape.formats.rows import meaningful

_BLOCK_LINES = 50_000
_FEWEST_FOR_A_TABLE = 16
_TEXTURE_AND_NORMAL = re.compile(r"/\S*")
_UNSUPPORTED = {
    "surf": "it holds free-form (NURBS) surfaces, which aren't supported. Export it as a polygon mesh.",
    "call": "it calls another file, which isn't supported. Export it as one file.",
}


class _Geometry:
    def __init__(self) -> None:
        self.vectors = {"v": array("d"), "vn": array("d")}
        self.polygons: dict[int, array[int]] = {}

    @property
    def vertices(self) -> int:
        return len(self.vectors["v"]) // 3

    def add(self, kind: str, rows: list[str]) -> None:
        """Statements of one kind, without their keyword."""
        if len(rows) >= _FEWEST_FOR_A_TABLE and all(rows):
            with suppress(ValueError):  # Mixed polygons, decimal commas, or a line to name.
                self._add_table(kind, rows)
                return
        for row in rows:
            try:
                self._add_row(kind, row.split())
            except (ValueError, OverflowError) as error:
                raise InputError(f"can't read the line {f'{kind} {row}'[:60]!r}.") from error

    def _add_table(self, kind: str, rows: list[str]) -> None:
        if kind in self.vectors:
            self.vectors[kind].frombytes(np.loadtxt(rows, usecols=(0, 1, 2)).tobytes())
            return
        indices = np.loadtxt(_TEXTURE_AND_NORMAL.sub("", "\n".join(rows)).split("\n"), np.int64, ndmin=2)
        corners = np.where(indices < 0, self.vertices + indices, indices - 1)
        self.polygons.setdefault(corners.shape[1], array("q")).frombytes(corners.tobytes())

    def _add_row(self, kind: str, cells: list[str]) -> None:
        if kind in self.vectors:
            x, y, z = (float(cell.replace(",", ".")) for cell in cells[:3])
            self.vectors[kind].extend((x, y, z))
        elif cells:
            so_far = self.vertices
            indices = [int(cell.partition("/")[0]) for cell in cells]
            corners = [so_far + index if index < 0 else index - 1 for index in indices]
            self.polygons.setdefault(len(corners), array("q")).extend(corners)


def read(path: Path) -> Content:
    geometry = _Geometry()
    kinds = set()
    faces = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for kind, statements in groupby(_statements(file), key=lambda statement: statement[0]):
            if kind in _UNSUPPORTED:
                raise InputError(_UNSUPPORTED[kind])
            kinds.add(kind)
            while kind in ("v", "vn", "f", "fo") and (rows := [row for _, row in islice(statements, _BLOCK_LINES)]):
                geometry.add(kind, rows)
                if kind in ("f", "fo"):
                    faces += len(rows)
                check_size(geometry.vertices, faces)
    if kinds & {"l", "curv"} and "p" not in kinds and not geometry.polygons:
        raise InputError(ONLY_LINES)
    points, normals = (np.asarray(values).reshape(-1, 3) for values in geometry.vectors.values())
    polygons = [np.asarray(indices).reshape(-1, corners) for corners, indices in geometry.polygons.items()]
    return Content(points, polygons, normals if len(normals) == len(points) else None)


def _statements(file: Iterable[str]) -> Iterator[list[str]]:
    """Each keyword and the rest of its line, with continued lines joined."""
    pieces = []
    for line in meaningful(file):
        if line[-1] == "\\":
            pieces.append(line[:-1])
            continue
        if pieces:
            line = " ".join([*pieces, line])
            pieces = []
        words = line.split(None, 1)
        yield words if len(words) == 2 else [words[0], ""]
    if pieces and (words := " ".join(pieces).split(None, 1))[1:]:
        yield words
