"""Add points near the surface (Xiang et al., "Generating 3D Adversarial Point Clouds", CVPR 2019)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from advshape.attacks.batch import Batch
from advshape.attacks.points.losses import squared_to_nearest
from advshape.attacks.points.penalty_search import PenaltySearch, Space
from advshape.core.constraints import ADDED, Constraint
from advshape.kernels.grouping import take


@dataclass(frozen=True)
class Add(PenaltySearch):
    penalty: Literal["chamfer", "hausdorff"] = "chamfer"

    constraint: ClassVar[Constraint] = ADDED

    def weights(self) -> tuple[float, float]:
        return (5e3, 4e4) if self.penalty == "chamfer" else (200, 900)

    def space(self, batch: Batch) -> Space:
        reduce = torch.mean if self.penalty == "chamfer" else torch.amax
        return Space(
            start=critical_points(batch, int(batch.budget)),
            cloud=lambda added: torch.cat([batch.clean, added], 1),
            distance=lambda added: reduce(squared_to_nearest(added, batch.clean), 1),
        )


def critical_points(batch: Batch, count: int) -> Tensor:
    """[batch, count, 3]: the clean points that the margin depends on most."""
    ranked = batch.gradient(batch.clean)[1].norm(dim=2).argsort(dim=1, descending=True, stable=True)
    return take(batch.clean, ranked[:, torch.arange(count) % ranked.shape[1]])
