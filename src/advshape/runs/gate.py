"""The pass marks for a release or a CI job: a least robust accuracy, and no regression from an earlier run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from advshape.catalogue import NONE
from advshape.errors import InputError
from advshape.metrics.rates import clearly_above
from advshape.metrics.rows import Row, behind, grouped
from advshape.metrics.summary import robust_to_all
from advshape.runs.outputs import Evaluation
from advshape.runs.store import RESULTS_VERSION

_LEAST_LOSS = 0.1
"""A smaller fall in the change that objects need is no regression, however sure it is."""
_FLOOR = 0.005
"""The change that an object needs if the model misreads it as it is, as a share of the budget."""
_MEASURES = {
    "surface": "mean_surface_distance",
    "shift": "mean_point_shift",
    "l2": "whole_cloud_l2_shift",
    "coordinate": "max_coordinate_shift",
    "added": "points_added",
    "dropped": "points_dropped",
}
Entry = dict[str, Any]


def gate(rows: Sequence[Row], defenses: Sequence[str], least: float, is_whole: bool) -> Entry:
    """Each model must reach `least` against all attacks at once: behind each defence or, with none, on its own."""
    rates = {
        (model, defense): robust_to_all(behind(group, defense), defense)["robust_accuracy"]
        for model, group in grouped(rows, lambda row: row.setting.model).items()
        for defense in defenses or [NONE]
    }
    model, defense = min(rates, key=lambda key: -1 if rates[key]["rate"] is None else rates[key]["rate"])
    lowest = rates[model, defense]
    return {
        "required": least,
        "robust_accuracy": lowest["rate"],
        "interval": lowest["interval"],
        "objects": lowest["objects"],
        "model": model,
        "defense": defense,
        "complete": is_whole,
        "passed": is_whole and lowest["rate"] is not None and lowest["rate"] >= least,
    }


def check_comparable(
    baseline: Evaluation, models: Sequence[str], methods: Sequence[str], objects: Sequence[str]
) -> None:
    """Before the work is done."""
    attacks = [each for each in baseline.summary["attacks"] if each["method"] in methods and each["target"] == NONE]
    if not attacks:
        raise InputError(f"{baseline.folder} has no untargeted run of {' or '.join(methods)} to compare with.")
    has_solids = any(attack["constraint"] == "surface" for attack in attacks)
    if has_solids and baseline.summary.get("results_version") != RESULTS_VERSION:
        raise InputError(
            f"{baseline.folder} is from another version of advshape, whose solids need other distances. "
            "Repeat its command, and then compare."
        )
    if not {row["object"] for row in baseline.rows} & set(objects):
        raise InputError(f"{baseline.folder} has none of these objects.")
    for model in models:
        _counterpart(model, baseline)


def regression(now: Evaluation, baseline: Evaluation, is_whole: bool) -> Entry:
    """A paired comparison, object by object, of the logarithm of the change that breaks each."""
    comparisons = list(_comparisons(now, baseline))
    is_whole = is_whole and bool(comparisons)
    passed = is_whole and not any(each["is_worse"] for each in comparisons)
    return {"run": str(baseline.folder), "comparisons": comparisons, "complete": is_whole, "passed": passed}


def _comparisons(now: Evaluation, baseline: Evaluation) -> Iterator[Entry]:
    for attack in now.summary["attacks"]:
        if attack["target"] != NONE or attack["attacked"] != attack["model"] or attack["constraint"] not in _MEASURES:
            continue
        model = _counterpart(attack["model"], baseline)
        # A defence may be just what has changed, so it is also compared with the plain model.
        earlier = [
            each
            for known in (attack["known"], NONE)
            for each in baseline.summary["attacks"]
            if (each["model"], each["attacked"], each["known"], each["target"]) == (model, model, known, NONE)
            and each["method"] == attack["method"]
        ]
        if not earlier:
            continue
        budget = min(attack["budget"], earlier[0]["budget"])
        before, after = _changes_needed(baseline, earlier[0], budget), _changes_needed(now, attack, budget)
        if losses := [math.log(before[name] / after[name]) for name in after if name in before]:
            yield {
                **{key: attack[key] for key in ("model", "method", "known")},
                "objects": len(losses),
                "ratio": math.exp(-np.mean(losses)),
                "is_worse": clearly_above(losses, -math.log(1 - _LEAST_LOSS)),
            }


def _counterpart(model: str, baseline: Evaluation) -> str:
    models = list(baseline.summary["clean_accuracy"])
    if model not in models and len(models) > 1:
        raise InputError(f"{baseline.folder} has several models, and none of them is {model}.")
    return model if model in models else models[0]


def _changes_needed(run: Evaluation, attack: Entry, budget: float) -> dict[str, float]:
    """For each object that was evaluated. One that held needs the whole budget, at least."""
    columns = {
        "model": "model",
        "attacked": "attacked",
        "method": "method",
        "target_rule": "target",
        "known_defense": "known",
    }
    found = {}
    for row in run.rows:
        if all(row[column] == attack[key] for column, key in columns.items()):
            size = row.get("change_needed") or row.get(_MEASURES[attack["constraint"]]) or 0.0
            needed = {"broken": size, "held": budget, "clean_wrong": 0.0}.get(_outcome(row))
            if needed is not None:
                found[row["object"]] = float(np.clip(needed, _FLOOR * budget, budget))
    return found


def _outcome(row: Mapping[str, Any]) -> str:
    """A run in format 1 has an outcome only for each condition."""
    prefix = "" if row["known_defense"] == NONE else f"{row['known_defense']}/"
    return row.get("outcome") or row[f"{prefix}{row['own_condition']}_outcome"]
