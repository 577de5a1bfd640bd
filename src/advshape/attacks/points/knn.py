"""The kNN attack of Tsai et al., "Robust Adversarial Objects against Deep Learning Models" (AAAI 2020)."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Literal

import torch
from torch import Tensor

from advshape.attacks.base import Proposal
from advshape.attacks.loop import STEPS_PER_CHECK, Adam, descend
from advshape.attacks.points.batch import Batch, PointAttack
from advshape.attacks.points.losses import chamfer_and_smoothing
from advshape.attacks.subsets import many_subsets
from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.cuda.replay import replayed
from advshape.kernels.grouping import take
from advshape.kernels.shifts import outside_and_within
from advshape.models.victim import Victim

Subset = tuple[Tensor, Tensor | None]
"""One step's [batch, points] rows, and how far a defence moves them."""


@dataclass(frozen=True)
class KNN(PointAttack):
    steps: int = 2500
    rate: float = 0.001
    confidence: float = 15.0
    """κ"""
    chamfer_weight: float = 5.0
    """α"""
    smoothing_weight: float = 3.0
    """β"""
    neighbours: int = 5
    outlier_sigmas: float = 1.1
    neighbours_among: Literal["all", "subset"] = "all"
    inward: Literal["project", "reset"] = "project"

    exact: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.steps < 0 or self.rate <= 0 or not 1 <= self.neighbours <= 31:
            raise InputError("knn needs steps of 0 or more, a positive rate, and 1 to 31 neighbours.")

    def run_batch(self, batch: Batch) -> list[Proposal]:
        problem = self.problem(batch)
        with problem.recorded():
            for step in islice(descend(problem, Adam(self.rate)), self.steps):
                batch.report(step / self.steps)
        return batch.proposals(batch.clean + problem.parameters, self.steps)

    def problem(self, batch: Batch) -> "MovedPoints":
        return MovedPoints(self, batch)


class MovedPoints:
    """Every point of the cloud has a shift of its own."""

    def __init__(self, settings: KNN, batch: Batch, backend: Backend = Backend.FAST) -> None:
        self.settings, self.batch, self.backend = settings, batch, backend
        self.parameters, self._drawn = torch.zeros_like(batch.clean), deque[Subset]()
        self._replay: Callable[..., Tensor] | None = None

    def recorded(self) -> ExitStack:
        """Within this context, the loss is a CUDA graph if the victim allows it."""
        context, victim, (objects, size, _) = ExitStack(), self.batch.victim, self.parameters.shape
        if isinstance(victim, Victim) and victim.can_be_replayed:
            rows = torch.arange(victim.points, device=victim.device).repeat(objects, 1) % size
            self._replay = context.enter_context(replayed(self._loss, self.parameters, rows))
        return context

    def loss(self) -> Tensor:
        rows, offsets = self._next_subset()
        return self._replay(self.parameters, rows) if self._replay else self._loss(self.parameters, rows, offsets)

    def _loss(self, shifts: Tensor, rows: Tensor, offsets: Tensor | None = None) -> Tensor:
        settings, batch = self.settings, self.batch
        moved = batch.clean + shifts
        chosen = take(moved, rows)
        margin = batch.margin(chosen if offsets is None else chosen + offsets, self.backend, among=moved)
        among = moved if settings.neighbours_among == "all" else chosen
        chamfer, smoothing = chamfer_and_smoothing(
            chosen, batch.clean, among, settings.neighbours, settings.outlier_sigmas, self.backend
        )
        penalties = settings.chamfer_weight * chamfer + settings.smoothing_weight * smoothing
        if batch.is_on_cpu and max(margin.tolist()) <= -settings.confidence:
            return penalties.sum()  # The margin's gradient is zero, so the network's backward pass can be skipped.
        return (margin.clamp(min=-settings.confidence) + penalties).sum()

    def projected(self) -> Tensor:
        return outside_and_within(
            self.parameters, self.batch.normals, self.batch.budget, self.settings.inward, self.backend
        )

    def _next_subset(self) -> Subset:
        if not self._drawn:
            self._drawn.extend(self._subsets_ahead())
        return self._drawn.popleft()

    def _subsets_ahead(self) -> Iterator[Subset]:
        batch, (first, *_), count = self.batch, self.batch.tasks, self.batch.victim.points
        if opponent := first.sieving:
            kept = opponent.sieve(first.cloud.points + self.parameters[0].detach().cpu().numpy())
            for drawn in many_subsets(len(kept.rows), count, opponent.refresh, first.rng):
                rows, offsets = (torch.from_numpy(part[None, drawn]).to(batch.clean.device) for part in kept)
                yield rows, offsets.float()
        else:
            ahead = batch.each(lambda task: many_subsets(len(task.cloud), count, STEPS_PER_CHECK, task.rng))
            yield from ((rows, None) for rows in ahead.unbind(1))
