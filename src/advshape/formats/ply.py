"""PLY. The MIT-compatible libraries drop a cloud's normals, or fail on binary files that mix triangles and quads."""

import io
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import Content, by_corner_count, check_size, check_whole
from advshape.formats.rows import meaningful, read_polygons, read_vertices
from advshape.geometry.cloud import Cloud

_NAMES = "char uchar short ushort int uint float double int8 uint8 int16 uint16 int32 uint32 float32 float64"
_TYPES = dict(zip(_NAMES.split(), "bBhHiIfd" * 2, strict=True))
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_POSITION, _NORMALS = ("x", "y", "z"), [("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z")]
_UP_COMMENT = "comment advshape up "


class _Property(NamedTuple):
    name: str
    value: np.dtype[Any]
    length: np.dtype[Any] | None
    """The type of a list's length; None for a single value."""


class _Element(NamedTuple):
    name: str
    size: int
    properties: list[_Property]

    def column(self, name: str) -> int:
        return [item.name for item in self.properties].index(name)


def read(path: Path) -> Content:
    with path.open("rb") as file:
        order, elements, up = _header(file)
        vertex = next((element for element in elements if element.name == "vertex"), _Element("", 0, []))
        present = {item.name for item in vertex.properties if not item.length}
        if not present.issuperset(_POSITION):
            raise InputError("it has no vertices with x, y and z.")
        names = [*_POSITION, *next((names for names in _NORMALS if present.issuperset(names)), ())]
        check_size(vertex.size, sum(element.size for element in elements if element.name == "face"))
        while elements[-1].name not in ("vertex", "face"):
            elements.pop()
        table, polygons = (_binary_body if order else _text_body)(file, elements, names)
    return Content(table[:, :3], polygons, table[:, 3:] if len(names) > 3 else None, up)


def _header(file: BinaryIO) -> tuple[str, list[_Element], str | None]:
    if file.readline(16).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise InputError("it doesn't start with 'ply'.")
    order, up = "", None
    elements: list[_Element] = []
    for raw in file:
        line = raw.decode(errors="replace")
        try:
            match line.lower().split():
                case ["end_header"]:
                    return order, elements, up
                case ["format", name, *_]:
                    order = _ORDERS[name]
                case ["element", name, count]:
                    elements.append(_Element(name, int(count), []))
                case ["property", "list", length, value, name]:
                    elements[-1].properties.append(_Property(name, _type(value, order), _type(length, order)))
                case ["property", value, name]:
                    elements[-1].properties.append(_Property(name, _type(value, order), None))
                case ["element" | "property", *_]:
                    raise ValueError
                case _ if found := re.match(_UP_COMMENT + "(-?[xyz])", line):
                    up = found[1]
        except (KeyError, ValueError, IndexError) as error:
            raise InputError(f"can't read the header line {line.strip()[:60]!r}.") from error
    raise InputError("it is cut short: its header has no end.")


def _type(name: str, order: str) -> np.dtype[Any]:
    return np.dtype(order + _TYPES[name])


def _corner_column(face: _Element) -> int:
    for column, item in enumerate(face.properties):
        if item.length and item.name in ("vertex_indices", "vertex_index"):
            return column
    raise InputError("its faces have no list of vertex indices.")


def _text_body(file: BinaryIO, elements: list[_Element], names: list[str]) -> tuple[NDArray[Any], Sequence[Any]]:
    polygons: Sequence[Any] = []
    with io.TextIOWrapper(file, "utf-8", "replace") as text:
        lines = meaningful(text)
        for element in elements:
            if element.name == "vertex":
                table = read_vertices(lines, element.size, [element.column(name) for name in names])
            elif element.name == "face" and element.size:
                polygons = read_polygons(lines, element.size, _corner_column(element))
            else:
                check_whole(sum(1 for _ in zip(range(element.size), lines, strict=False)), element.size, "rows")
    return table, polygons


def _binary_body(file: BinaryIO, elements: list[_Element], names: list[str]) -> tuple[NDArray[Any], Sequence[Any]]:
    data = memoryview(file.read())
    polygons: Sequence[Any] = []
    for element in elements:
        columns, used = _binary_columns(data, element)
        data = data[used:]
        if element.name == "vertex":
            table = np.column_stack([columns[element.column(name)] for name in names])
        elif element.name == "face" and element.size:
            corners = columns[_corner_column(element)]
            polygons = [corners] if isinstance(corners, np.ndarray) else by_corner_count(corners)
    return table, polygons


def _binary_columns(data: memoryview, element: _Element) -> tuple[list[Any], int]:
    """Each property's values, and the bytes used. Read in one go if every list is as long as in the first row."""
    if element.size == 0 or not element.properties:
        return [np.empty((0, 1))] * len(element.properties), 0
    first, fields = _binary_row(data, 0, element)[0], []
    for index, (item, values) in enumerate(zip(element.properties, first, strict=True)):
        fields += [(f"length{index}", item.length, (1,))] if item.length else []
        fields.append((f"value{index}", item.value, (len(values),)))
    layout, lists = np.dtype(fields), [name for name, *_ in fields if name.startswith("length")]
    rows = np.frombuffer(data, layout, min(element.size, len(data) // layout.itemsize))
    if all((rows[name] == rows[name][0]).all() for name in lists):
        check_whole(len(rows), element.size, f"{element.name} rows")
        return [rows[f"value{index}"] for index in range(len(first))], rows.nbytes
    ragged, offset = [], 0
    for _ in range(element.size):
        row, offset = _binary_row(data, offset, element)
        ragged.append(row)
    return list(zip(*ragged, strict=True)), offset


def _binary_row(data: memoryview, offset: int, element: _Element) -> tuple[list[tuple[Any, ...]], int]:
    def take(kind: np.dtype[Any], count: int) -> tuple[Any, ...]:
        nonlocal offset
        start, offset = offset, offset + count * kind.itemsize
        if not start <= offset <= len(data):
            raise InputError(f"it is cut short in its {element.name} rows.")
        return struct.unpack_from(f"{kind.str[0].replace('|', '<')}{count}{kind.char}", data, start)

    row = [take(item.value, take(item.length, 1)[0] if item.length else 1) for item in element.properties]
    return row, offset


def write(path: Path, cloud: Cloud, up: str) -> None:
    """Double precision, so that survey coordinates keep their detail."""
    properties = [f"property double {name}" for name in (*_POSITION, *_NORMALS[0])]
    lines = ["ply", "format binary_little_endian 1.0", _UP_COMMENT + up, f"element vertex {len(cloud)}", *properties]
    header = "\n".join([*lines, "end_header\n"]).encode()
    path.write_bytes(header + cloud.channels.astype("<f8").tobytes())
