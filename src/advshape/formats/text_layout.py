"""Works out, from its first lines, how a text file of points is laid out."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from advshape.errors import InputError
from advshape.formats.columns import MAX_CHANNELS, Choice, chosen
from advshape.formats.text_header import check_silent, named_columns

_COMMENT_MARK = re.compile(r"^\s*(#|//|%)\s*")
_UNIT = re.compile(r"\([^\d()]*\)|\[[^\d\[\]]*\]")


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    """None for any white space."""

    def cells(self, line: str) -> list[str]:
        if self.separator is None:
            return [cell.strip('"') for cell in line.split()]
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])]

    def separates(self, line: str) -> bool:
        return self.separator is not None and self.separator in line

    def numeric_columns(self, line: str) -> tuple[int, ...]:
        return tuple(index for index, cell in enumerate(self.cells(line)) if number(cell) is not None)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    first_row: int
    columns: list[int]
    is_settled: bool
    """Whether `columns` are x, y, z and perhaps the normals; if not, they are those that hold numbers."""


def number(cell: str) -> float | None:
    """A comma that is left inside a cell is a decimal mark."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def detect(lines: list[str], choice: Choice | None) -> Layout:
    dialect, numeric = _dialect(lines)
    if not numeric:
        raise InputError("it has no rows of plain numbers in UTF-8 text; points need three columns: x, y and z.")
    first = _first_row(lines, dialect, numeric)
    rows = [dialect.cells(line) for line in lines[first:] if set(numeric[:3]) <= set(dialect.numeric_columns(line))]
    if not choice and dialect.separator == "," and _has_split_decimals(rows, numeric):
        raise InputError(
            f"line {first + 1} seems to use commas both between and within numbers. Save it with semicolons."
        )
    headers = {index: _names(lines[index], dialect, rows[0]) for index in reversed(range(first))}
    if rows[0] == [str(column) for column in range(len(rows[0]))]:
        first += 1  # The header that pandas gives an array.
    if choice:
        return _chosen_layout(choice, dialect, headers, first, max(map(len, rows)))
    widths = {len(row) for row in rows}
    for index, names in headers.items():
        columns = named_columns(names)
        # In a sentence such as "points in x y z", a word's place is not its column's.
        may_be_sentence = not dialect.separates(lines[index]) and len(widths) == 1 and len(names) not in widths
        if columns and max(columns) < max(widths) and (min(columns) == 0 or not may_be_sentence):
            return Layout(dialect, index + 1, columns, True)
    if len(numeric) < 3:
        _refuse_too_few(rows, numeric)
    if dialect.separator:
        unknown = [names for index, names in headers.items() if dialect.separates(lines[index])]
    else:
        unknown = [names for names in headers.values() if names][:1]
    for names in unknown:
        if _is_header(names, rows[0], numeric):
            check_silent(names, numeric)
    in_every_row = [column for column in numeric if column < min(widths)]
    return Layout(dialect, first, in_every_row[:MAX_CHANNELS], False)


def _dialect(lines: list[str]) -> tuple[Dialect, tuple[int, ...]]:
    """And the columns that usually hold numbers."""

    def usual(dialect: Dialect) -> tuple[int, ...]:
        patterns = Counter(filter(None, map(dialect.numeric_columns, lines)))
        return max(patterns, key=lambda pattern: (patterns[pattern], len(pattern)), default=())

    # Commas come last and must do better, since they are also decimal marks.
    numeric = {Dialect(separator): usual(Dialect(separator)) for separator in (";", "\t", "|", None, ",")}
    best = max(numeric, key=lambda dialect: len(numeric[dialect]))
    dialect = next((dialect for dialect in list(numeric)[:3] if len(numeric[dialect]) >= 3), best)
    return dialect, numeric[dialect]


def _first_row(lines: list[str], dialect: Dialect, numeric: tuple[int, ...]) -> int:
    """The first usual row, or the first of the rows of another length or with one bad cell that lead up to it."""
    patterns = [dialect.numeric_columns(line) for line in lines]
    first = patterns.index(numeric)
    is_ragged = len({len(pattern) for pattern in patterns[first:] if len(pattern) >= 3}) > 1
    width = len(dialect.cells(lines[first]))

    def is_row(index: int) -> bool:
        cells = dialect.cells(lines[index])
        if patterns[index][:3] == numeric[:3]:
            return is_ragged or len(cells) == width
        has_fractions = any(not cells[column].isdecimal() for column in patterns[index])
        return len(cells) == width and has_fractions and len(set(numeric) - set(patterns[index])) == 1

    while first and is_row(first - 1):
        first -= 1
    return first


def _names(line: str, dialect: Dialect, row: list[str]) -> list[str]:
    line = _COMMENT_MARK.sub("", line)
    if not dialect.separates(line):
        names = Dialect(None).cells(re.sub("[,;]", " ", _UNIT.sub(" ", line)))
    else:
        names = dialect.cells(line)
    # R and pandas leave the index column out of the header.
    if len(list(filter(None, row))) == len(names) + 1 and row[0] in ("0", "1"):
        return ["", *names]
    return names


def _is_header(names: list[str], row: list[str], numeric: tuple[int, ...]) -> bool:
    """A spreadsheet gives a title as many cells as a header, but leaves them empty. An index may have no name."""
    if any(row[len(names) :]) or any(names[len(row) :]) or len(names) <= numeric[-1]:
        return False
    words = [name for name in names[numeric[1] :] if name]
    return bool(names[numeric[1]] and names[numeric[2]]) and all(number(word) is None for word in words)


def _chosen_layout(choice: Choice, dialect: Dialect, headers: dict[int, list[str]], first: int, width: int) -> Layout:
    wanted = {column.casefold() for column in choice if isinstance(column, str)}
    if not wanted:
        return Layout(dialect, first, chosen(choice, (), width), True)
    titled = [names for names in headers.values() if any(names)]
    names = max(titled, key=lambda names: len(wanted & {name.casefold() for name in names}), default=[])
    # Units in brackets aren't part of the names that spaces separate.
    plain = tuple(c if isinstance(c, int) or dialect.separator else _UNIT.sub("", c).strip() for c in choice)
    return Layout(dialect, first, chosen(plain, names, width), True)


def _refuse_too_few(rows: list[list[str]], numeric: tuple[int, ...]) -> None:
    empty = [column for column in range(min(map(len, rows))) if not any(row[column] for row in rows)]
    note = f", and its column {empty[0] + 1} is empty" if empty else ""
    raise InputError(f"it has only {len(numeric)} column(s) of numbers{note}; points need three columns: x, y and z.")


def _has_split_decimals(rows: list[list[str]], numeric: tuple[int, ...]) -> bool:
    cells = [row[column] for row in rows for column in numeric if column < len(row)]
    whole = all(re.fullmatch(r"-?\d+", cell) for cell in cells)
    return (
        whole and len(numeric) >= 6 and any(re.fullmatch(r"0\d+", cell) for row in rows for cell in row[numeric[1] :])
    )
