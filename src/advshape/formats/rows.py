"""The blocks of numbers in OFF and text PLY files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import by_corner_count, check_whole


def meaningful(lines: Iterable[str]) -> Iterator[str]:
    """Lines without comments, and without those that are then blank."""
    return (text for line in lines if (text := line.partition("#")[0].strip()))


def _take(lines: Iterator[str], count: int, things: str) -> list[str]:
    block = list(islice(lines, count))
    check_whole(len(block), count, things)
    return block


def read_vertices(lines: Iterator[str], count: int, columns: Sequence[int]) -> NDArray[np.float64]:
    # Some exporters write decimal commas; nothing else in these formats uses a comma.
    block = (line.replace(",", ".") for line in _take(lines, count, "vertices"))
    return np.loadtxt(block, usecols=columns, ndmin=2) if count else np.empty((0, len(columns)))


def read_polygons(lines: Iterator[str], count: int, start: int = 0) -> list[NDArray[np.int64]]:
    """Rows that have a corner count in column `start`, then the corners, then anything."""
    block = _take(lines, count, "faces")
    if block and (np.loadtxt(block, np.int64, usecols=start) == 3).all():
        return [np.loadtxt(block, np.int64, usecols=range(start + 1, start + 4), ndmin=2)]
    return by_corner_count(_polygon(line.split()[start:]) for line in block)


def _polygon(cells: list[str]) -> list[int]:
    corners = int(cells[0])
    if not 0 <= corners < len(cells):
        raise InputError(f"a face declares {corners} corners but lists {len(cells) - 1}.")
    return [int(cell) for cell in cells[1 : 1 + corners]]
