"""STL. A binary file may start with "solid", so its length decides, not its first word."""

import os
import re
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import PADDING, Content, check_size, check_whole, surplus
from advshape.geometry.mesh import Mesh

_HEADER = 84
_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_SIGNATURE = b"advshape: millimetres, Z up"
_BLOCK_BYTES = 1 << 22
_VERTEX = re.compile(r"vertex\s+([-+.\dni]\S*\s+\S+\s+\S+)")
_END_OF_LOOP = re.compile(r"end\s*loop")
_END_OF_SOLID = re.compile(r"end\s*solid")
_TEXT = PADDING + bytes(range(32, 127))


def read(path: Path) -> Content:
    with path.open("rb") as file:
        header = file.read(_HEADER)
        # The last byte of any real face count is below every character that text holds.
        if len(header) == _HEADER and header[-1] < ord("\t"):
            faces = _face_count(file, int.from_bytes(header[80:], "little"), path.stat().st_size - _HEADER)
            points = np.fromfile(path, _RECORD, faces, offset=_HEADER)["corners"].reshape(-1, 3)
        else:
            with path.open(encoding="utf-8-sig", errors="replace") as text:
                points = _text_corners(text)
    ours = header.startswith(_SIGNATURE)
    return Content(points, [np.arange(len(points)).reshape(-1, 3)], up="z" if ours else None, in_millimetres=ours)


def _face_count(file: BinaryIO, declared: int, size: int) -> int:
    """Some writers leave the count at zero or too low; others put text or padding after the faces."""
    held, rest = divmod(size, _RECORD.itemsize)
    check_size(faces=declared)
    check_whole(held, declared, "faces")
    file.seek(_HEADER + declared * _RECORD.itemsize)
    if held == declared or not file.read(_BLOCK_BYTES).translate(None, _TEXT):
        return declared
    file.seek(-rest, os.SEEK_END)
    if file.read().translate(None, PADDING):
        raise surplus(declared, "faces")
    check_size(faces=held)
    return held


def _text_corners(file: TextIO) -> np.ndarray:
    text = file.read(_BLOCK_BYTES).lower()
    if not text.lstrip().startswith("solid"):
        raise InputError("it is neither a binary nor a text STL file.")
    tables = []
    faces = 0
    while loops := [found.end() for found in _END_OF_LOOP.finditer(text)]:
        faces += len(loops)
        check_size(faces=faces)
        rows = _VERTEX.findall(text[: loops[-1]].replace(",", "."))
        if len(rows) != 3 * len(loops):
            raise InputError("it has a facet without exactly three vertices.")
        tables.append(np.loadtxt(rows, ndmin=2))
        text = text[loops[-1] :] + file.read(_BLOCK_BYTES).lower()
    if _VERTEX.search(text) or not _END_OF_SOLID.search(text):
        raise InputError("it is cut short: 'endloop' or 'endsolid' is missing.")
    if not tables:
        raise InputError("it has no facets.")
    return np.concatenate(tables)


def write(path: Path, mesh: Mesh) -> None:
    records = np.zeros(len(mesh.faces), _RECORD)
    records["normal"], records["corners"] = mesh.face_normals, mesh.vertices[mesh.faces]
    path.write_bytes(_SIGNATURE.ljust(80) + len(records).to_bytes(4, "little") + records.tobytes())
