"""Gradient steps within a budget (Liu et al., "Extending Adversarial Attacks and Defenses to Deep 3D Point Cloud
Classifiers", ICIP 2019)."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import torch
from torch import Tensor

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, Best, PointAttack
from advshape.attacks.loop import Steepest, descend
from advshape.core.constraints import COORDINATE, L2, Constraint
from advshape.errors import InputError

_TRAVEL = {"l2": 2.5, "linf": 10.0}
"""All steps together cover so many budgets. A box needs more: a point moves only while it wins some maximum."""


@dataclass(frozen=True)
class PGD(PointAttack):
    steps: int = 50
    norm: Literal["l2", "linf"] = "l2"
    """The budget limits the whole cloud's L2, or each coordinate."""
    momentum: float = 0.0
    start: Literal["clean", "random"] = "clean"
    confidence: float = math.inf
    """It stops once the goal is met by this margin. By default it may use all of its budget, and takes all steps."""

    def __post_init__(self) -> None:
        if self.steps < 0 or self.momentum < 0:
            raise InputError("the steps and the momentum must be 0 or more.")

    @property
    def constraint(self) -> Constraint:
        return L2 if self.norm == "l2" else COORDINATE

    def run_batch(self, batch: Batch) -> list[Proposal]:
        problem = Bounded(batch, self.norm, self.confidence)
        if self.start == "random":
            scale = batch.budget / (batch.clean[0].numel() ** 0.5 if self.norm == "l2" else 1)
            problem.parameters = scale * batch.each(lambda task: task.rng.uniform(-1, 1, task.cloud.points.shape))
        length = batch.budget * min(_TRAVEL[self.norm] / max(self.steps, 1), 1)
        return problem.solve(Steepest(length, self.norm, self.momentum), self.steps)


@dataclass(frozen=True)
class FGM(PointAttack):
    """One step that uses the whole budget."""

    norm: Literal["l2", "linf"] = "l2"
    start: Literal["clean", "random"] = "clean"
    confidence: float = math.inf

    @property
    def constraint(self) -> Constraint:
        return PGD(norm=self.norm).constraint

    def run_batch(self, batch: Batch) -> list[Proposal]:
        return PGD(1, self.norm, start=self.start, confidence=self.confidence).run_batch(batch)


class Bounded:
    """Shifts of all points, within a ball or a box."""

    def __init__(self, batch: Batch, norm: Literal["l2", "linf"], confidence: float) -> None:
        self.batch = batch
        self.parameters = torch.zeros_like(batch.clean)
        self._norm = norm
        self._lead = batch.least_lead(confidence)
        self._best = Best(batch.clean)

    def loss(self) -> Tensor:
        moved = self.batch.clean + self.parameters
        output = self.batch.output(moved)
        margins = self.batch.margin_of(output)
        self._best.offer(moved, self.batch.is_fooled(margins, 0), margins.clamp(min=-self._lead))
        return self.batch.margin_of(output, smooth=True).sum()

    def projected(self) -> Tensor:
        return within(self.parameters, self.batch.budget, self._norm)

    def solve(self, optimiser: Steepest, steps: int) -> list[Proposal]:
        step = 0
        for step in islice(descend(self, optimiser), steps):
            self.batch.report(step / steps)
            if self.batch.may_check(step) and (self._best.cost <= -self._lead).all():
                break
        with torch.no_grad():
            self.loss()
        return self.batch.proposals(self._best.points, step)


def within(shifts: Tensor, budget: float, norm: Literal["l2", "linf"]) -> Tensor:
    if norm == "linf":
        return shifts.clamp(-budget, budget)
    return shifts * budget / shifts.norm(dim=(1, 2), keepdim=True).clamp(min=budget)
