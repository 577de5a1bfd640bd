"""OFF, with its colour and normal variants. Mesh libraries return part of a cut-short file as if it were whole."""

import re
from pathlib import Path

from advshape.errors import InputError
from advshape.formats.content import Content, check_size
from advshape.formats.rows import meaningful, read_polygons, read_vertices


def read(path: Path) -> Content:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = meaningful(file)
        # ModelNet glues the counts to the keyword.
        header = re.fullmatch(r"(?:ST)?C?(N?)C?OFF(.*)", next(lines, ""), re.IGNORECASE)
        if not header:
            raise InputError("it doesn't start with 'OFF'.")
        counts = (header[2] or next(lines, "")).split()[:2]
        if len(counts) < 2 or not all(count.isdecimal() for count in counts):
            raise InputError("its header lacks the vertex and face counts.")
        vertices, faces = map(int, counts)
        check_size(vertices, faces)
        table = read_vertices(lines, vertices, range(6 if header[1] else 3))
        return Content(table[:, :3], read_polygons(lines, faces), table[:, 3:] if header[1] else None)
