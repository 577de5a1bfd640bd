"""Shift all points, as little as possible (Xiang et al., "Generating 3D Adversarial Point Clouds", CVPR 2019)."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from advshape.attacks.batch import Batch
from advshape.attacks.points.penalty_search import PenaltySearch, Space
from advshape.attacks.points.pgd import within
from advshape.core.constraints import L2, Constraint


@dataclass(frozen=True)
class Perturb(PenaltySearch):
    constraint: ClassVar[Constraint] = L2

    def weights(self) -> tuple[float, float]:
        return 10, 80

    def space(self, batch: Batch) -> Space:
        return Space(
            start=torch.zeros_like(batch.clean),
            cloud=batch.clean.add,
            distance=lambda shifts: shifts.norm(dim=(1, 2)),
            project=lambda shifts: within(shifts, batch.budget, "l2"),
        )
