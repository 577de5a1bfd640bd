"""Add a few tight clusters of points (Xiang et al., "Generating 3D Adversarial Point Clouds", CVPR 2019)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from advshape.attacks.batch import Batch
from advshape.attacks.points.add import critical_points
from advshape.attacks.points.losses import squared_to_nearest
from advshape.attacks.points.penalty_search import PenaltySearch, Space
from advshape.core.constraints import ADDED, Constraint
from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import farthest_points, take
from advshape.kernels.neighbours import nearest

_CANDIDATES, _CHAMFER_WEIGHT = 128, 0.1


@dataclass(frozen=True)
class Cluster(PenaltySearch):
    searches: int = 5
    clusters: int = 3
    """They share the budget equally."""

    constraint: ClassVar[Constraint] = ADDED._replace(default=lambda _: 96)

    def weights(self) -> tuple[float, float]:
        return 5, 30

    def space(self, batch: Batch) -> Space:
        if not 1 <= self.clusters <= batch.budget <= self.clusters * batch.clean.shape[1]:
            raise InputError("each cluster needs at least one point of the budget, and no more than the cloud has.")
        critical = critical_points(batch, _CANDIDATES)
        seeds = take(critical, farthest_points(critical, self.clusters, Backend.EXACT))
        members = nearest(seeds, batch.clean, int(batch.budget) // self.clusters, Backend.EXACT)

        def distance(added: Tensor) -> Tensor:
            groups = added.unflatten(1, (self.clusters, -1))
            widths = ((groups[:, :, None] - groups[:, :, :, None]).square().sum(-1).amax((2, 3)) + 1e-12).sqrt()
            return widths.sum(1) + _CHAMFER_WEIGHT * squared_to_nearest(added, batch.clean).mean(1)

        return Space(take(batch.clean, members.flatten(1)), lambda added: torch.cat([batch.clean, added], 1), distance)
