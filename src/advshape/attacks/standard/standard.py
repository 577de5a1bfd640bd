"""`standard`: cheap attacks go first, and each later one runs only if the object still holds."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from advshape.attacks.base import Proposal, Task
from advshape.attacks.standard.points import point_attempts
from advshape.attacks.standard.solid import solid_attempts
from advshape.core.constraints import ADDED, COORDINATE, DROPPED, L2, SHIFT, SURFACE, Constraint
from advshape.core.model import Access

VERSION = 2
"""Raised by any change to the stages or their settings."""
THREATS = {"solid": SURFACE, "shift": SHIFT, "linf": COORDINATE, "l2": L2, "add": ADDED, "drop": DROPPED}
_CLEARLY_BROKEN = 0.6
"""A share of draws that leaves room for the judge's own to differ."""


@dataclass(frozen=True)
class Standard:
    threat: Literal["solid", "shift", "linf", "l2", "add", "drop"] = "solid"

    needs: ClassVar[Access] = "labels"
    is_untargeted: ClassVar[bool] = True

    @property
    def constraint(self) -> Constraint:
        return THREATS[self.threat]

    @property
    def needs_solid(self) -> bool:
        return self.threat == "solid"

    @property
    def exact(self) -> bool:
        return not self.needs_solid

    def run(self, task: Task) -> Proposal:
        attempts = []
        for attempt in solid_attempts(task) if self.needs_solid else point_attempts(task):
            attempts.append(attempt)
            if attempt.success >= _CLEARLY_BROKEN:
                break
        stage, proposal, _ = max(reversed(attempts), key=lambda attempt: attempt.success)
        details = {"stage": stage, **proposal.details, "standard_version": VERSION}
        if queries := max(attempt.proposal.details.get("queries", 0) for attempt in attempts):
            details["queries"] = queries
        return replace(proposal, steps=sum(attempt.proposal.steps for attempt in attempts), details=details)
