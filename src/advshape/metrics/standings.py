"""How each object stands after a set of attacks, and how large a change it took."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from advshape.judge.verdict import NOT_EVALUATED, OUTCOMES, Outcome, worst
from advshape.metrics.rates import rate
from advshape.metrics.rows import CleanRow, Row, grouped

MEASURES = {
    "surface": "mean_surface_distance",
    "shift": "max_point_shift",
    "l2": "whole_cloud_l2_shift",
    "coordinate": "max_coordinate_shift",
    "nearest": "mean_distance_to_clean_points",
    "added": "points_added",
    "dropped": "points_dropped",
}
"""The size of a change, under each constraint."""


class Standing(NamedTuple):
    label: str
    outcome: Outcome
    """An object that misses its target but is misread all the same counts as broken."""
    change: float
    """The smallest that fooled the model. It is infinite if the object held, and otherwise 0."""
    is_whole: bool
    """No attack failed on it. Comparisons use only those, since the others can be broken but can't hold."""
    row: Row | None = None
    """The attack that speaks for it."""


Standings = dict[str, Standing]
"""By the object's name."""


def standings(rows: Sequence[Row], defense: str) -> Standings:
    """An object holds only if it holds against every one of the attacks, under every condition."""
    return {name: _standing(group, defense) for name, group in grouped(rows, lambda row: row.object).items()}


def clean_standings(clean: Sequence[CleanRow], defense: str) -> Standings:
    """With no attack, an object holds if it is classified correctly."""
    found = {}
    for row in clean:
        if defense not in row.answers:
            found[row.object] = Standing(row.label, "not_evaluated", 0, False)
        elif row.answers[defense] == row.label:
            found[row.object] = Standing(row.label, "held", math.inf, True)
        else:
            found[row.object] = Standing(row.label, "clean_wrong", 0, True)
    return found


def counted(objects: Collection[Standing]) -> dict[str, Any]:
    """Robust accuracy is unknown, and not zero, if no object was evaluated."""
    counts = Counter[str](each.outcome for each in objects)
    is_known = counts["not_evaluated"] < len(objects)
    changes = [each.change for each in objects if each.outcome in ("broken", "held")]
    median = float(np.median(changes)) if changes else math.inf
    return {
        "objects": len(objects),
        **{outcome: counts[outcome] for outcome in OUTCOMES},
        "robust_accuracy": rate(each.outcome == "held" for each in objects if is_known),
        "median_change": median if median < math.inf else None,
    }


def size(row: Row) -> float:
    return row.distortion.get(MEASURES.get(row.constraint, ""), 0.0)


def _standing(rows: list[Row], defense: str) -> Standing:
    judged = [(row, row.deciding(defense)) for row in sorted(rows, key=lambda row: _needed(row, defense))]
    # An attack that had no work to do is no gap, if another did the work.
    judged = [(row, verdict) for row, verdict in judged if row.error or verdict.outcome != "not_evaluated"]
    verdicts = [verdict for _, verdict in judged]
    verdict = worst(verdicts, max(reversed(verdicts), key=lambda each: not each.is_robust, default=NOT_EVALUATED))
    row = next((row for row, each in judged if each is verdict), rows[0])
    is_whole = verdict.outcome != "not_evaluated" and not any(each.error for each in rows)
    if verdict.is_robust:
        return Standing(row.label, "held", math.inf, is_whole, row)
    if verdict.outcome in ("broken", "held"):
        return Standing(row.label, "broken", _needed(row, defense), is_whole, row)
    return Standing(row.label, verdict.outcome, 0, is_whole, row)


def _needed(row: Row, defense: str) -> float:
    """`standard` finds how much of its change is enough, but only for the model and the defence that it attacked."""
    is_own = (row.setting.attacked, row.setting.known) == (row.setting.model, defense)
    return (is_own and row.details.get("change_needed")) or size(row)
