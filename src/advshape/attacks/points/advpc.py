"""Fool the model on an autoencoder's reconstruction too (Hamdi et al., "AdvPC: Transferable Adversarial Perturbations
on 3D Point Clouds", ECCV 2020)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from advshape.attacks.batch import Batch
from advshape.attacks.points.pgd import within
from advshape.attacks.points.two_views import TwoViews, View
from advshape.core.constraints import COORDINATE, Constraint
from advshape.core.goal import Goal
from advshape.models.zoo.autoencoder import POINTS, Pose, bundled_autoencoder

_SCATTER = 0.015
"""For a model that takes more points than are decoded, repeats are scattered by about a third of their spacing."""


@dataclass(frozen=True)
class AdvPC(TwoViews):
    constraint: ClassVar[Constraint] = COORDINATE._replace(default=lambda _: 0.18)
    is_untargeted: ClassVar[bool] = True

    def view(self, batch: Batch) -> View:
        """The reconstruction may be taken for any wrong class, whatever the target."""
        autoencoder = bundled_autoencoder(batch.clean.device)
        pose = Pose.of(batch.clean)
        places = torch.arange(batch.clean.shape[1], device=batch.clean.device)
        scatter = batch.each(lambda task: task.rng.normal(0, _SCATTER, task.cloud.points.shape))
        scatter = scatter * (places >= POINTS)[:, None]

        def reconstructed(points: Tensor) -> Tensor:
            return pose.undone(autoencoder(pose.applied(points)).index_select(1, places % POINTS) + scatter)

        untargeted = Batch(replace(task, goal=Goal(task.goal.label)) for task in batch)
        return View(reconstructed, untargeted)

    def limited(self, shifts: Tensor, budget: float) -> Tensor:
        return within(shifts, budget, "linf")
