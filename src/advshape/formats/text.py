"""Points as text, one a line: XYZ, PTS, CSV and their kin."""

from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.columns import ASK, Choice, is_row_number, of_unnamed, with_normals
from advshape.formats.content import Content, check_size, check_whole, from_table
from advshape.formats.text_layout import Layout, detect, number

_SAMPLE_LINES, _BLOCK_LINES = 200, 50_000
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-nan(ind)"}


def read(path: Path, choice: Choice | None = None) -> Content:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        sample = list(islice(file, _SAMPLE_LINES))
        layout = detect(sample, choice)
        lines = chain(sample[layout.first_row :], file)
        lines_before = layout.first_row
        tables = [np.empty((0, len(layout.columns)))]
        points = 0
        while block := list(islice(lines, _BLOCK_LINES)):
            table = _numbers(block, layout, lines_before)
            if not layout.is_settled:
                places = _places(table, layout, path.suffix.lower())
                layout = replace(layout, columns=[layout.columns[place] for place in places], is_settled=True)
                table = table[:, places]
                tables = []
            tables.append(table)
            lines_before += len(block)
            points += len(table)
            check_size(points)
    if path.suffix.lower() == ".pts" and sample[0].strip().isdecimal():
        check_whole(points, int(sample[0]), "points")
    table = np.concatenate(tables)
    for axis, column, values in zip("xyz", layout.columns, table.T, strict=False):
        if points and np.isnan(values).all():
            raise InputError(f"its column {column + 1}, which should hold {axis}, is empty. {ASK}.")
    return from_table(table)


def _places(table: NDArray[np.float64], layout: Layout, suffix: str) -> list[int]:
    """Of x, y, z and any normals, among columns that have no names."""
    if suffix in (".xyzn", ".xyzrgb") and table.shape[1] == 6:
        return with_normals(table)
    if table.shape[1] == 3 and is_row_number(table[:, 0]):
        raise InputError(
            f"its first column is a row number, which leaves only two of the three columns x, y and z. {ASK}."
        )
    places = of_unnamed(table, [column + 1 for column in layout.columns])
    x, y, z = (layout.columns[place] for place in places[:3])
    if y - x != z - y:
        gap = x + 1 if y > x + 1 else y + 1
        raise InputError(f"its column {gap + 1}, among the coordinates, is empty or holds no numbers. {ASK}.")
    return places


def _numbers(block: list[str], layout: Layout, lines_before: int) -> NDArray[np.float64]:
    separator = layout.dialect.separator
    try:
        lines = block if separator == "," else [line.replace(",", ".") for line in block]
        return np.loadtxt(lines, delimiter=separator, usecols=layout.columns, quotechar='"', ndmin=2)
    except ValueError:
        rows = (_row(line, layout, index) for index, line in enumerate(block, lines_before + 1))
        return np.reshape([row for row in rows if row], (-1, len(layout.columns)))


def _row(line: str, layout: Layout, line_number: int) -> list[float]:
    """A line that isn't plain numbers: empty for a note or a further scan's count, with NaN for missing values."""
    cells = layout.dialect.cells(line)
    chosen = [cells[column] if column < len(cells) else "?" for column in layout.columns]
    values = [number(cell) for cell in chosen]
    if line.lstrip().startswith(("#", "//")) or line.strip().isdecimal() or values[:3] == [None] * 3:
        return []
    if any(value is None and cell.lower() not in _MISSING for value, cell in zip(values[:3], chosen, strict=False)):
        raise InputError(f"line {line_number} ({line.strip()[:60]!r}) doesn't hold plain numbers for x, y and z.")
    return [np.nan if value is None else value for value in values]
