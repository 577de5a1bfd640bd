"""STL. A binary file may start with "solid", so its length decides, not its first word."""

import re
from pathlib import Path

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import Content, check_size, check_whole
from advshape.geometry.mesh import Mesh

_HEADER = 84
_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_SIGNATURE = b"advshape: millimetres, Z up"


def read(path: Path) -> Content:
    with path.open("rb") as file:
        header = file.read(_HEADER)
    declared, room = int.from_bytes(header[80:], "little"), (path.stat().st_size - _HEADER) // _RECORD.itemsize
    # The last byte of any real face count is below every character that text holds.
    if len(header) == _HEADER and header[-1] < ord("\t"):
        check_size(faces=declared)
        check_whole(room, declared, "faces")
        points = np.fromfile(path, _RECORD, declared or room, offset=_HEADER)["corners"].reshape(-1, 3)
    else:
        points = _text_corners(path)
    ours = header.startswith(_SIGNATURE)
    return Content(points, [np.arange(len(points)).reshape(-1, 3)], up="z" if ours else None, in_millimetres=ours)


def _text_corners(path: Path) -> np.ndarray:
    text = path.read_text("utf-8-sig", "replace").lower()
    if not text.lstrip().startswith("solid"):
        raise InputError("it is neither a binary nor a text STL file.")
    if text.rfind("endsolid") < text.rfind("vertex "):
        raise InputError("it is cut short: 'endsolid' is missing.")
    rows = re.findall(r"vertex\s+([-+.\dni]\S*\s+\S+\s+\S+)", text.replace(",", "."))
    if not rows or len(rows) != 3 * text.count("endloop"):
        raise InputError("it has no facets, or one without exactly three vertices.")
    return np.loadtxt(rows, ndmin=2)


def write(path: Path, mesh: Mesh) -> None:
    records = np.zeros(len(mesh.faces), _RECORD)
    records["normal"], records["corners"] = mesh.face_normals, mesh.vertices[mesh.faces]
    path.write_bytes(_SIGNATURE.ljust(80) + len(records).to_bytes(4, "little") + records.tobytes())
