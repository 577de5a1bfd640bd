"""Why a model may get most of a data set wrong."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from advshape.geometry.axes import to_z_up, turns
from advshape.geometry.shape import Shape
from advshape.metrics.rows import grouped
from advshape.models.classifier import Classifier
from advshape.trials.first_look import AXES

_GOOD, _LEAST_GAIN, _CONSISTENT = 0.55, 0.3, 0.7


def variants(model: Classifier, shape: Shape) -> Iterator[tuple[str, Shape]]:
    """The shape as each likely mistake's cure would make it, with that cure in words."""
    victim = model.victim
    for up in (axis for axis in AXES if axis != (shape.up or "z")):
        yield f"the up axis. Pass --up {up}, or --model-up if it is the model's that is wrong", replace(shape, up=up)
    upright = to_z_up(shape.up or "z")
    for degrees in () if model.findings.any_heading or victim.any_heading else (90, 180, 270):
        turn = upright.T @ turns(np.radians(degrees)) @ upright
        turned = replace(
            shape, points=shape.points @ turn, normals=None if shape.normals is None else shape.normals @ turn
        )
        yield f"the heading. Give the Victim front={(victim.front + degrees) % 360:g}", turned
    if victim.works_at_true_size:
        for scale in (1000, 100, 10, 0.1, 0.01, 0.001):
            yield (
                f"the scale. The model needs coordinates {scale:g} times as large",
                replace(shape, points=scale * shape.points),
            )
        unit = (shape.points - shape.frame.origin) * shape.frame.scale
        yield "the scale. Give the Victim preprocessing='unit_sphere'", replace(shape, points=unit)


def likely_cause(labels: Sequence[str], answers: Sequence[str], cured: Sequence[Mapping[str, str]]) -> str | None:
    """`cured` has each object's answer under each of its `variants`."""
    before = np.mean(np.equal(labels, answers))
    right = Counter(
        cure for label, each in zip(labels, cured, strict=True) for cure, answer in each.items() if answer == label
    )
    for cure, count in right.most_common(1):
        if count / len(labels) > max(_GOOD, before + _LEAST_GAIN):
            return f"{cure}: then it gets {count} right"
    by_label = grouped(zip(labels, answers, strict=True), lambda pair: pair[0])
    usual = {label: Counter(answer for _, answer in pairs).most_common(1)[0] for label, pairs in by_label.items()}
    is_consistent = sum(count for _, count in usual.values()) > _CONSISTENT * len(labels) and len(labels) >= 2 * len(
        usual
    )
    if is_consistent and len({answer for answer, _ in usual.values()}) > max(1, _CONSISTENT * len(usual)):
        label, (answer, _) = next((item for item in usual.items() if item[0] != item[1][0]), next(iter(usual.items())))
        return f"the order of its classes, since it tells them apart but calls {label} {answer}. Check --classes"
    return None
