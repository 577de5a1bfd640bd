"""What a reader finds in a file, before it is checked, and the limits on its size."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError

MAX_POINTS = 50_000_000
MAX_FACES = 10_000_000
MAX_BYTES = 4 << 30
PADDING = b" \t\r\n\0\x1a"
"""What writers leave after their last record."""
ONLY_LINES = "it holds only lines, which have no surface. Export it as a mesh or as points."


class Content(NamedTuple):
    points: NDArray[Any]
    polygons: Sequence[NDArray[Any]] = ()
    """One [faces, corners] array for each number of corners; none for a cloud."""
    normals: NDArray[Any] | None = None
    up: str | None = None
    in_millimetres: bool = False


def check_size(points: int = 0, faces: int = 0) -> None:
    """Readers call this with a header's counts, or with those so far, before they allocate anything more."""
    for count, limit, things in ((points, MAX_POINTS, "points"), (faces, MAX_FACES, "faces")):
        if count < 0:
            raise InputError(f"it declares {count:,} {things}.")
        if count > limit:
            raise InputError(f"it has {count:,} {things} or more; the limit is {limit:,}. Export fewer.")


def check_unpacked(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB. Export less of it.")


def check_whole(found: int, declared: int, things: str) -> None:
    if found < declared:
        raise InputError(f"it is cut short: it declares {declared:,} {things} but holds {found:,}.")


def surplus(declared: int, things: str) -> InputError:
    return InputError(f"it holds more than the {declared:,} {things} that it declares. Export it again.")


def by_corner_count(polygons: Iterable[Sequence[int]]) -> list[NDArray[np.int64]]:
    groups: dict[int, list[Sequence[int]]] = {}
    for polygon in polygons:
        groups.setdefault(len(polygon), []).append(polygon)
    return [np.array(group, np.int64) for group in groups.values()]


def from_table(table: NDArray[Any], up: str | None = None) -> Content:
    """[points, 3], or [points, 6] with normals."""
    return Content(table[:, :3], normals=table[:, 3:] if table.shape[1] == 6 else None, up=up)
