"""Trades the cost of a change against its success while a search runs. All tensors have a value for each object."""

from typing import NamedTuple

import torch
from torch import Tensor

from advshape.attacks.surface.tuning import Tuning

_COST_PER_DISTANCE = 1.15
"""The objective also counts sliding, so its distance is this much larger than the judge's."""


class Standing(NamedTuple):
    """Running means over the last few steps, and the weight that they have led to."""

    weight: Tensor
    margin: Tensor
    variance: Tensor
    """Of the margin, between clouds."""
    distance: Tensor
    strength: Tensor
    """The length of one cloud's gradient."""

    @classmethod
    def at_first(cls, weight: float) -> "Standing":
        return cls(*torch.tensor([weight, 0, 0, 0, 0], dtype=torch.float32))

    @property
    def spread(self) -> Tensor:
        # A model that ignores the sampling has no variance at all.
        return self.variance.sqrt() + 1e-3 * self.margin.abs() + 1e-30

    def shortfall(self, safety: Tensor | float) -> Tensor:
        return self.margin / self.spread + safety

    def observe(self, margins: Tensor, distance: Tensor, steps: Tensor, tuning: Tuning) -> None:
        """[objects, clouds] margins, after so many steps."""
        self.margin.lerp_(margins.mean(1), (1 / steps).clamp(min=tuning.margin_memory))
        self.variance.lerp_(margins.var(1), (1 / steps).clamp(min=tuning.variance_memory))
        self.distance.copy_(distance)


class Balance:
    """Raises the weight on the cost while margins are safely negative, and lowers it otherwise.

    Safety is counted in standard deviations of the margin between clouds. That is far less noisy than
    counting rare failures, and means the same for any scale of logits.
    """

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning

    def steer(self, standing: Standing, aim: Tensor) -> None:
        change = self.tuning.pace * self._room(standing, aim)
        standing.weight.mul_(change.exp()).clamp_(min=self.tuning.least_weight)

    def shares(self, standing: Standing, aim: Tensor, margins: Tensor) -> Tensor:
        """Each cloud's share in the loss: from 1 for one that fails to 0 for one that is safe."""
        shares = torch.sigmoid(2 * (margins / standing.spread[:, None] + aim[:, None] - 1))
        return shares.where(shares > self.tuning.least_share, 0)

    def _room(self, standing: Standing, aim: Tensor) -> Tensor:
        """From -1, where the change must grow, to 1, where it may shrink. The `aim` is the safety."""
        return -standing.shortfall(aim).clamp(-1, 1)


class AtDistance(Balance):
    """Holds the mean distance at the `aim`, however well the goal is met."""

    def shares(self, standing: Standing, aim: Tensor, margins: Tensor) -> Tensor:
        return torch.ones_like(margins)

    def _room(self, standing: Standing, aim: Tensor) -> Tensor:
        excess = standing.distance / (_COST_PER_DISTANCE * aim) - 1
        return (3 * excess).clamp(-0.5, 1)
