"""Offline HTML pages for one attack and for a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple
from urllib.parse import quote

from advshape.catalogue import ATTACKS, DEFENSES, NONE
from advshape.metrics.rows import Row
from advshape.report.answers import answers
from advshape.report.charts import Chart, run_charts
from advshape.report.colours import STOPS
from advshape.report.exports import exports
from advshape.report.glossary import TERMS
from advshape.report.headline import change_sentences, headline, millimetres, print_sentence, verdict_table
from advshape.report.objects import object_lists
from advshape.report.packing import Pack
from advshape.report.tables import Table, share
from advshape.report.templating import filled
from advshape.report.views import CAPTIONS, FULL_COLOUR, Arrays, views_of
from advshape.report.wording import (
    CONDITION_MEANINGS,
    Record,
    attack_name,
    capital,
    caption,
    counted,
    listed,
    threat,
    unit_name,
)

_ROOM = 8_800_000
"""Bytes for a run's objects, tables and charts, which keeps its page under 10 MB."""
_BRIEF_STEP = 16
"""0.002 radii, far below what a simplified object shows."""
_TOP_CLASSES = 3
_TYPES = {"csv": ("CSV", "text/csv"), "tex": ("LaTeX", "application/x-tex"), "svg": ("SVG", "image/svg+xml")}


class Card(NamedTuple):
    title: str
    caption: str
    views: Mapping[str, Arrays]
    """By their captions."""


class Printable(NamedTuple):
    """An STL file beside the page."""

    name: str
    size_mm: Sequence[float]
    bytes: int


def result_page(
    name: str, record: Record, arrays: Arrays, full_colour_mm: float | None, files: Sequence[Printable]
) -> str:
    found = record["distortion"]
    figures = {}
    if "mean_surface_distance_mm" in found:
        figures["mean distance"] = millimetres(found["mean_surface_distance_mm"])
        figures["largest shift"] = millimetres(found["max_surface_distance_mm"])
    if "added_roughness" in found:
        figures["added roughness"] = f"{found['added_roughness']:.1f}°"
    findings = [each._replace(lead=capital(each.lead)) for each in headline(record)]
    aim = f"aiming for {record['target']}" if record["target"] else "aiming for any wrong class"
    return page(
        "result.html",
        title=name,
        about=f"Model: {record['model']['name']}. Attack: {record['method']}, {aim}.",
        findings=findings,
        problem=record["problem"],
        card=Card("", "", {caption(record, view): parts for view, parts in views_of(arrays).items()}),
        scale_end=millimetres(full_colour_mm) if full_colour_mm else f"{FULL_COLOUR} radii",
        figures=figures,
        change=" ".join(change_sentences(record)),
        files=files,
        printing=print_sentence(record),
        tables=[verdict_table(record), _probabilities(record), _settings(record)],
    )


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


def page(
    template: str,
    tables: Sequence[Table],
    charts: Sequence[Chart] = (),
    pack: Pack | None = None,
    scale_end: str = f"{FULL_COLOUR} radii",
    **content: Any,
) -> str:
    """The template gets each table and chart with the links that save it."""
    links = [[_link(name, text) for name, text in files.items()] for files in exports([*tables, *charts])]
    return filled(
        template,
        tables=list(zip(tables, links[: len(tables)], strict=True)),
        charts=list(zip(charts, links[len(tables) :], strict=True)),
        pack=pack or Pack(),
        scale_end=scale_end,
        stops=list(STOPS.items()),
        terms=TERMS,
        **content,
    )


def framed(page: str) -> str:
    """For a notebook, whose styles and scripts must not meet the page's."""
    style = "width:100%;height:40em;border:0"
    return f'<iframe srcdoc="{escape(page)}" sandbox="allow-scripts allow-downloads" style="{style}"></iframe>'


def _link(name: str, text: str) -> tuple[str, str, str]:
    """Its label, its file's name and its address."""
    label, kind = _TYPES[name.rpartition(".")[2]]
    return label, name, f"data:{kind};charset=utf-8,{quote(text, ' ,=/:;()', errors='backslashreplace')}"


def _probabilities(record: Record) -> Table:
    before, after = (record["probabilities"][which] for which in ("clean", "adversarial"))
    names = dict.fromkeys([*list(before)[:_TOP_CLASSES], *list(after)[:_TOP_CLASSES]])
    pairs = {name: (before.get(name, 0), after.get(name, 0)) for name in names}
    rows = [[name, *map(share, pair)] for name, pair in pairs.items() if max(pair) >= 0.005]
    note = f"Its probability for each class, with no defence, on {CONDITION_MEANINGS[record['own_condition']]}."
    return Table("What the model sees", ["class", "clean object", "adversarial object"], rows, note)


def _settings(record: Record) -> Table:
    unit = unit_name(record["distance_unit"])
    facts = {
        "model": record["model"]["name"],
        "attacked": listed(each["name"] for each in record["attacked"]),
        "method": record["method"],
        "threat": threat({"constraint": record["constraint"], "budget": record["settings"]["budget"]}, unit),
        **{key: record[key] for key in ("steps", "queries", "seed", "seconds") if key in record},
        "distances in": unit,
        **{key.replace("_", " "): f"{value:.3g}" for key, value in record["distortion"].items()},
    }
    rows = [[key, str(value)] for key, value in facts.items()]
    return Table("Settings and measures", ["name", "value"], rows, section="details")
