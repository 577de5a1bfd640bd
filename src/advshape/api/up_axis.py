"""Catching shapes that were read on their side."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from advshape.api.classify import shape_probabilities
from advshape.errors import InputError
from advshape.geometry.shape import Shape
from advshape.models.victim import Victim

AXES = ("z", "y", "x")
_UNLIKELY, _CLEAR = 0.2, 0.9


def label_probabilities(victim: Victim, shape: Shape, label: str) -> list[float]:
    """The label's probability with each of `AXES` taken as up."""
    return [shape_probabilities(victim, replace(shape, up=up), 0)[victim.class_index(label)] for up in AXES]


def check_up_axis(victim: Victim, shapes: Iterable[Shape], label: str) -> None:
    """Stop if shapes for which Z was assumed fit their label far better on another axis. One decision covers all."""
    evidence = [label_probabilities(victim, shape, label) for shape in shapes if shape.up is None]
    if evidence and (better := better_axis(np.mean(evidence, axis=0))):
        raise InputError(
            f"the input doesn't look like '{label}' with Z up, as assumed, but does with {better.upper()} up.\n"
            f"Pass --up {better}, or --up z to go on as it is."
        )


def better_axis(probabilities: np.ndarray) -> str | None:
    return AXES[probabilities.argmax()] if probabilities[0] < _UNLIKELY and probabilities.max() > _CLEAR else None
