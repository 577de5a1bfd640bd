"""Catching shapes that were read on their side."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from advshape.errors import InputError
from advshape.geometry.shape import Shape
from advshape.models.victim import Victim
from advshape.trials.first_look import Look

AXES = ("z", "y", "x")
_DRAWS = 4
_UNLIKELY, _CLEAR = 0.2, 0.9
_MANY, _CLEAR_LEAD = 5, 0.4
"""Among so many objects, a single odd one no longer decides, and a smaller lead will do."""


def label_probabilities(victim: Victim, shape: Shape, label: str) -> list[float]:
    """The label's probability with each of `AXES` taken as up."""
    looks = (Look(victim, replace(shape, up=up), 0) for up in AXES)
    return [look.answers(_DRAWS).probabilities[victim.class_index(label)] for look in looks]


def check_up_axis(victim: Victim, labelled: Iterable[tuple[Shape, str]]) -> None:
    """Stop if shapes for which Z was assumed fit their labels far better on another axis. One decision covers all."""
    stop_if_another_axis_fits([label_probabilities(victim, shape, label) for shape, label in labelled if not shape.up])


def stop_if_another_axis_fits(evidence: list[list[float]]) -> None:
    if evidence and (better := better_axis(np.array(evidence))):
        raise InputError(
            f"the input doesn't look like its label with Z up, as assumed, but does with {better.upper()} up.\n"
            f"Pass --up {better}, or --up z to go on as it is."
        )


def better_axis(evidence: np.ndarray) -> str | None:
    """From [objects, axes] probabilities."""
    means = evidence.mean(0)
    is_clear = (
        means.max() - means[0] > _CLEAR_LEAD if len(evidence) >= _MANY else means[0] < _UNLIKELY < _CLEAR < means.max()
    )
    return AXES[means.argmax()] if is_clear else None
