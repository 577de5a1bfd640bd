"""Works out, from its first lines, how a text file of points is laid out."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from advshape.errors import InputError

_NAMES = {
    "x": ("x", "easting", "east", "points0"),
    "y": ("y", "northing", "north", "points1"),
    "z": ("z", "elevation", "height", "points2"),
    "nx": ("nx", "normalx", "xnormal", "normalsx", "normals0"),
    "ny": ("ny", "normaly", "ynormal", "normalsy", "normals1"),
    "nz": ("nz", "normalz", "znormal", "normalsz", "normals2"),
}
_UNIT = r"(?<=[\W_])(?:mm|cm|m|in|inch|ft|meters|metres)\b"
_DECORATION = re.compile(rf"\(.*?\)|\[.*?\]|{_UNIT}|position|coord\w*|point(?!s)|pos|vertex|[\W_]")


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    """None for any white space."""

    def cells(self, line: str) -> list[str]:
        if self.separator is None:
            return [cell.strip('"') for cell in line.split()]
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])]

    def numeric_columns(self, line: str) -> tuple[int, ...]:
        return tuple(index for index, cell in enumerate(self.cells(line)) if number(cell) is not None)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    first_row: int
    columns: tuple[int, ...]
    """x, y and z, then any columns that may hold normals."""
    named_normals: bool


def number(cell: str) -> float | None:
    """A comma that is left inside a cell is a decimal mark."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def detect(lines: list[str]) -> Layout:
    def usual(dialect: Dialect) -> tuple[int, ...]:
        patterns = Counter(filter(None, map(dialect.numeric_columns, lines)))
        return max(patterns, key=lambda pattern: (patterns[pattern], len(pattern)), default=())

    # Commas come last and must do better, since they are also decimal marks.
    dialects = [Dialect(separator) for separator in (";", "\t", "|", None, ",")]
    dialect = next((d for d in dialects[:3] if len(usual(d)) >= 3), max(dialects, key=lambda d: len(usual(d))))
    numeric = usual(dialect)
    if len(numeric) < 3:
        found = f"only {len(numeric)} column(s) of numbers" if numeric else "no rows of plain numbers in UTF-8 text"
        raise InputError(f"it has {found}; points need three columns: x, y and z.")
    matching = [index for index, line in enumerate(lines) if dialect.numeric_columns(line) == numeric]
    rows = [dialect.cells(lines[index]) for index in matching]
    if dialect.separator == "," and _has_split_decimals(rows, numeric):
        raise InputError(
            f"line {matching[0] + 1} seems to use commas both between and within numbers. Save it with semicolons."
        )
    first = matching[0]
    for index in reversed(range(first)):
        if named := _named_columns(lines[index], dialect, rows[0]):
            return Layout(dialect, index + 1, named, len(named) == 6)
    if rows[0] == [str(column) for column in range(len(rows[0]))]:
        first, rows = first + 1, rows[1:] or rows  # The header that pandas gives an array.
    columns = _unnamed_columns(rows, numeric)
    if dialect.separator and first and len(columns) > 3:
        names = dialect.cells(lines[first - 1])
        if len(names) == len(rows[0]) and all(re.match(r"[^\W\d]\D*$", names[column]) for column in columns):
            raise InputError(f"it is unclear which of {', '.join(names)} are the coordinates. Name them x, y and z.")
    return Layout(dialect, first, columns, False)


def _has_split_decimals(rows: list[list[str]], numeric: tuple[int, ...]) -> bool:
    cells = [row[column] for row in rows for column in numeric]
    whole = all(re.fullmatch(r"-?\d+", cell) for cell in cells)
    return (
        whole
        and len(numeric) >= 6
        and any(re.fullmatch(r"0\d+", row[column]) for row in rows for column in numeric[1:])
    )


def _named_columns(line: str, dialect: Dialect, row: list[str]) -> tuple[int, ...]:
    line = re.sub(r"^\s*(#|//|%)\s*", "", line.lower())
    if dialect.separator is None or dialect.separator not in line:
        line, dialect = re.sub(r"\(.*?\)|\[.*?\]|[,;]", " ", line), Dialect(None)
    names = [_DECORATION.sub("", cell) for cell in dialect.cells(line)]
    # R and pandas leave the index column out of the header.
    shift = int(len(list(filter(None, row))) == len(names) + 1 and row[0].isdecimal() and row[0] in ("0", "1"))
    found = [next((names.index(name) + shift for name in known if name in names), None) for known in _NAMES.values()]
    if None not in found[:2] and found[2] is None and len(names) == len(row):
        raise InputError("its header names the columns x and y, but no z.")
    columns = tuple(column for column in (found if None not in found else found[:3]) if column is not None)
    return columns if len(columns) >= 3 and max(columns) < len(row) else ()


def _unnamed_columns(rows: list[list[str]], numeric: tuple[int, ...]) -> tuple[int, ...]:
    first = [row[numeric[0]] for row in rows]
    is_index = all(cell.isdecimal() for cell in first) and all(int(a) < int(b) for a, b in pairwise(first))
    if not is_index or len(rows) < 3:
        return numeric
    if len(numeric) == 3:
        raise InputError("its first column is a row number, which leaves only two of the three columns x, y and z.")
    return numeric[1:]
