"""The blocks of numbers in OFF, text PLY and text PCD files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import by_corner_count, check_size, check_whole

_BLOCK_LINES = 50_000


def meaningful(lines: Iterable[str]) -> Iterator[str]:
    """Lines without comments, and without those that are then blank."""
    return (text for line in lines if (text := line.partition("#")[0].strip()))


def blocks(lines: Iterator[str], count: int, things: str) -> Iterator[list[str]]:
    """`count` lines, a few at a time."""
    found = 0
    while block := list(islice(lines, min(count - found, _BLOCK_LINES))):
        found += len(block)
        if len(block) < _BLOCK_LINES:
            check_whole(found, count, things)
        yield block
    check_whole(found, count, things)


def read_vertices(lines: Iterator[str], count: int, columns: Sequence[int]) -> NDArray[np.float64]:
    tables = [np.empty((0, len(columns)))]
    for block in blocks(lines, count, "points"):
        # Some exporters write decimal commas; nothing else in these formats uses a comma.
        tables.append(_numbers([line.replace(",", ".") for line in block], columns))
    return np.concatenate(tables)


def _numbers(block: list[str], columns: Sequence[int]) -> NDArray[np.float64]:
    try:
        return np.loadtxt(block, usecols=columns, ndmin=2)
    except ValueError as error:
        if len(block) == 1:
            raise InputError(f"can't read a point from the line {block[0][:60]!r}.") from error
    middle = len(block) // 2  # Halving finds the line to name.
    return np.concatenate([_numbers(block[:middle], columns), _numbers(block[middle:], columns)])


def read_polygons(lines: Iterator[str], count: int, start: int = 0) -> list[NDArray[np.int64]]:
    """Rows that have a corner count in column `start`, then the corners, then anything."""
    groups: dict[int, list[NDArray[np.int64]]] = {}
    triangles = 0
    for block in blocks(lines, count, "faces"):
        corners = np.loadtxt(block, np.int64, usecols=start, ndmin=1)
        if (corners == 3).all():
            found = [np.loadtxt(block, np.int64, usecols=range(start + 1, start + 4), ndmin=2)]
        else:
            found = by_corner_count(_polygon(line.split()[start:]) for line in block)
        triangles += int(np.maximum(corners - 2, 0).sum())
        check_size(faces=triangles)
        for polygons in found:
            groups.setdefault(polygons.shape[1], []).append(polygons)
    return [np.concatenate(group) for group in groups.values()]


def _polygon(cells: list[str]) -> list[int]:
    corners = int(cells[0])
    if not 0 <= corners < len(cells):
        raise InputError(f"a face declares {corners} corners but lists {len(cells) - 1}.")
    return [int(cell) for cell in cells[1 : 1 + corners]]
