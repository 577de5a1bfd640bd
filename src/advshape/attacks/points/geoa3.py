"""Keep the local geometry (Wen et al., "Geometry-Aware Generation of Adversarial Point Clouds", TPAMI 2020)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.batch import Batch
from advshape.attacks.points.losses import curvature, squared_to_nearest
from advshape.attacks.points.penalty_search import PenaltySearch, Space
from advshape.core.constraints import SHIFT, Constraint
from advshape.core.model import Output
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest
from advshape.kernels.shifts import within_budget

_NEIGHBOURS = 16


@dataclass(frozen=True)
class GeoA3(PenaltySearch):
    hausdorff_weight: float = 0.1
    curvature_weight: float = 1.0

    constraint: ClassVar[Constraint] = SHIFT

    def weights(self) -> tuple[float, float]:
        return 10, torch.inf

    def failure(self, batch: Batch, output: Output) -> Tensor:
        """Cross-entropy with the target, or with all classes but the label taken as one."""
        return F.softplus(batch.margin_of(output, smooth=True) + batch.least_lead(self.confidence))

    def space(self, batch: Batch) -> Space:
        clean = batch.clean
        clean_curvature = curvature(clean, batch.normals, _NEIGHBOURS)

        def distance(shifts: Tensor) -> Tensor:
            moved = clean + shifts
            partners = nearest(moved, clean, 1, Backend.EXACT)[..., 0]
            onto_clean = (moved - take(clean, partners)).square().sum(2)
            bending = curvature(moved, take(batch.normals, partners), _NEIGHBOURS) - clean_curvature.gather(1, partners)
            chamfer = onto_clean.mean(1) + squared_to_nearest(clean, moved).mean(1)
            return (
                chamfer + self.hausdorff_weight * onto_clean.amax(1) + self.curvature_weight * bending.square().mean(1)
            )

        return Space(torch.zeros_like(clean), clean.add, distance, lambda shifts: within_budget(shifts, batch.budget))
