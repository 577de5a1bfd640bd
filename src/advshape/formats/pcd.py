"""The Point Cloud Library's PCD. The Python libraries refuse old headers, loose spaces and empty padding."""

import io
import struct
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lzf
import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.columns import Choice, of_fields
from advshape.formats.content import PADDING, Content, check_size, check_unpacked, check_whole, from_table, surplus
from advshape.formats.rows import meaningful, read_vertices

_HEADER_LINES = 1000


class _Field(NamedTuple):
    name: str
    kind: np.dtype[Any]
    values: int

    @property
    def size(self) -> int:
        return self.kind.itemsize * self.values


def read(path: Path, choice: Choice | None = None) -> Content:
    with path.open("rb") as file:
        header = _header(file)
        try:
            fields = _fields(header)
            points = _point_count(header)
        except (ValueError, TypeError, IndexError) as error:
            raise InputError("its header's FIELDS, SIZE, TYPE, COUNT and POINTS are missing or don't agree.") from error
        check_size(points)
        places = of_fields([field.name for field in fields], choice)
        if any(fields[place].values != 1 for place in places):
            raise InputError("its coordinates and normals must each have a COUNT of 1.")
        encoding = " ".join(header["DATA"]).lower()
        if encoding not in _BODIES:
            raise InputError(f"its DATA is '{encoding[:40]}', which isn't supported. Save it as ascii or binary.")
        if points == 0:
            raise InputError("it declares no points.")
        return from_table(_BODIES[encoding](file, fields, places, points))


def _header(file: BinaryIO) -> dict[str, list[str]]:
    header = {}
    for line in meaningful(raw.decode("utf-8-sig", "replace") for raw in islice(file, _HEADER_LINES)):
        key, *values = line.split()
        header[key.upper()] = values
        if "DATA" in header:
            return header
    raise InputError("it has no PCD header that ends in a DATA line.")


def _fields(header: dict[str, list[str]]) -> list[_Field]:
    """The oldest files say COLUMNS, and hold single floats."""
    names = header.get("FIELDS") or header.get("COLUMNS") or []
    sizes = header.get("SIZE", ["4"] * len(names))
    kinds = header.get("TYPE", ["F"] * len(names))
    counts = header.get("COUNT", ["1"] * len(names))
    if not names or not all(kind.upper() in ("F", "I", "U") for kind in kinds) or not all(map(str.isdecimal, counts)):
        raise ValueError
    return [
        _Field(name, np.dtype(f"<{kind.lower()}{int(size)}"), int(count))
        for name, size, kind, count in zip(names, sizes, kinds, counts, strict=True)
    ]


def _point_count(header: dict[str, list[str]]) -> int:
    if "POINTS" in header:
        return int(header["POINTS"][0])
    return int(header.get("WIDTH", [])[0]) * int(header.get("HEIGHT", ["1"])[0])


def _text(file: BinaryIO, fields: list[_Field], places: list[int], points: int) -> NDArray[Any]:
    starts = [0, *accumulate(field.values for field in fields)]
    with io.TextIOWrapper(file, "utf-8", "replace") as text:
        lines = meaningful(text)
        table = read_vertices(lines, points, [starts[place] for place in places])
        if any(line.strip(PADDING.decode()) for line in lines):
            raise surplus(points, "points")
    return table


def _binary(file: BinaryIO, fields: list[_Field], places: list[int], points: int) -> NDArray[Any]:
    """One point after another."""
    *starts, step = [0, *accumulate(field.size for field in fields)]
    data = file.read()
    check_whole(len(data) // step, points, "points")
    if len(data[points * step :].rstrip(PADDING)) >= step:
        raise surplus(points, "points")
    return np.column_stack([np.ndarray(points, fields[place].kind, data, starts[place], (step,)) for place in places])


def _compressed(file: BinaryIO, fields: list[_Field], places: list[int], points: int) -> NDArray[Any]:
    """One field after another."""
    *starts, size = [0, *accumulate(field.size * points for field in fields)]
    check_unpacked(size)
    sizes = file.read(8)
    check_whole(len(sizes), 8, "bytes of sizes")
    packed_size, unpacked_size = struct.unpack("<II", sizes)
    if unpacked_size != size:
        raise InputError(f"its header describes {size:,} bytes of points, but it holds {unpacked_size:,}.")
    packed = file.read()[:packed_size]
    check_whole(len(packed), packed_size, "compressed bytes")
    data = lzf.decompress(packed, size) or b""
    check_whole(len(data), size, "bytes of points")
    return np.column_stack([np.frombuffer(data, fields[place].kind, points, starts[place]) for place in places])


_BODIES = {"ascii": _text, "binary": _binary, "binary_compressed": _compressed}
