"""Why a model may get most of a data set wrong."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from advshape.geometry.shape import Shape
from advshape.metrics.rows import grouped
from advshape.models.classifier import Classifier

_GOOD, _LEAST_GAIN, _CONSISTENT = 0.55, 0.3, 0.7
Variant = tuple[str, Classifier, Shape]
"""A cure in words, with the model and the shape as it would make them."""


def variants(model: Classifier, shape: Shape) -> Iterator[Variant]:
    victim = model.victim
    for up in ("z", "y", "x", "-y", "-z"):
        if up != (shape.up or "z"):
            yield f"the up axis. Pass --up {up}", model, replace(shape, up=up)
    for up, front in product(dict.fromkeys([victim.up, "y", "z"]), _fronts(model)):
        flags = [f"--model-up {up}"] if up != victim.up else []
        flags += [f"--front {front:g}"] if front != victim.front else []
        if flags:
            cause = "the heading" if up == victim.up else "the model's up axis"
            yield f"{cause}. Pass {' '.join(flags)}", _changed(model, up=up, front=front), shape
    if victim.works_at_true_size:
        for scale in (1000, 100, 10, 0.1, 0.01, 0.001):
            cure = f"the scale. The model needs coordinates {scale:g} times as large"
            yield cure, model, replace(shape, points=scale * shape.points)
        unit = (shape.points - shape.frame.origin) * shape.frame.scale
        yield "the scale. Pass --preprocessing unit_sphere", model, replace(shape, points=unit)


def front_variants(model: Classifier, shape: Shape) -> Iterator[Variant]:
    """The model's own front comes first."""
    return ((f"--front {front:g}", _changed(model, front=front), shape) for front in _fronts(model))


def likely_cause(labels: Sequence[str], answers: Sequence[str], cured: Sequence[Mapping[str, str]]) -> str | None:
    """`cured` has each object's answer under each of its `variants`."""
    before = np.mean(np.equal(labels, answers))
    right = Counter(
        cure for label, each in zip(labels, cured, strict=True) for cure, answer in each.items() if answer == label
    )
    # Turning the data one way is the same as turning the model the other, and only the user knows which is wrong.
    best = [cure for cure, count in right.most_common(2) if count >= 0.9 * max(right.values())]
    if best and right[best[0]] / len(labels) > max(_GOOD, before + _LEAST_GAIN):
        return ", or ".join(f"{cure}: then it gets {right[cure]} right" for cure in best)
    by_label = grouped(zip(labels, answers, strict=True), lambda pair: pair[0])
    usual = {label: Counter(answer for _, answer in pairs).most_common(1)[0] for label, pairs in by_label.items()}
    is_consistent = sum(count for _, count in usual.values()) > _CONSISTENT * len(labels)
    tells_apart = len({answer for answer, _ in usual.values()}) > max(1, _CONSISTENT * len(usual))
    if is_consistent and tells_apart and len(labels) >= 2 * len(usual):
        label, (answer, _) = next((item for item in usual.items() if item[0] != item[1][0]), next(iter(usual.items())))
        return f"the order of its classes, since it tells them apart but calls {label} {answer}. Check --classes"
    return None


def _fronts(model: Classifier) -> list[float]:
    turns = [0] if model.findings.any_heading or model.victim.any_heading else [0, 90, 180, 270]
    return [(model.victim.front + degrees) % 360 for degrees in turns]


def _changed(model: Classifier, **settings: Any) -> Classifier:
    return replace(model, victim=model.victim.changed(**settings))
