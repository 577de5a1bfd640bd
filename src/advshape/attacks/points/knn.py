"""The kNN attack of Tsai et al., "Robust Adversarial Objects against Deep Learning Models" (AAAI 2020)."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, PointAttack
from advshape.attacks.detector_lead import DetectorLead
from advshape.attacks.loop import STEPS_PER_CHECK, Adam, descend
from advshape.attacks.points.losses import chamfer_and_smoothing
from advshape.errors import InputError
from advshape.kernels.adam import adam_update
from advshape.kernels.backend import Backend
from advshape.kernels.cuda.replay import replayed
from advshape.kernels.grouping import take
from advshape.kernels.shifts import outside_and_within
from advshape.kernels.spacing import Penalties, subset_and_penalty
from advshape.models.classifier import Classifier
from advshape.sensing.conditions import Points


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
            for step in islice(descend(problem, _Adam(self.rate)), self.steps):
                batch.report(step / self.steps)
        return batch.proposals(batch.clean + problem.parameters, self.steps)

    def problem(self, batch: Batch) -> "MovedPoints":
        return MovedPoints(self, batch)


class _Adam(Adam):
    """With a kernel, since the cloud has ten times more points than the network sees."""

    def _update(self, parameters: Tensor, gradient: Tensor, rate: float) -> None:
        if Backend.FAST.is_compiled_for(parameters) and parameters.is_contiguous() and gradient.is_contiguous():
            adam_update(parameters, gradient, self._mean, self._power, rate, self.decays)
        else:
            super()._update(parameters, gradient, rate)


class MovedPoints:
    """Every point of the cloud has a shift of its own."""

    def __init__(self, settings: KNN, batch: Batch) -> None:
        self.settings = settings
        self.batch = batch
        self.parameters = torch.zeros_like(batch.clean)
        self._model = batch.model.sampled()
        self._lead = DetectorLead(batch[0].goal)
        subset = self._model.about.inputs._replace(whole=False)
        self._measurements = [Points().measure(task.clean, subset, task.rng) for task in batch]
        self._rows: deque[Tensor] = deque()
        self._replay: Callable[..., Tensor] | None = None

    def recorded(self) -> ExitStack:
        """Within this context, the loss is a CUDA graph if the model allows it."""
        context = ExitStack()
        if isinstance(self._model, Classifier) and self._model.can_be_replayed:
            # A graph takes no fresh random numbers, but the first point of a subset is a random one anyway.
            self._model = replace(self._model, findings=self._model.findings._replace(is_random=False))
            example = torch.arange(self._model.about.inputs.points) % self.parameters.shape[1]
            rows = example.repeat(len(self.batch), 1).to(self.parameters.device)
            self._replay = context.enter_context(replayed(self._loss, self.parameters, rows))
        return context

    def loss(self) -> Tensor:
        if not self._rows:  # Drawn ahead, so that a GPU seldom waits for them.
            ahead = [
                each.draw(STEPS_PER_CHECK, task.rng).rows
                for each, task in zip(self._measurements, self.batch, strict=True)
            ]
            self._rows.extend(torch.from_numpy(np.stack(ahead, 1)).to(self.parameters.device))
        return (self._replay or self._loss)(self.parameters, self._rows.popleft())

    def _loss(self, shifts: Tensor, rows: Tensor) -> Tensor:
        settings, batch = self.settings, self.batch
        moved = batch.clean + shifts
        chosen, penalties = self._subset_and_penalty(moved, rows)
        is_whole = self._model.about.inputs.whole
        clouds = batch.clouds(moved if is_whole else chosen, Backend.FAST, among=moved, is_whole=is_whole)
        output = self._model(clouds, batch[0].rng, Backend.FAST)
        margin = batch.margin_of(output) + self._lead.missing(output)
        if batch.is_on_cpu and max(margin.tolist()) <= -settings.confidence:
            return penalties.sum()  # The margin's gradient is zero, so the network's backward pass can be skipped.
        return (margin.clamp(min=-settings.confidence) + penalties).sum()

    def _subset_and_penalty(self, moved: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        settings, clean = self.settings, self.batch.clean
        weights = settings.chamfer_weight, settings.smoothing_weight
        smoothness = settings.neighbours, settings.outlier_sigmas
        if settings.neighbours_among == "all" and Backend.FAST.is_compiled_for(moved):
            return subset_and_penalty(moved, clean, rows, Penalties(*weights, *smoothness))
        chosen = take(moved, rows)
        among = moved if settings.neighbours_among == "all" else chosen
        chamfer, smoothing = chamfer_and_smoothing(chosen, clean, among, *smoothness, Backend.FAST)
        return chosen, weights[0] * chamfer + weights[1] * smoothing

    def projected(self) -> Tensor:
        batch = self.batch
        return outside_and_within(self.parameters, batch.normals, batch.budget, self.settings.inward, Backend.FAST)
