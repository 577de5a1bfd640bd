"""Objects side by side as tensors, for the attacks that move points. Nothing here waits for a GPU at every step."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Proposal, Task
from advshape.attacks.points.plane_normals import plane_normals
from advshape.core.goal import margin
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest

_SURE, _SURE_IF_RANDOM = 0.01, 5.0
"""How far a margin must be below zero to count: past rounding, or past the luck of a random defence."""
_STEPS_PER_CHECK_OFF_CPU = 25


class PointAttack:
    """Subclasses are frozen dataclasses of settings."""

    needs_solid: ClassVar[bool] = False
    exact: ClassVar[bool] = True

    def run(self, task: Task) -> Proposal:
        return self.run_batch(Batch([task]))[0]

    def run_batch(self, batch: "Batch") -> list[Proposal]:
        raise NotImplementedError


class Batch:
    """The tasks share their victim, their budget and their number of points."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks, self.victim, self.budget = tasks, tasks[0].victim, tasks[0].budget
        self.clean = self.each(lambda task: task.cloud.points)
        self.normals = self.each(lambda task: task.cloud.normals)
        self._own = self.each(lambda task: np.array([task.goal.own]))
        self._sign = self.each(lambda task: np.array(task.goal.sign, float))
        self.is_on_cpu = self.clean.is_cpu

    def each(self, make: Callable[[Task], np.ndarray]) -> Tensor:
        """One array for each task, stacked on the victim's device."""
        stacked = torch.from_numpy(np.stack([make(task) for task in self.tasks]))
        return (stacked.float() if stacked.is_floating_point() else stacked).to(self.victim.device)

    def margin(
        self, points: Tensor, backend: Backend = Backend.EXACT, smooth: bool = False, among: Tensor | None = None
    ) -> Tensor:
        """[batch], negative where the goal is met. Normals, if the victim takes them, are those of `among`."""
        return self.margin_of(self.logits(points, backend, among), smooth)

    def margin_of(self, logits: Tensor, smooth: bool = False) -> Tensor:
        return margin(logits, self._own, self._sign, smooth)

    def logits(self, points: Tensor, backend: Backend = Backend.EXACT, among: Tensor | None = None) -> Tensor:
        if self.victim.normals:
            outward = take(self.normals, nearest(points, self.clean, 1, backend)[..., 0])
            points = torch.cat(
                [points, plane_normals(points, points if among is None else among, outward, backend)], -1
            )
        return self.victim.logits(points, backend)

    def is_fooled(self, margins: Tensor, confidence: float) -> Tensor:
        return margins.detach() < -self.least_lead(confidence)

    def least_lead(self, confidence: float) -> float:
        return max(confidence, _SURE_IF_RANDOM if self.victim.is_random else _SURE)

    @torch.enable_grad()
    def gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The margins, and the gradient of their smooth form."""
        logits = self.logits(points := points.detach().requires_grad_())
        (gradient,) = torch.autograd.grad(self.margin_of(logits, smooth=True).sum(), points)
        return self.margin_of(logits.detach()), gradient

    def may_check(self, step: int) -> bool:
        return self.is_on_cpu or step % _STEPS_PER_CHECK_OFF_CPU == 0

    def report(self, share: float) -> None:
        for task in self.tasks:
            task.report_progress(share)

    def proposals(self, points: Tensor, steps: int) -> list[Proposal]:
        """Points that did not move come back as they were, in double precision."""
        shifts, size = (points[:, : self.clean.shape[1]] - self.clean).detach().cpu().numpy(), self.clean.shape[1]
        added = points[:, size:].detach().cpu().numpy()
        return [
            Proposal(steps, points=np.concatenate([task.cloud.points + moved, new]))
            for task, moved, new in zip(self.tasks, shifts, added, strict=True)
        ]


class Best:
    """For each object, the cheapest cloud that has met the goal or, until one has, the latest."""

    def __init__(self, points: Tensor) -> None:
        self.points, self.cost = points.detach(), points.new_full((len(points),), torch.inf)

    def offer(self, points: Tensor, fooled: Tensor, cost: Tensor | float = 0.0) -> None:
        """At equal cost the first is kept."""
        cost = torch.where(fooled, cost, torch.inf).detach()
        better = (cost < self.cost) | self.cost.isinf()
        self.points = torch.where(better[:, None, None], points.detach(), self.points)
        self.cost = cost.minimum(self.cost)

    @property
    def all_found(self) -> bool:
        return bool(self.cost.isfinite().all())
