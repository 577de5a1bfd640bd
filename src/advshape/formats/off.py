"""OFF, with its colour and normal variants. Mesh libraries return part of a cut-short file as if it were whole."""

import re
from pathlib import Path

from advshape.errors import InputError
from advshape.formats.content import Content, check_size, from_table, surplus
from advshape.formats.rows import meaningful, read_polygons, read_vertices

_ANOTHER_ROW = re.compile(r"(?!2\s+\d+\s+\d+$)[-+.\d]\S*\s+\S+\s+\S")
"""A vertex or a face, but not one of the edges that may follow them."""


def read(path: Path) -> Content:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = meaningful(file)
        # ModelNet glues the counts to the keyword.
        header = re.fullmatch(r"(?:ST)?C?(N?)C?OFF(.*)", next(lines, ""), re.IGNORECASE)
        if not header:
            raise InputError("it doesn't start with 'OFF'. Its 4OFF and nOFF variants aren't supported.")
        if "binary" in header[2].lower():
            raise InputError("binary OFF isn't supported. Save it as text.")
        counts = (header[2] or next(lines, "")).split()[:2]
        if len(counts) < 2 or not all(count.isdecimal() for count in counts):
            raise InputError("its header lacks the vertex and face counts.")
        vertices, faces = map(int, counts)
        check_size(vertices, faces)
        table = read_vertices(lines, vertices, range(6 if header[1] else 3))
        polygons = read_polygons(lines, faces)
        if _ANOTHER_ROW.match(next(lines, "")):
            raise surplus(vertices + faces, "vertices and faces")
        return from_table(table)._replace(polygons=polygons)
