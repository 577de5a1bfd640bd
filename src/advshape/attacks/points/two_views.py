"""Attacks that fool the model on the cloud and also on a coarse view of it, so that the change transfers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, Best, PointAttack
from advshape.attacks.loop import Adam, descend
from advshape.core.model import Output
from advshape.errors import InputError
from advshape.kernels.backend import Backend


@dataclass(frozen=True)
class View:
    of: Callable[[Tensor], Tensor]
    """From [batch, points, 3] clouds to as many points."""
    goals: Batch
    """The same objects, with what the model should say of their views."""


@dataclass(frozen=True)
class TwoViews(PointAttack):
    steps: int = 200
    """At most, from each start. It stops once both goals are met by their margins."""
    starts: int = 2
    rate: float = 0.01
    confidence: float = 30.0
    """κ"""
    view_weight: float = 0.25
    """Gamma. The cloud itself has the rest."""
    distance_weight: float = 0.0
    """Of the whole change's L2."""

    def __post_init__(self) -> None:
        if self.steps < 0 or self.starts < 1 or not 0 < self.rate < torch.inf:
            raise InputError("it needs steps of 0 or more, at least 1 start, and a positive rate.")
        if not 0 <= self.view_weight <= 1:
            raise InputError("view_weight must be from 0 to 1.")
        if not (0 <= self.confidence < torch.inf and 0 <= self.distance_weight < torch.inf):
            raise InputError("confidence and distance_weight must be finite, and 0 or more.")

    def view(self, batch: Batch) -> View:
        raise NotImplementedError

    def limited(self, shifts: Tensor, budget: float) -> Tensor:
        raise NotImplementedError

    def run_batch(self, batch: Batch) -> list[Proposal]:
        problem = _Shifts(self, batch)
        taken = 0
        for start in range(self.starts):
            problem.restart()
            for step in islice(descend(problem, Adam(self.rate)), self.steps):
                taken += 1
                batch.report((start + step / self.steps) / self.starts)
                if batch.may_check(step) and problem.is_solved.all():
                    return batch.proposals(problem.best(), taken)
            with torch.no_grad():
                problem.loss()
        return batch.proposals(problem.best(), taken)


class _Shifts:
    def __init__(self, attack: TwoViews, batch: Batch) -> None:
        self._attack = attack
        self._batch = batch
        self._view = attack.view(batch)
        self._fooling_cloud = Best(batch.clean)
        self._fooling_both = Best(batch.clean)
        self.parameters = torch.zeros_like(batch.clean)

    def restart(self) -> None:
        self.parameters = self._batch.each(lambda task: task.rng.normal(0, 1e-7, task.cloud.points.shape))

    def loss(self) -> Tensor:
        attack, batch = self._attack, self._batch
        moved = batch.clean + self.parameters
        margins = batch.margin(moved)
        fooled = fooled_both = batch.is_fooled(margins, 0)
        losses = (1 - attack.view_weight) * self._hinge(margins, attack.confidence)
        if attack.view_weight:
            view_margins = self._view_margins(moved)
            fooled_both = fooled & batch.is_fooled(view_margins, 0)
            losses = losses + attack.view_weight * self._hinge(view_margins, attack.confidence)
        if attack.distance_weight:
            losses = losses + attack.distance_weight * self.parameters.norm(dim=(1, 2))
        self._fooling_cloud.offer(moved, fooled, losses)
        self._fooling_both.offer(moved, fooled_both, losses)
        return losses.sum()

    def projected(self) -> Tensor:
        return self._attack.limited(self.parameters, self._batch.budget)

    @property
    def is_solved(self) -> Tensor:
        return self._fooling_both.cost == 0

    def best(self) -> Tensor:
        """A cloud that fools the model is worth keeping, even if its view doesn't."""
        has_both = self._fooling_both.cost.isfinite()[:, None, None]
        return torch.where(has_both, self._fooling_both.points, self._fooling_cloud.points)

    def _hinge(self, margins: Tensor, confidence: float) -> Tensor:
        # Aiming past the margin that counts keeps the search from hovering just short of it.
        return (margins + max(confidence, 2 * self._batch.least_lead(0))).relu()

    def _view_margins(self, moved: Tensor) -> Tensor:
        batch = self._batch
        clouds = batch.clouds(self._view.of(moved), Backend.EXACT)
        # Under a name of its own, so that a slow purifier doesn't reuse what it made of the cloud itself.
        clouds = replace(clouds, sources=tuple(("view", source) for source in clouds.sources))
        # No detector will be shown the view, so its alarms don't count.
        return self._view.goals.margin_of(Output(batch.model(clouds, batch[0].rng).logits))
