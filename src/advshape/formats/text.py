"""Points as text, one a line: XYZ, PTS, CSV and their kin."""

from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import Content, check_size, check_whole, unit_columns
from advshape.formats.text_layout import Layout, detect, number

_SAMPLE_LINES, _BLOCK_LINES = 200, 50_000
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-nan(ind)"}


def read(path: Path) -> Content:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        sample = list(islice(file, _SAMPLE_LINES))
        layout = detect(sample)
        lines, blocks, done = chain(sample[layout.first_row :], file), [], layout.first_row
        while block := list(islice(lines, _BLOCK_LINES)):
            blocks.append(_numbers(block, layout, done))
            check_size(done := done + len(block))
    table = np.concatenate([np.empty((0, len(layout.columns))), *blocks])
    if path.suffix.lower() == ".pts" and sample[0].strip().isdecimal():
        check_whole(len(table), int(sample[0]), "points")
    return Content(table[:, :3], normals=table[:, 3:] if layout.named_normals else unit_columns(table[:, 3:]))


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
