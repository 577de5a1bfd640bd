"""Tables for the terminal, Markdown, CSV and LaTeX. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

_FORMULA = r"(?=\s*[=+\-@]|[\t\r])"
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*-`'"}  # After a line break they are options, and in pairs ligatures.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"{\ttfamily\char34}", "°": r"\textdegree{}"}
)


class Rate(str):
    """A cell that keeps its numbers, for a page to draw and for a CSV file to list."""

    share: float
    interval: Sequence[float] | None = None
    objects: int | None = None
    is_at_least: bool = False


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    section: str = ""
    """Of a run's page: "attacks", "classes" or "details". The terminal leaves out the last two."""

    def as_text(self) -> str:
        return "\n".join([printable(self.title), *self.lines()])

    def lines(self) -> list[str]:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]

    def as_markdown(self, level: int = 2) -> str:
        header, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in (self.header, *self.rows))
        parts = (
            f"{'#' * level} {_markdown(self.title)}",
            _markdown(self.note),
            "\n".join([header, "|---" * len(self.header) + "|", *rows]),
        )
        return "\n\n".join(filter(None, parts)) + "\n"

    def as_csv(self) -> str:
        """A column of rates becomes several, of plain numbers."""
        columns = []
        for place, name in enumerate(self.header):
            columns += _columns(name, [row[place] for row in self.rows])
        return _csv(zip(*columns, strict=True))

    def as_latex(self) -> str:
        """It shrinks to the width of the text if it must."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(f'{self.title}. {self.note}'.strip())}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def without_constant(self, columns: Iterable[str]) -> "Table":
        """Of the named columns, those that are the same in every row move into the title."""
        cells = {name: {row[self.header.index(name)] for row in self.rows} for name in columns if name in self.header}
        constant = {name: found.pop() for name, found in cells.items() if len(found) == 1}
        keep = [index for index, name in enumerate(self.header) if name not in constant]
        title = "; ".join(
            [self.title, *(f"{name}: {value}" for name, value in constant.items() if value not in ("", "none"))]
        )
        rows = [[row[index] for index in keep] for row in self.rows]
        return self._replace(title=title, header=[self.header[index] for index in keep], rows=rows)


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(letter if letter.isprintable() else "?" for letter in text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~]|\b_|_\b)", r"\\\1", printable(text))


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"


def share(value: float | None) -> str:
    if value is None:
        return ""
    cell = Rate(f"{value:.0%}")
    cell.share = value
    return cell


def with_interval(rate: Mapping[str, Any], is_at_least: bool = False) -> str:
    if rate["rate"] is None:
        return "no objects"
    low, high = rate["interval"]
    least = "at least " if is_at_least else ""
    cell = Rate(f"{least}{rate['rate']:.1%} ({100 * low:.0f} to {100 * high:.0f}) of {rate['objects']}")
    cell.share = rate["rate"]
    cell.interval = low, high
    cell.objects = rate["objects"]
    cell.is_at_least = is_at_least
    return cell


def _columns(name: str, cells: list[str]) -> list[list[Any]]:
    """Each starts with its name. Of a column of rates, the parts that no cell has are left out."""
    if not any(isinstance(cell, Rate) for cell in cells):
        return [[name, *cells]]
    lines = [
        (*map(percent, (cell.share, *(cell.interval or (None, None)))), cell.objects, cell.is_at_least and "at least")
        if isinstance(cell, Rate)
        else ("", "", "", "", cell)
        for cell in cells
    ]
    columns = zip(("%", "% low", "% high", "objects", "remark"), zip(*lines, strict=True), strict=True)
    return [[f"{name} {part}", *(value or "" for value in values)] for part, values in columns if any(values)]


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    header = list(dict.fromkeys(key for row in rows for key in row))
    return _csv([header, *([row.get(key) for key in header] for row in rows)])


def _csv(lines: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [re.sub(f"^{_FORMULA}", "'", cell) if isinstance(cell, str) else cell for cell in line] for line in lines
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
