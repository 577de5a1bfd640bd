"""The rows of one PLY element, in text or in binary. Any property may be a list, of another length in each row."""

import struct
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import PADDING, check_whole
from advshape.formats.rows import blocks, read_polygons, read_vertices


class Property(NamedTuple):
    name: str
    value: np.dtype[Any]
    length: np.dtype[Any] | None
    """The type of a list's length; None for a single value."""


class Element(NamedTuple):
    name: str
    size: int
    properties: list[Property]


class TextRows:
    """Each method takes the next element's rows."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def values(self, element: Element, places: Sequence[int]) -> NDArray[Any]:
        if any(item.length for item in element.properties[: max(places)]):
            return read_vertices(self._only(element, places), element.size, range(len(places)))
        return read_vertices(self._lines, element.size, places)

    def lists(self, element: Element, place: int) -> list[NDArray[Any]]:
        """One array for each length of list."""
        if any(item.length for item in element.properties[:place]):
            return read_polygons(self._only(element, [place]), element.size)
        return read_polygons(self._lines, element.size, place)

    def skip(self, element: Element) -> None:
        for _ in blocks(self._lines, element.size, f"{element.name} rows"):
            pass

    def has_more(self, element: Element) -> bool:
        return len(next(self._lines, "").strip(PADDING.decode()).split()) >= len(element.properties)

    def _only(self, element: Element, places: Sequence[int]) -> Iterator[str]:
        for line in self._lines:
            cells = line.split()
            starts = [0]
            for item in element.properties:
                if starts[-1] >= len(cells):
                    raise InputError(f"the {element.name} row {line[:60]!r} has no {item.name}.")
                listed = int(cells[starts[-1]]) if item.length else 0
                starts.append(starts[-1] + 1 + max(listed, 0))
            yield " ".join(cell for place in places for cell in cells[starts[place] : starts[place + 1]])


class BinaryRows:
    """Each method takes the next element's rows."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def values(self, element: Element, places: Sequence[int]) -> NDArray[Any]:
        return np.column_stack([groups[0] for groups in self._take(element, places)])

    def lists(self, element: Element, place: int) -> list[NDArray[Any]]:
        """One array for each length of list."""
        return self._take(element, [place])[0]

    def skip(self, element: Element) -> None:
        self._take(element, [])

    def has_more(self, element: Element) -> bool:
        rest = self._data[self._offset :]
        return len(rest) >= _least_size(element) and bool(rest.strip(PADDING))

    def _take(self, element: Element, places: Sequence[int]) -> list[list[NDArray[Any]]]:
        room = len(self._data) - self._offset
        check_whole(room // _least_size(element), element.size, f"{element.name} rows")
        every = range(len(element.properties))
        starts, lengths, end = self._walk(element._replace(size=1), every)
        step = end - self._offset

        def repeated(kind: np.dtype[Any], start: int, length: int) -> NDArray[Any]:
            return np.ndarray((element.size, length), kind, self._data, start, (step, kind.itemsize))

        # Nearly always each row is laid out like the first, and nothing needs to be copied.
        if element.size * step <= room and all(
            (repeated(item.length, start - item.length.itemsize, 1) == length).all()
            for item, start, length in zip(element.properties, starts[0], lengths[0], strict=True)
            if item.length
        ):
            self._offset += element.size * step
            return [[repeated(element.properties[p].value, starts[0, p], lengths[0, p])] for p in places]
        starts, lengths, self._offset = self._walk(element, places)
        kinds = [element.properties[place].value for place in places]
        ordered = np.argsort(np.argsort(places))
        return [self._gather(kind, starts[:, i], lengths[:, i]) for kind, i in zip(kinds, ordered, strict=True)]

    def _walk(self, element: Element, places: Sequence[int]) -> tuple[NDArray[Any], NDArray[Any], int]:
        """[rows, places] starts and lengths, in the file's order; and where the rows end."""
        plan = [
            (place in places, item.value.itemsize, item.length and _unpacker(item.length))
            for place, item in enumerate(element.properties)
        ]
        found = array("q")
        offset = self._offset
        for _ in range(element.size):
            for is_wanted, size, unpacker in plan:
                length = 1
                if unpacker:
                    if offset + unpacker.size > len(self._data):
                        raise InputError(f"it is cut short in its {element.name} rows.")
                    (length,) = unpacker.unpack_from(self._data, offset)
                    offset += unpacker.size
                if not 0 <= length * size <= len(self._data) - offset:
                    raise InputError(f"it is cut short in its {element.name} rows.")
                if is_wanted:
                    found.extend((offset, length))
                offset += length * size
        pairs = np.asarray(found).reshape(element.size, len(places), 2)
        return pairs[..., 0], pairs[..., 1], offset

    def _gather(self, kind: np.dtype[Any], starts: NDArray[Any], lengths: NDArray[Any]) -> list[NDArray[Any]]:
        groups = []
        for first_row in np.sort(np.unique(lengths, return_index=True)[1]):
            length = lengths[first_row]
            shape = (len(self._data) - length * kind.itemsize + 1, length)
            at_each_byte = np.ndarray(shape, kind, self._data, 0, (1, kind.itemsize))
            groups.append(at_each_byte[starts[lengths == length]])
        return groups


def _least_size(element: Element) -> int:
    return sum((item.length or item.value).itemsize for item in element.properties)


def _unpacker(kind: np.dtype[Any]) -> struct.Struct:
    code = {1: "b", 2: "h", 4: "i", 8: "q"}[kind.itemsize]
    order = ">" if kind.str.startswith(">") else "<"
    return struct.Struct(order + (code.upper() if kind.kind == "u" else code))
