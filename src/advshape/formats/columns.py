"""Which columns of a table are x, y, z and the normals: the user's choice, or else what the values allow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError

Choice = tuple[int | str, ...]
"""Three or six columns, each a name or a number counted from 1."""
MAX_CHANNELS = 16
ASK = "Say which are x, y and z with --columns"
_POSITION = ("x", "y", "z")
_NORMALS = (("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
_SAMPLE_ROWS = 50_000


def parse(columns: str | Sequence[int | str]) -> Choice:
    given = columns.split(",") if isinstance(columns, str) else columns
    cells = [str(cell).strip() for cell in np.ravel(np.array(given, object))]
    if len(cells) not in (3, 6) or len(set(cells)) < len(cells) or not all(cells):
        raise InputError(f"--columns takes three different columns, or six with normals, not '{','.join(cells)}'.")
    choice = tuple(int(cell) if cell.isdecimal() else cell for cell in cells)
    if 0 in choice:
        raise InputError("--columns counts from 1.")
    return choice


def chosen(choice: Choice, names: Sequence[str], width: int) -> list[int]:
    """The places, counted from 0, of the chosen among `width` columns."""
    folded = [name.casefold() for name in names]
    places = []
    for column in choice:
        if isinstance(column, int):
            if column > width:
                raise InputError(f"--columns asks for column {column}, but it has {width}.")
            places.append(column - 1)
        elif column in names:
            places.append(names.index(column))
        elif column.casefold() in folded:
            places.append(folded.index(column.casefold()))
        else:
            known = f"It has {listed(names)}." if names else "Its columns have no names; give their numbers."
            raise InputError(f"--columns asks for '{column}', which it doesn't have. {known}")
    if len(set(places)) < len(places):
        raise InputError("--columns asks for one column twice.")
    return places


def of_fields(names: Sequence[str], choice: Choice | None) -> list[int]:
    """For formats whose fields all have names."""
    if choice:
        return chosen(choice, names, len(names))
    present = {name.casefold() for name in names}
    if not present.issuperset(_POSITION):
        raise InputError(f"its points have no x, y and z, but {listed(names)}. {ASK}.")
    normals = next((triple for triple in _NORMALS if present.issuperset(triple)), ())
    return chosen((*_POSITION, *normals), names, len(names))


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:MAX_CHANNELS] if name)
    return f"{shown}, ..." if len(names) > MAX_CHANNELS else shown


def with_normals(table: NDArray[Any], start: int = 0) -> list[int]:
    """Three columns from `start`, and the first three after them that hold unit vectors, if any do."""
    position = [start, start + 1, start + 2]
    for first in range(start + 3, table.shape[1] - 2):
        if _are_unit_vectors(table[:, first : first + 3]):
            return [*position, first, first + 1, first + 2]
    return position


def of_unnamed(table: NDArray[Any], numbers: Sequence[int]) -> list[int]:
    """The first three, after a row number; refused if others are as likely. `numbers` are the columns' in the file."""
    sample = table[:_SAMPLE_ROWS].astype(float)
    sample = sample[np.isfinite(sample[:, :3]).all(1)]
    start = 0
    if sample.shape[1] > 3 and is_row_number(sample[:, 0]):
        start = 1
    if doubt := _doubt(sample[:, start:]):
        cause, likelier = doubt
        example = ",".join(map(str, numbers[start + likelier :][:3]))
        raise InputError(
            f"it is unclear which columns are the coordinates: column {numbers[start]} may hold {cause}. "
            f"{ASK}, such as --columns {example}."
        )
    return with_normals(table, start)


def is_row_number(column: NDArray[Any]) -> bool:
    return len(column) >= 3 and _is_whole(column) and bool((np.diff(column) > 0).all())


def _doubt(table: NDArray[Any]) -> tuple[str, int] | None:
    """What else than x the first column may be, and where the coordinates would then start."""
    rows, width = table.shape
    if width <= 3 or rows < 3:
        return None
    whole = [_is_whole(column) for column in table.T]
    first = table[:, 0]
    if whole[0]:
        for start in range(1, width - 2):
            if _are_unit_vectors(table[:, start : start + 3]) and start >= 3:
                break
            if not any(whole[start : start + 3]):
                return "ids, or row or column numbers", start
        # So many coordinates in so small a range would repeat.
        if len(np.unique(first)) == rows and rows**2 > 20 * np.ptp(first):
            return "ids", 1
        if whole[1] and width >= 5 and _is_grid(table[:, :2]):
            return "row or column numbers", 2
    is_sorted = first[-1] > first[0] and (np.diff(first) >= 0).all()
    has_colours_or_normals = width >= 6 and not (np.abs(table[:, 3:6]) > 1.001).any()
    if is_sorted and not whole[3] and not has_colours_or_normals:
        return "times", 1
    return None


def _is_whole(column: NDArray[Any]) -> bool:
    return not (column % 1 > 0).any()


def _is_grid(pairs: NDArray[Any]) -> bool:
    cells = np.prod(np.ptp(pairs, axis=0) + 1)
    return bool(cells <= 4 * len(pairs)) and len(np.unique(pairs, axis=0)) == len(pairs)


def _are_unit_vectors(columns: NDArray[Any]) -> bool:
    sample = columns[:: len(columns) // 1000 + 1].astype(float)
    sample = sample[np.isfinite(sample).all(1)]
    return len(sample) > 0 and bool(np.mean(np.abs(np.linalg.norm(sample, axis=1) - 1) < 0.02) > 0.9)
