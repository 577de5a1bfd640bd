"""One object's outcome under one condition."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from advshape.attacks.goal import Goal
from advshape.geometry.axes import turned
from advshape.geometry.mesh import Floats
from advshape.models.victim import Victim

DRAWS = 16


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["broken", "held", "clean_wrong", "not_evaluated"]
    """By the majority of draws."""
    success: float | None = None
    """Among the draws in which the clean object is classified correctly; None if there are none."""
    clean_accuracy: float | None = None
    draws: int = 0
    answer: str | None = None
    """The victim's most frequent answer on the adversarial object."""


def decide(victim: Victim, goal: Goal, clean: Floats, adversarial: Floats, angles: Floats | None = None) -> Verdict:
    """Compare [draws, points, 6] clouds of the two objects, each pair at its own heading if `angles` are given."""
    control, answers = (
        victim.scores(c if angles is None else turned(c, angles)).argmax(1) for c in (clean, adversarial)
    )
    fair = control == goal.label
    success = float(goal.is_met(answers[fair]).mean()) if fair.any() else None
    return Verdict(
        outcome="clean_wrong" if success is None or fair.mean() < 0.5 else "broken" if success >= 0.5 else "held",
        success=success,
        clean_accuracy=float(fair.mean()),
        draws=len(fair),
        answer=victim.classes[np.bincount(answers).argmax()],
    )


def random_headings(draws: int, rng: np.random.Generator) -> Floats:
    """One from each equal part of the circle, so that no weak side is missed by chance."""
    return 2 * np.pi * (np.arange(draws) + rng.random(draws)) / draws
