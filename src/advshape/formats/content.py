"""What a reader finds in a file, before it is checked, and the limits on its size."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError

MAX_POINTS = 50_000_000
MAX_FACES = 10_000_000
MAX_BYTES = 4 << 30


class Content(NamedTuple):
    points: NDArray[Any]
    polygons: Sequence[NDArray[Any]] = ()
    """One [faces, corners] array for each number of corners; none for a cloud."""
    normals: NDArray[Any] | None = None
    up: str | None = None
    in_millimetres: bool = False


def check_size(points: int = 0, faces: int = 0) -> None:
    """Readers call this with a header's counts, before they allocate anything."""
    for count, limit, things in ((points, MAX_POINTS, "points"), (faces, MAX_FACES, "faces")):
        if not 0 <= count <= limit:
            raise InputError(f"it declares {count:,} {things}; the limit is {limit:,}.")


def check_whole(found: int, declared: int, things: str) -> None:
    if found < declared:
        raise InputError(f"it is cut short: it declares {declared:,} {things} but holds {found:,}.")


def by_corner_count(polygons: Iterable[Sequence[int]]) -> list[NDArray[np.int64]]:
    groups: dict[int, list[Sequence[int]]] = {}
    for polygon in polygons:
        groups.setdefault(len(polygon), []).append(polygon)
    return [np.array(group, np.int64) for group in groups.values()]


def unit_columns(columns: NDArray[Any]) -> NDArray[Any] | None:
    """The first three neighbouring columns that hold unit vectors. Unnamed colours and intensities don't."""
    for start in range(columns.shape[1] - 2):
        sample = columns[:: len(columns) // 1000 + 1, start : start + 3].astype(float)
        sample = sample[np.isfinite(sample).all(1)]
        if len(sample) and np.mean(np.abs(np.linalg.norm(sample, axis=1) - 1) < 0.02) > 0.9:
            return columns[:, start : start + 3]
    return None
