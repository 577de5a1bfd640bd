"""Offline HTML pages for one attack and for a run."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from html import escape
from typing import Any, NamedTuple

from advshape.metrics.rows import Row, grouped
from advshape.report.charts import Chart, chart
from advshape.report.headline import headline
from advshape.report.run_tables import setting_name
from advshape.report.tables import Table, percent
from advshape.report.views import EXTENT, FULL_COLOUR, Arrays
from advshape.report.wording import CONDITION_MEANINGS, run_verdicts

_CAPTIONS = {"clean": "clean", "points": "adversarial points", "solid": "adversarial solid", "scan": "simulated scan"}
_GALLERY_BYTES, _MOST_CARDS, _TOP = 17_000_000, 400, 3
Record = Mapping[str, Any]


class Card(NamedTuple):
    title: str
    caption: str
    views: dict[str, dict[str, str]]
    """Each one's arrays, in base 64."""
    probabilities: list[tuple[str, float, float]]
    """A class, before and after."""


class Bar(NamedTuple):
    name: str
    rate: float
    text: str


def card(title: str, caption: str, arrays: Arrays, probabilities: Record, views: Iterable[str] = _CAPTIONS) -> Card:
    encoded = {
        _CAPTIONS[view]: {key.partition(".")[2]: base64.b64encode(arrays[key].tobytes()).decode() for key in keys}
        for view in views
        if (keys := [key for key in arrays if key.startswith(f"{view}.")])
    }
    before, after = probabilities.get("clean", {}), probabilities.get("adversarial", {})
    names = dict.fromkeys([*list(before)[:_TOP], *list(after)[:_TOP]])
    changes = [(name, before.get(name, 0), after.get(name, 0)) for name in names]
    return Card(title, caption, encoded, [change for change in changes if max(change[1:]) >= 0.005])


def row_card(row: Row, arrays: Arrays, views: Iterable[str], condition: str | None = None) -> Card:
    verdict = row.verdict(row.setting.known, condition)
    rate = (
        ""
        if verdict.success is None
        else f", {verdict.success:.0%} on {CONDITION_MEANINGS[condition or row.own_condition]}"
    )
    setting = setting_name(row.setting._asdict() | {"target": row.target or row.setting.target})
    caption = f"{setting}: {verdict.outcome.replace('_', ' ')}{rate}"
    return card(
        f"{row.object}, taken for {verdict.answer}" if verdict.answer else row.object,
        caption,
        arrays,
        {} if condition else row.probabilities,
        views,
    )


def result_page(name: str, record: Record, views: Arrays) -> str:
    checks = [(key, CONDITION_MEANINGS[key], "", verdict) for key, verdict in record["verdicts"].items()]
    for defense, verdicts in record["defended"].items():
        knew = "yes" if defense in record["known_defenses"] else "no"
        checks += [(defense, CONDITION_MEANINGS[key], knew, verdict) for key, verdict in verdicts.items()]
    rows = [[key, meaning, knew, *verdict_cells(verdict)] for key, meaning, knew, verdict in checks]
    header = [
        "condition or defence",
        "the model is shown",
        "attack knew it",
        "outcome",
        "success %",
        "clean right %",
        "answer",
        "draws",
    ]
    facts = {
        "model": record["model"]["name"],
        "method": record["method"],
        "steps": record["steps"],
        "seed": record["seed"],
    }
    facts |= {
        "printable": {True: "yes", False: "no", None: "not checked"}[record["printable"]],
        "distance unit": record["distance_unit"],
    }
    facts |= {key.replace("_", " "): f"{value:.3g}" for key, value in record["distortion"].items()}
    return page(
        title=f"{name}: {record['label']} → {record['target'] or 'any other class'}",
        verdicts=[
            *(sentence[0].upper() + sentence[1:] for sentence in headline(record)),
            *filter(None, [record["problem"]]),
        ],
        lead=card("", "", views, record["probabilities"]),
        bars={
            "Success by condition": [
                Bar(key, v["success"], f"{v['success']:.0%}") for key, *_, v in checks if v["success"] is not None
            ]
        },
        tables=[
            Table(f"Verdicts, {record['settings']['protocol']} protocol", header, rows).without_constant(
                [] if record["defended"] else ["attack knew it"]
            ),
            Table("The attack and its distortion", ["", ""], [[key, str(value)] for key, value in facts.items()]),
        ],
    )


def verdict_cells(verdict: Record) -> list[str]:
    shares = percent(verdict["success"]), percent(verdict["clean_accuracy"])
    return [verdict["outcome"].replace("_", " "), *shares, verdict["answer"] or "", str(verdict["draws"])]


def run_page(summary: Record, tables: Sequence[Table], rows: Sequence[Row], arrays_of: Callable[[Row], Arrays]) -> str:
    shown, cards, size = [group[0] for group in grouped(rows, lambda row: row.key).values() if group[0].points], [], 0
    for row in shown[:: len(shown) // _MOST_CARDS + 1]:
        cards.append(row_card(row, arrays_of(row), ("clean", "points", "solid")))
        if (
            size := size + sum(len(text) for view in cards[-1].views.values() for text in view.values())
        ) > _GALLERY_BYTES:
            break
    failures = [[failure[key] for key in ("object", "attack", "error")] for failure in summary["failures"]]
    return page(
        title=f"{summary['dataset']}, {summary['protocol']} protocol",
        verdicts=list(run_verdicts(summary)),
        bars={
            f"Success of {name}": _bars(entries) for name, entries in grouped(summary["results"], setting_name).items()
        },
        charts=_charts(summary, rows),
        tables=[
            *tables,
            *([Table("Not evaluated", ["object", "attack", "cause"], failures[:500])] if failures else []),
        ],
        galleries={f"Objects ({len(cards)} of {len(shown)})": cards} if cards else {},
    )


def page(full_colour: float = FULL_COLOUR, **content: Any) -> str:
    return _template().render(extent=EXTENT, full_colour=full_colour, **content)


def framed(page: str) -> str:
    """For a notebook, whose styles and scripts must not meet the page's."""
    return f'<iframe srcdoc="{escape(page)}" sandbox="allow-scripts" style="width:100%;height:40em;border:0"></iframe>'


@cache
def _template() -> Any:
    from jinja2 import Environment, PackageLoader

    return Environment(loader=PackageLoader("advshape.report"), autoescape=True, trim_blocks=True).get_template(
        "page.html"
    )


def _bars(entries: Sequence[Record]) -> list[Bar]:
    return [
        Bar(
            e["condition"] + ("" if e["knew_defense"] is None else f", {e['defense']}"),
            rate,
            f"{rate:.0%} of {e['success']['objects']}",
        )
        for e in entries
        if (rate := e["success"]["rate"]) is not None
    ]


def _charts(summary: Record, rows: Sequence[Row]) -> list[Chart]:
    charts, by_attack = [], grouped(rows, lambda row: setting_name(row.setting._asdict()))
    for name, condition in (("mean_surface_distance", "uniform"), ("mean_distance_to_clean_points", None)):
        series = {
            attack: [
                (row.distortion[name], s)
                for row in group
                if name in row.distortion and (s := row.verdict(condition=condition).success) is not None
            ]
            for attack, group in by_attack.items()
        }
        if any(series.values()):
            shown = CONDITION_MEANINGS[condition] if condition else "the attack's own condition"
            charts.append(chart("Success against distortion", name.replace("_", " "), f"success on {shown}", series))
    if curves := summary["curves"]:
        series = {
            setting_name(c): list(zip(c["mean_surface_distance"], c["robust_accuracy"], strict=True)) for c in curves
        }
        charts.append(
            chart("Robust accuracy", "mean surface distance allowed", "robust accuracy", series, as_steps=True)
        )
    return charts
