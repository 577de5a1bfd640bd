"""Carlini and Wagner's scheme: minimise failure + weight · distance, and search for the largest weight that works."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, Best, PointAttack
from advshape.attacks.loop import Adam, descend
from advshape.core.model import Output
from advshape.errors import InputError

_ROUND, _LEAST_GAIN = 50, 0.01
"""A search ends when a round of steps lowers no object's best loss by this share."""


class Space(NamedTuple):
    """A parameterisation. Each function takes the parameters; `project` gives them back within the budget."""

    start: Tensor
    cloud: Callable[[Tensor], Tensor]
    distance: Callable[[Tensor], Tensor]
    project: Callable[[Tensor], Tensor] = torch.clone
    penalty: Callable[[Tensor, Tensor], Tensor] | None = None
    """Of the parameters and their cloud. It is weighted as the distance is, but doesn't rank the results."""


@dataclass(frozen=True)
class PenaltySearch(PointAttack):
    steps: int = 500
    """At most, in each search."""
    searches: int = 10
    rate: float = 0.01
    confidence: float = 0.0
    """κ"""

    def __post_init__(self) -> None:
        if self.steps < 0 or self.searches < 1 or self.rate <= 0:
            raise InputError("it needs steps of 0 or more, at least 1 search, and a positive rate.")

    def space(self, batch: Batch) -> Space:
        raise NotImplementedError

    def weights(self) -> tuple[float, float]:
        """The first, and the largest."""
        raise NotImplementedError

    def fresh_start(self, batch: Batch, space: Space) -> Tensor:
        """The parameters that a search begins with."""
        return space.start + batch.each(lambda task: task.rng.normal(0, 1e-7, space.start.shape[1:]))

    def failure(self, batch: Batch, output: Output) -> Tensor:
        # Aiming past the margin that counts keeps the search from hovering just short of it.
        return (batch.margin_of(output) + 2 * batch.least_lead(self.confidence)).relu()

    def run_batch(self, batch: Batch) -> list[Proposal]:
        space = self.space(batch)
        taken = 0
        best = Best(space.cloud(space.start))
        if (
            batch.is_on_cpu
            and batch.is_fooled(batch.margin(best.points), self.confidence).all()
            and not space.distance(space.start).any()
        ):
            return batch.proposals(best.points, 0)
        low, weight, high = (batch.clean.new_full((len(batch),), value) for value in (0, *self.weights()))
        for search in range(self.searches):
            problem = _Weighted(self, batch, space, weight, best)
            for step in islice(descend(problem, Adam(self.rate)), self.steps):
                taken += 1
                batch.report((search + step / self.steps) / self.searches)
                if step % _ROUND == 0 and problem.has_stalled():
                    break
            low, high = weight.where(problem.worked, low), high.where(problem.worked, weight)
            weight = torch.where(high.isinf(), 2 * weight, (low + high) / 2)
        return batch.proposals(best.points, taken)


class _Weighted:
    def __init__(self, attack: PenaltySearch, batch: Batch, space: Space, weight: Tensor, best: Best) -> None:
        self._attack = attack
        self._batch = batch
        self._space = space
        self._weight = weight
        self._best = best
        self.parameters = attack.fresh_start(batch, space)
        self.worked = torch.zeros_like(weight, dtype=torch.bool)
        self._lowest = self._earlier = torch.full_like(weight, torch.inf)

    def loss(self) -> Tensor:
        batch = self._batch
        cloud = self._space.cloud(self.parameters)
        distance = self._space.distance(self.parameters)
        output = batch.output(cloud)
        fooled = batch.is_fooled(batch.margin_of(output), self._attack.confidence)
        self._best.offer(cloud, fooled, distance)
        if self._space.penalty:
            distance = distance + self._space.penalty(self.parameters, cloud)
        losses = self._attack.failure(batch, output) + self._weight * distance
        self.worked = self.worked | fooled
        self._lowest = self._lowest.minimum(losses.detach())
        return losses.sum()

    def projected(self) -> Tensor:
        return self._space.project(self.parameters)

    def has_stalled(self) -> bool:
        earlier, self._earlier = self._earlier, self._lowest
        return bool((self._lowest >= (1 - _LEAST_GAIN) * earlier).all())
