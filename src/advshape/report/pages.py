"""The page of a run, and the cards of the paper's galleries."""

from collections.abc import Callable, Iterable, Sequence

from advshape.catalogue import ATTACKS, DEFENSES, NONE
from advshape.metrics.rows import Row
from advshape.report.answers import answers
from advshape.report.charts import run_charts
from advshape.report.exports import exports
from advshape.report.objects import object_lists
from advshape.report.packing import Pack
from advshape.report.page import Card, page
from advshape.report.tables import Table
from advshape.report.views import CAPTIONS, Arrays, views_of
from advshape.report.wording import (
    CONDITION_MEANINGS,
    Record,
    attack_name,
    counted,
    listed,
)

_ROOM = 8_800_000
"""Bytes for a run's objects, tables and charts, which keeps its page under 10 MB."""
_BRIEF_STEP = 16
"""0.002 radii, far below what a simplified object shows."""


def run_page(summary: Record, tables: Sequence[Table], rows: Sequence[Row], arrays_of: Callable[[Row], Arrays]) -> str:
    charts, pack = run_charts(summary), Pack(_BRIEF_STEP)
    # Each stands in the page once to be read and once to be saved, and markup triples a table.
    taken = 5 * sum(len(text) for files in exports([*tables, *charts]) for text in files.values())
    names = {
        part.partition(":")[0]
        for entry in summary["results"]
        for part in (entry["method"], *entry["defense"].split("+"))
    }
    return page(
        "run.html",
        title=summary["dataset"],
        about=f"{listed(summary['clean_accuracy'])} on {counted(summary['objects'], 'object')}, "
        f"under the {summary['protocol']} protocol.",
        answers=answers(summary),
        tables=tables,
        charts=charts,
        has_corruptions="corruptions" in summary,
        methods={name: entry.summary for name, entry in (ATTACKS | DEFENSES).items() if name in names},
        objects=object_lists(summary, rows, arrays_of, pack, _ROOM - taken),
        pack=pack,
    )


def row_card(row: Row, arrays: Arrays, views: Iterable[str], condition: str | None = None) -> Card:
    verdict, found = row.verdict(row.setting.known, condition), views_of(arrays)
    text = f"{row.label}, usually read as {verdict.answer}. " if verdict.answer else f"{row.label}. "
    text += attack_name(row.setting._asdict() | {"target": row.target or NONE})
    text += f": {verdict.outcome.replace('_', ' ')}"
    if verdict.success is not None:
        text += f", with {verdict.success:.0%} success on {CONDITION_MEANINGS[condition or row.own_condition]}"
    return Card(row.object, f"{text}.", {CAPTIONS[view]: found[view] for view in views if view in found})
