"""One object's outcome: the rule that says whether it held."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.core.goal import Goal
from advshape.geometry.mesh import Floats

Outcome = Literal["broken", "held", "clean_wrong", "not_evaluated"]
OUTCOMES: tuple[Outcome, ...] = ("broken", "held", "clean_wrong", "not_evaluated")
REJECTED = "(rejected)"
SIZEABLE = 0.25
"""An object that fools the model on this share of draws has not held."""


class Answers(NamedTuple):
    """What a model, behind any defence, made of each draw."""

    logits: NDArray[np.float32]
    alarms: NDArray[np.float32]

    @property
    def classes(self) -> NDArray[np.int64]:
        return self.logits.argmax(1)

    @property
    def rejected(self) -> NDArray[np.bool_]:
        return self.alarms > 0

    @property
    def probabilities(self) -> Floats:
        """[classes], the mean over the draws."""
        odds = np.exp(self.logits - self.logits.max(1, keepdims=True), dtype=float)
        return (odds / odds.sum(1, keepdims=True)).mean(0)

    def joined(self, other: "Answers") -> "Answers":
        return Answers(np.concatenate([self.logits, other.logits]), np.concatenate([self.alarms, other.alarms]))

    def ranking(self, names: Sequence[str]) -> dict[str, float]:
        """The probabilities by name, the likeliest first."""
        probabilities = self.probabilities
        return {names[index]: float(probabilities[index]) for index in np.argsort(-probabilities)}

    def usual(self, names: Sequence[str]) -> str:
        return REJECTED if self.rejected.mean() > 0.5 else names[int(np.bincount(self.classes).argmax())]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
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

    @property
    def is_robust(self) -> bool:
        """An object that escapes its target only by being taken for a third class has not held in any useful way."""
        return self.outcome == "held" and (self.misread or 0) < SIZEABLE


NOT_EVALUATED = Verdict("not_evaluated")


def decide(classes: Sequence[str], goal: Goal, control: Answers, shown: Answers) -> Verdict:
    """A clean object that is rejected counts as wrong, and an adversarial one as caught."""
    fair = goal.is_correct(control.classes) & ~control.rejected
    met = goal.is_met(shown.classes)
    success = _share((met & ~shown.rejected)[fair])
    outcome: Outcome
    if success is None or fair.mean() < 0.5:
        outcome = "clean_wrong"
    elif success < SIZEABLE:
        outcome = "held"
    else:  # Mistakes that the clean object causes as well are not the attack's doing.
        outcome = "broken" if success - np.mean(goal.is_met(control.classes)) >= SIZEABLE else "clean_wrong"
    return Verdict(
        outcome=outcome,
        success=success,
        clean_accuracy=float(fair.mean()),
        draws=len(fair),
        answer=shown.usual(classes),
        misread=_share((~goal.is_correct(shown.classes) & ~shown.rejected)[fair]),
        undetected=_share(~shown.rejected[met]),
    )


def deciding(verdicts: Mapping[str, Verdict], own_condition: str) -> Verdict:
    """Of an object's verdicts under several conditions, the one that speaks for it. It holds only under all."""
    own = verdicts.get(own_condition, NOT_EVALUATED)
    return worst([own, *verdicts.values()], own)


def worst(verdicts: Iterable[Verdict], otherwise: Verdict) -> Verdict:
    """The first that shows the model misreading the object; or else one that is missing; or else the given one."""
    verdicts = list(verdicts)
    for is_worse in (
        lambda verdict: verdict.outcome == "broken",
        lambda verdict: verdict.outcome == "not_evaluated",
        lambda verdict: verdict.outcome == "held" and not verdict.is_robust,
    ):
        if found := next(filter(is_worse, verdicts), None):
            return found
    return otherwise


def _share(flags: NDArray[np.bool_]) -> float | None:
    return float(flags.mean()) if len(flags) else None
