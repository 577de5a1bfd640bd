"""Tables for the terminal, Markdown and CSV. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

_FORMULA = r"(?=\s*[=+\-@]|[\t\r])"


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def as_text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([printable(self.title), *body])

    def as_markdown(self, level: int = 2) -> str:
        header, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in (self.header, *self.rows))
        parts = (
            f"{'#' * level} {_markdown(self.title)}",
            _markdown(self.note),
            "\n".join([header, "|---" * len(self.header) + "|", *rows]),
        )
        return "\n\n".join(filter(None, parts)) + "\n"

    def without_constant(self, columns: Iterable[str]) -> "Table":
        """Of the named columns, those that are the same in every row move into the title."""
        cells = {name: {row[self.header.index(name)] for row in self.rows} for name in columns}
        constant = {name: found.pop() for name, found in cells.items() if len(found) == 1}
        keep = [index for index, name in enumerate(self.header) if name not in constant]
        title = "; ".join(
            [self.title, *(f"{name} {value}" for name, value in constant.items() if value not in ("", "none"))]
        )
        return Table(title, [self.header[i] for i in keep], [[row[i] for i in keep] for row in self.rows], self.note)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~]|\b_|_\b)", r"\\\1", printable(text))


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"


def with_interval(rate: Mapping[str, Any]) -> str:
    if rate["rate"] is None:
        return "no objects"
    low, high = rate["interval"]
    return f"{rate['rate']:.1%} ({100 * low:.0f} to {100 * high:.0f}) of {rate['objects']}"


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    for row in ({key: key for key in writer.fieldnames}, *rows):
        writer.writerow(
            {key: re.sub(f"^{_FORMULA}", "'", cell) if isinstance(cell, str) else cell for key, cell in row.items()}
        )
    return text.getvalue()


def from_csv(text: str, text_columns: tuple[str, ...]) -> list[dict[str, Any]]:
    """What `as_csv` was given."""

    def value(column: str, cell: str) -> Any:
        if cell and not column.endswith(text_columns):
            with suppress(ValueError):
                return json.loads(cell.lower())
        return re.sub(rf"^'{_FORMULA}", "", cell) or None

    return [{key: value(key, cell) for key, cell in row.items()} for row in csv.DictReader(io.StringIO(text))]
