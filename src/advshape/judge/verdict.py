"""One object's outcome under one condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.core.goal import Goal
from advshape.geometry.mesh import Floats

DRAWS = 16
REJECTED = "(rejected)"


class Answers(NamedTuple):
    """What a model, behind any defence, made of each draw."""

    logits: NDArray[np.float32]
    rejected: NDArray[np.bool_]

    @property
    def classes(self) -> NDArray[np.int64]:
        return self.logits.argmax(1)

    @property
    def probabilities(self) -> Floats:
        """[classes], the mean over the draws."""
        odds = np.exp(self.logits - self.logits.max(1, keepdims=True), dtype=float)
        return (odds / odds.sum(1, keepdims=True)).mean(0)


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
    misread: float | None = None
    """The share of the same draws with any wrong answer, which for a targeted attack may be more than its success."""
    undetected: float | None = None
    """Of the draws that meet the goal, the share that no detector rejects."""


def decide(classes: Sequence[str], goal: Goal, control: Answers, shown: Answers) -> Verdict:
    """A clean object that is rejected counts as wrong, and an adversarial one as caught."""
    fair, met = (control.classes == goal.label) & ~control.rejected, goal.is_met(shown.classes)
    success = _share((met & ~shown.rejected)[fair])
    return Verdict(
        outcome="clean_wrong" if success is None or fair.mean() < 0.5 else "broken" if success >= 0.5 else "held",
        success=success,
        clean_accuracy=float(fair.mean()),
        draws=len(fair),
        answer=REJECTED if shown.rejected.mean() > 0.5 else classes[int(np.bincount(shown.classes).argmax())],
        misread=_share(((shown.classes != goal.label) & ~shown.rejected)[fair]),
        undetected=_share(~shown.rejected[met]),
    )


def _share(flags: NDArray[np.bool_]) -> float | None:
    return float(flags.mean()) if len(flags) else None


def random_headings(draws: int, rng: np.random.Generator) -> Floats:
    """One from each equal part of the circle, so that no weak side is missed by chance."""
    return 2 * np.pi * (np.arange(draws) + rng.random(draws)) / draws
