"""Checks on a few objects, which stop a run that would measure a mistake in its set-up."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from advshape.catalogue import NONE
from advshape.core.fingerprint import digest
from advshape.errors import InputError, for_caller
from advshape.formats.items import Dataset, Item, evenly
from advshape.metrics.rates import clearly_above
from advshape.metrics.rows import CleanRow, grouped
from advshape.runs.diagnosis import likely_cause
from advshape.runs.jobs import CleanStep
from advshape.runs.run import Run
from advshape.trials.first_look import stop_if_another_axis_fits, warn_of_estimated_normals

log = logging.getLogger(__name__)
_FOR_AXIS, _CLASSES, _PER_CLASS, _TO_CONFIRM, _FEW = 20, 12, 3, 120, 5


def begin(
    run: Run,
    data: Dataset,
    plan: dict[str, Any],
    methods: Sequence[str],
    inputs: Sequence[object],
    allow_low_accuracy: bool,
) -> None:
    """Nothing is written until the checks have passed, so a corrected call finds the folder free."""
    description = {**run.description(methods), **plan, "objects": digest([item[:2] for item in data.items])}
    run.folder.check(description, run.options.overwrite, inputs)
    _check_axis(run, data)
    for name, model in run.experiment.models.items():
        if model.victim.normals:
            with suppress(InputError):
                warn_of_estimated_normals(model, data.items[0].read().shape())
        if not allow_low_accuracy:
            _check_accuracy(run, name, data.items, bool(methods))
    run.claim(description)


def _check_axis(run: Run, dataset: Dataset) -> None:
    if not dataset.has_known_up:
        step = CleanStep("axes", next(iter(run.experiment.models)))
        records = run.look(step, evenly(dataset.items, _FOR_AXIS), "checking")
        if evidence := [record["axes"] for record in records if record.get("axes")]:
            stop_if_another_axis_fits(evidence)
            log.info(for_caller("Z up assumed; --up says otherwise."))


def _check_accuracy(run: Run, model: str, items: Sequence[Item], will_attack: bool) -> None:
    """A few objects prove nothing. And with no cause in sight, a run that only classifies has found its answer."""
    classes = list(grouped(items, lambda item: item.label).values())
    sample = [item for group in classes[:: -(-len(classes) // _CLASSES)] for item in evenly(group, _PER_CLASS)]
    rows = _read(run.clean(model, (), sample))
    if _is_mostly_right(rows) or _is_mostly_right(_read(run.clean(model, (), evenly(items, _TO_CONFIRM)))):
        if will_attack and not run.experiment.models[model].findings.any_heading:
            _check_front(run, model, sample)
        return
    names, labels, answers = zip(*((row.object, row.label, row.answers[NONE]) for row in rows), strict=True)
    cured = run.look(CleanStep("variants", model), [item for item in sample if item.name in names], "checking")
    cause = likely_cause(labels, answers, [record.get("answers", {}) for record in cured])
    finding = f"{model} gets only {np.equal(labels, answers).sum()} of {len(rows)} sampled objects right."
    if len(rows) < _FEW or not (cause or will_attack):
        log.warning("%s Check the up axis, heading, scale and class order.", finding)
        return
    advice = f"The likely cause is {cause}." if cause else "Check the up axis, heading, scale and class order."
    raise InputError(f"{finding} {advice}\nTo go on anyway, pass --allow-low-accuracy.")


def _check_front(run: Run, model: str, sample: Sequence[Item]) -> None:
    """A model that depends on heading may do well enough at the wrong one to pass for right."""
    records = run.look(CleanStep("fronts", model), sample, "checking")
    found = [
        (item.label, record["answers"]) for item, record in zip(sample, records, strict=True) if "answers" in record
    ]
    right = (
        {cure: np.array([each[cure] == label for label, each in found], float) for cure in found[0][1]} if found else {}
    )
    if right:
        own, best = next(iter(right.values())), max(right, key=lambda cure: right[cure].sum())
        if clearly_above(list(right[best] - own), 0):
            counts = f"{right[best].sum():.0f} of {len(own)} sampled objects right, and {own.sum():.0f} as it is"
            log.warning(for_caller(f"with {best}, {model} gets {counts}."))


def _read(rows: Sequence[CleanRow]) -> list[CleanRow]:
    return [row for row in rows if not row.error]


def _is_mostly_right(rows: Sequence[CleanRow]) -> bool:
    return 2 * sum(row.answers[NONE] == row.label for row in rows) >= len(rows)
