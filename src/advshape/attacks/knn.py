"""The kNN attack of Tsai et al., "Robust Adversarial Objects against Deep Learning Models" (AAAI 2020)."""

from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Proposal, Task
from advshape.attacks.loop import Adam, descend
from advshape.attacks.losses import chamfer_sum, outlier_spacing_sum
from advshape.attacks.plane_normals import plane_normals
from advshape.errors import InputError
from advshape.geometry.cloud import subset
from advshape.kernels.backend import Backend
from advshape.kernels.shifts import outside_and_within


@dataclass(frozen=True)
class KNN:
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

    needs_solid: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.steps < 0 or self.rate <= 0 or not 1 <= self.neighbours <= 31:
            raise InputError("knn needs steps of 0 or more, a positive rate, and 1 to 31 neighbours.")

    def run(self, task: Task) -> Proposal:
        problem = MovedPoints(self, task)
        for step in islice(descend(problem, Adam(self.rate)), self.steps):
            task.report_progress(step / self.steps)
        return Proposal(self.steps, points=task.cloud.points + problem.parameters[0].detach().cpu().numpy())


class MovedPoints:
    """Every point of the cloud has a shift of its own."""

    def __init__(self, settings: KNN, task: Task, backend: Backend = Backend.FAST) -> None:
        self.settings, self.task, self.backend = settings, task, backend
        arrays = np.array([[task.cloud.points], [task.cloud.normals]], np.float32)
        self.original, self.normals = torch.from_numpy(arrays).to(task.victim.device)
        self.parameters = torch.zeros_like(self.original)

    def loss(self) -> Tensor:
        settings, task = self.settings, self.task
        moved = self.original + self.parameters
        rows = torch.from_numpy(subset(len(task.cloud), task.victim.points, task.rng)).to(moved.device)
        chosen = moved.index_select(1, rows)
        margin = task.goal.margin(task.victim.logits(self._as_seen(chosen, moved, rows), self.backend)).clamp(
            min=-settings.confidence
        )
        if margin.is_cpu and margin <= -settings.confidence:
            margin = margin.detach()  # Its gradient is zero, so the network's backward pass can be skipped.
        among = moved if settings.neighbours_among == "all" else chosen
        chamfer = chamfer_sum(chosen, self.original, self.backend)
        smoothing = outlier_spacing_sum(chosen, among, settings.neighbours, settings.outlier_sigmas, self.backend)
        return (margin + settings.chamfer_weight * chamfer + settings.smoothing_weight * smoothing).sum()

    def _as_seen(self, chosen: Tensor, moved: Tensor, rows: Tensor) -> Tensor:
        if not self.task.victim.normals:
            return chosen
        return torch.cat([chosen, plane_normals(chosen, moved, self.normals[:, rows], self.backend)], -1)

    def projected(self) -> Tensor:
        return outside_and_within(self.parameters, self.normals, self.task.budget, self.settings.inward, self.backend)
