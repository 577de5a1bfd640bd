"""Drop the points that matter most (Zheng et al., "PointCloud Saliency Maps", ICCV 2019)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, PointAttack
from advshape.core.constraints import DROPPED, Constraint
from advshape.errors import InputError
from advshape.kernels.grouping import take


@dataclass(frozen=True)
class Drop(PointAttack):
    steps: int = 40
    """The rounds that share the budget."""
    confidence: float = math.inf
    """It stops once the goal is met by this margin."""

    constraint: ClassVar[Constraint] = DROPPED
    is_untargeted: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.steps < 0:
            raise InputError("drop needs steps of 0 or more.")

    def run_batch(self, batch: Batch) -> list[Proposal]:
        kept, steps = self.kept_rows(batch)
        return [Proposal(steps, task.cloud.points[rows]) for task, rows in zip(batch, kept.cpu().numpy(), strict=True)]

    def kept_rows(self, batch: Batch) -> tuple[Tensor, int]:
        """[batch, points] flags, and the rounds that were taken."""
        size = batch.clean.shape[1]
        if size - batch.budget < 32:
            raise InputError(f"drop must leave 32 of the {size} points.")
        left = torch.arange(size, device=batch.clean.device).expand(len(batch), -1)
        kept = torch.ones_like(left, dtype=torch.bool)
        done = torch.zeros_like(kept[:, :1])
        step = 0
        for step, dropped in enumerate(np.linspace(0, batch.budget, self.steps + 1)[1:].astype(int), 1):
            points = take(batch.clean, left)
            margins, gradient = batch.gradient(points)
            done = done | batch.is_fooled(margins, self.confidence)[:, None]
            if batch.may_check(step) and done.all():
                break
            least_salient = saliency(points, gradient).topk(size - dropped, largest=False).indices
            left = left.gather(1, least_salient.sort().values)
            kept = kept.where(done, torch.zeros_like(kept).scatter(1, left, True))
            batch.report(step / self.steps)
        return kept, step


def saliency(points: Tensor, gradient: Tensor) -> Tensor:
    """[batch, points]. Dropping a point is like moving it to the centre, where it wins no maximum."""
    outward = points - points.median(1, keepdim=True).values
    return (gradient * outward).sum(2) * outward.norm(dim=2)
