"""Objects side by side as tensors, for the attacks that move points. Nothing here waits for a GPU at every step."""

from collections.abc import Callable, Iterable
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Proposal, Task
from advshape.attacks.points.plane_normals import plane_normals
from advshape.core.clouds import Clouds
from advshape.core.goal import margins
from advshape.core.model import Output
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest

_SURE, _SURE_IF_RANDOM = 0.01, 5.0
"""How far a margin must be below zero to count: past rounding, or past the chance of a random model or defence."""
_STEPS_PER_CHECK_OFF_CPU = 25


class PointAttack:
    """Subclasses are frozen dataclasses of settings."""

    exact: ClassVar[bool] = True

    def run(self, task: Task) -> Proposal:
        return self.run_batch(Batch([task]))[0]

    def run_batch(self, batch: "Batch") -> list[Proposal]:
        raise NotImplementedError


class Batch(list[Task]):
    """Tasks that share their model, their budget and their number of points."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        super().__init__(tasks)
        self.model = self[0].model
        self.budget = self[0].budget
        self.is_on_cpu = self.model.about.device.type == "cpu"
        self._own = self.each(lambda task: np.array([task.goal.own]))
        self._sign = self.each(lambda task: np.array(task.goal.sign, float))
        self.clean = self.each(lambda task: task.cloud.points)
        self.normals = self.each(lambda task: task.cloud.normals)

    def each(self, make: Callable[[Task], np.ndarray]) -> Tensor:
        """One array for each task, stacked on the model's device."""
        stacked = torch.from_numpy(np.stack([make(task) for task in self]))
        return (stacked.float() if stacked.is_floating_point() else stacked).to(self.model.about.device)

    def margin(self, points: Tensor, smooth: bool = False) -> Tensor:
        """[batch] for [batch, points, 3], negative where the goal is met."""
        return self.margin_of(self.output(points), smooth)

    def margin_of(self, output: Output, smooth: bool = False) -> Tensor:
        return margins(output, self._own, self._sign, smooth)

    def output(self, points: Tensor) -> Output:
        return self.model(self.clouds(points, Backend.EXACT), self[0].rng)

    def clouds(self, points: Tensor, backend: Backend, among: Tensor | None = None, is_whole: bool = False) -> Clouds:
        """With normals, if the model takes them, of the surface through `among` or the points themselves."""
        normals = None
        if self.model.about.inputs.normals:
            outward = take(self.normals, nearest(points, self.clean, 1, backend)[..., 0])
            normals = plane_normals(points, points if among is None else among, outward, backend)
        return Clouds(points, normals, tuple(range(len(self))), is_whole)

    def is_fooled(self, margins: Tensor, confidence: float) -> Tensor:
        return margins.detach() < -self.least_lead(confidence)

    def least_lead(self, confidence: float) -> float:
        return max(confidence, _SURE_IF_RANDOM if self.model.about.is_random else _SURE)

    @torch.enable_grad()
    def gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The margins, and the gradient of their smooth form."""
        points = points.detach().requires_grad_()
        output = self.output(points)
        (gradient,) = torch.autograd.grad(self.margin_of(output, smooth=True).sum(), points)
        return self.margin_of(output).detach(), gradient

    def may_check(self, step: int) -> bool:
        return self.is_on_cpu or step % _STEPS_PER_CHECK_OFF_CPU == 0

    def report(self, share: float) -> None:
        for task in self:
            task.report_progress(share)

    def proposals(self, points: Tensor, steps: int) -> list[Proposal]:
        """Points that did not move come back as they were, in double precision."""
        size = self.clean.shape[1]
        shifts = (points[:, :size] - self.clean).detach().cpu().numpy()
        added = points[:, size:].detach().cpu().numpy()
        return [
            Proposal(steps, points=np.concatenate([task.cloud.points + moved, new]))
            for task, moved, new in zip(self, shifts, added, strict=True)
        ]


class Best:
    """For each object, the cheapest cloud that has met the goal or, until one has, the latest."""

    def __init__(self, points: Tensor) -> None:
        self.points = points.detach()
        self.cost = points.new_full((len(points),), torch.inf)

    def offer(self, points: Tensor, fooled: Tensor, cost: Tensor | float = 0.0) -> None:
        """At equal cost the first is kept."""
        cost = torch.where(fooled, cost, torch.inf).detach()
        better = (cost < self.cost) | self.cost.isinf()
        self.points = torch.where(better[:, None, None], points.detach(), self.points)
        self.cost = cost.minimum(self.cost)

    @property
    def all_found(self) -> bool:
        return bool(self.cost.isfinite().all())
