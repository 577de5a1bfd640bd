"""PLY. The MIT-compatible libraries drop a cloud's normals, or fail on binary files that mix triangles and quads."""

import io
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.columns import Choice, of_fields
from advshape.formats.content import ONLY_LINES, Content, check_size, from_table, surplus
from advshape.formats.ply_rows import BinaryRows, Element, Property, TextRows
from advshape.formats.polygons import strip_triangles
from advshape.formats.rows import meaningful
from advshape.geometry.cloud import Cloud

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"half": "f2", "float": "f4", "double": "f8"},
    **{f"{name}{bits}": f"{name[0]}{bits // 8}" for name in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_SURFACES = ("face", "tristrips")
_CORNER_LISTS = ("vertex_indices", "vertex_index")
_UP_COMMENT = "comment advshape up "


def read(path: Path, choice: Choice | None = None) -> Content:
    with path.open("rb") as file:
        order, elements, up = _header(file)
        elements = [element for element in elements if element.size and element.properties]
        _check_supported(elements)
        if order:
            return _body(BinaryRows(file.read()), elements, choice)._replace(up=up)
        with io.TextIOWrapper(file, "utf-8", "replace") as text:
            return _body(TextRows(meaningful(text)), elements, choice)._replace(up=up)


def _header(file: BinaryIO) -> tuple[str, list[Element], str | None]:
    if file.readline(16).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise InputError("it doesn't start with 'ply'.")
    order = ""
    up = None
    elements: list[Element] = []
    for raw in file:
        line = raw.decode(errors="replace")
        try:
            match line.lower().split():
                case ["end_header"]:
                    return order, elements, up
                case ["format", name, *_]:
                    order = _ORDERS[name]
                case ["element", name, count] if count.isdecimal():
                    elements.append(Element(name, int(count), []))
                case ["property", "list", length, value, name] if _type(length, order).kind != "f":
                    elements[-1].properties.append(Property(name, _type(value, order), _type(length, order)))
                case ["property", value, *words] if words and value != "list":
                    elements[-1].properties.append(Property(" ".join(words), _type(value, order), None))
                case ["element" | "property", *_]:
                    raise ValueError
                case _ if found := re.match(_UP_COMMENT + "(-?[xyz])", line):
                    up = found[1]
        except (KeyError, ValueError, IndexError) as error:
            raise InputError(f"can't read the header line {line.strip()[:60]!r}.") from error
    raise InputError("it is cut short: its header has no end.")


def _type(name: str, order: str) -> np.dtype[Any]:
    return np.dtype(order + _TYPES[name])


def _check_supported(elements: list[Element]) -> None:
    names = [element.name for element in elements]
    if names.count("vertex") != 1:
        raise InputError("it has no vertices, or more than one list of them.")
    vertex = elements[names.index("vertex")]
    check_size(vertex.size, sum(element.size for element in elements if element.name in _SURFACES))
    if any(item.name == "packed_position" for item in vertex.properties):
        raise InputError("it holds compressed Gaussian splats, which aren't supported. Export an uncompressed PLY.")
    if any(name in _SURFACES for name in names):
        return
    if "edge" in names:
        raise InputError(ONLY_LINES)
    for element in elements:
        # A range grid only says which of the scanner's rays hit.
        if element.name not in ("vertex", "range_grid") and _corner_list(element) is not None:
            raise InputError(f"its '{element.name}' elements aren't supported. Export the surface as faces.")


def _corner_list(element: Element) -> int | None:
    lists = (place for place, item in enumerate(element.properties) if item.length and item.name in _CORNER_LISTS)
    return next(lists, None)


def _body(rows: TextRows | BinaryRows, elements: list[Element], choice: Choice | None) -> Content:
    polygons = []
    last = max(place for place, element in enumerate(elements) if element.name in ("vertex", *_SURFACES))
    for element in elements[: last + 1]:
        if element.name == "vertex":
            table = rows.values(element, _vertex_places(element, choice))
        elif element.name in _SURFACES:
            polygons += _polygons(rows, element)
        else:
            rows.skip(element)
    if element is elements[-1] and rows.has_more(element):
        raise surplus(element.size, f"{element.name} rows")
    return from_table(table)._replace(polygons=polygons)


def _vertex_places(vertex: Element, choice: Choice | None) -> list[int]:
    places = of_fields([item.name for item in vertex.properties], choice)
    if any(vertex.properties[place].length for place in places):
        raise InputError("its coordinates and normals must be single values, not lists.")
    return places


def _polygons(rows: TextRows | BinaryRows, element: Element) -> list[NDArray[Any]]:
    place = _corner_list(element)
    if place is None:
        raise InputError("its faces have no list of vertex indices.")
    lists = rows.lists(element, place)
    if element.name == "face":
        return lists
    # Each row is a strip, and so is each run between two -1s.
    ended = [np.pad(group.astype(np.int64), [(0, 0), (0, 1)], constant_values=-1).ravel() for group in lists]
    return [strip_triangles(np.concatenate(ended))]


def write(path: Path, cloud: Cloud, up: str) -> None:
    """Double precision, so that survey coordinates keep their detail."""
    properties = [f"property double {name}" for name in ("x", "y", "z", "nx", "ny", "nz")]
    lines = ["ply", "format binary_little_endian 1.0", _UP_COMMENT + up, f"element vertex {len(cloud)}", *properties]
    header = "\n".join([*lines, "end_header\n"]).encode()
    path.write_bytes(header + cloud.channels.astype("<f8").tobytes())
