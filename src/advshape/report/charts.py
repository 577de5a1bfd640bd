"""A run's charts. Each is an SVG file of its own, which a page also shows."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from advshape.catalogue import NONE
from advshape.metrics.rows import grouped
from advshape.report.rankings import against, main_cases, matching
from advshape.report.templating import filled
from advshape.report.wording import Record, behind, capital, listed, size_name, size_unit, unit_of

_WIDTH, _HEIGHT = 390, 230
"""Of the plotted area."""
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b58900", "#56b4e9"
"""After Okabe and Ito, for any colour vision. The dashes tell lines apart in grey."""
_DASHES = "none", "8 3", "2 3", "10 3 2 3"
_MOST_LINES = 4
_OUTCOMES = {"held": "#0072b2", "broken": "#e8833a", "clean_wrong": "#98a2b3", "not_evaluated": "#d8c7f0"}


class Chart(NamedTuple):
    title: str
    note: str
    svg: str
    section: str


def run_charts(summary: Record) -> list[Chart]:
    return [] if "quick" in summary else [*_by_change(summary), *_by_class(summary)]


def _by_change(summary: Record) -> Iterator[Chart]:
    """Too many lines for one chart become one of the plain models, and one of each model's defences."""
    kinds = grouped(summary["by_change"], lambda curve: (curve["constraint"], unit_of(summary, curve["model"])))
    for (constraint, unit), curves in kinds.items():
        parts = {"": curves}
        by_model = grouped(curves, lambda curve: curve["model"])
        if len(curves) > _MOST_LINES and 1 < len(by_model) < len(curves):
            parts = {"": [curve for curve in curves if curve["defense"] == NONE], **by_model}
        ticks = _ticks(max(curve["largest_tried"] for curve in curves) or 1)
        axis = capital(size_name(constraint)) + ("" if size_unit(constraint, unit) == "points" else f", in {unit}")
        for model, shown in parts.items():
            title = f"Robust accuracy{model and f' of {model}'} against the {size_name(constraint)}"
            cases = [_cases_of(summary, curve) for curve in shown]
            lines = [
                {"name": _name(each), "colour": colour, "dashes": dashes, **_outline(curve, ticks[-1])}
                for curve, each, colour, dashes in zip(shown, cases, cycle(_COLOURS), cycle(_DASHES))
            ]
            places = [(round(_WIDTH * tick / ticks[-1], 1), f"{tick:g}") for tick in ticks]
            svg = filled("curves.svg", title=title, axis=axis, ticks=places, lines=lines, width=_WIDTH, height=_HEIGHT)
            note = _note([case for each in cases for case in each], any("dots" in line for line in lines))
            yield Chart(title, note, svg, "change")


def _cases_of(summary: Record, curve: Record) -> list[Record]:
    """One for each budget."""
    keys = "model", "constraint", "defense"
    return [case for case in summary["worst_case"] if all(case[key] == curve[key] for key in keys)]


def _name(cases: Sequence[Record]) -> str:
    is_unaware = all(case["knew_defense"] is False for case in cases)
    return behind(cases[0]["model"], cases[0]["defense"]) + (" (unknown to the attack)" if is_unaware else "")


def _note(cases: Sequence[Record], has_dots: bool) -> str:
    methods = listed(dict.fromkeys(method for case in cases for method in case["methods"]))
    note = f"Against {methods}. {'Bars' if has_dots else 'Bands'} are 95% intervals."
    if has_dots:
        note += " Only the sizes at the dots were tried; standard finds the whole curve."
    elif not all(case["is_standard"] for case in cases):
        note += " Without standard, the true curve may fall much sooner."
    if any(case["not_evaluated"] for case in cases):
        note += " Objects that were not evaluated count as lost from the start."
    return note


def _outline(curve: Record, right: float) -> dict[str, Any]:
    """A curve ends where its own attacks did, unless nothing is left to lose."""
    if curve["is_at_budgets_only"]:
        heights = _HEIGHT * (1 - np.c_[curve["robust_accuracy"], curve["interval"]])
        return {"dots": np.c_[np.array(curve["change"]) * _WIDTH / right, heights].round(1).tolist()}
    end = curve["largest_tried"] if curve["robust_accuracy"][-1] else right
    edges = np.array([*curve["change"], max(end, curve["change"][-1])]) * _WIDTH / right
    low, high = (_steps(edges, side) for side in zip(*curve["interval"], strict=True))
    return {"line": " ".join(_steps(edges, curve["robust_accuracy"])), "band": " ".join([*high, *reversed(low)])}


def _steps(edges: np.ndarray, shares: Sequence[float]) -> list[str]:
    heights = _HEIGHT * (1 - np.repeat(shares, 2))
    return [f"{x:.1f},{y:.1f}" for x, y in zip(np.repeat(edges, 2)[1:-1], heights, strict=True)]


def _ticks(largest: float) -> np.ndarray:
    """The last lies past the largest value, so that a fall there can be seen."""
    power = 10 ** np.floor(np.log10(largest / 5))
    spacing = next(step * power for step in (1, 2, 5, 10) if 6 * step * power > largest)
    return np.arange(int(1.01 * largest / spacing) + 2) * spacing


def _by_class(summary: Record) -> Iterator[Chart]:
    for case in main_cases(summary):
        if (found := matching(summary["by_class"], case)) and len(found["classes"]) > 1:
            place = f"{behind(case['model'], case['defense'])} {against(case)}"
            title = f"Outcomes by class for {place}"
            note = "The weakest class comes first."
            if medians := case["is_standard"]:
                unit = size_unit(case["constraint"], unit_of(summary, case["model"]))
                note += f" The last column is the median change needed, in {unit}, unless half or more held."
            svg = filled("classes.svg", title=title, classes=found["classes"], outcomes=_OUTCOMES, medians=medians)
            yield Chart(title, note, svg, "classes")
