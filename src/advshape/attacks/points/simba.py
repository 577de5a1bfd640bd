"""Random search on the scores alone, after Guo et al., "Simple Black-box Adversarial Attacks" (ICML 2019).

A single point rarely changes a pooled score, so each trial moves a small patch.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, Best, PointAttack
from advshape.core.constraints import WIDE_COORDINATE, Constraint
from advshape.core.model import Access
from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.neighbours import nearest


@dataclass(frozen=True)
class SimBA(PointAttack):
    steps: int = 2000
    """Queries, at most. It stops once the goal is met."""
    patch: int = 8
    confidence: float = 0.0

    constraint: ClassVar[Constraint] = WIDE_COORDINATE
    needs: ClassVar[Access] = "scores"
    is_untargeted: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.steps < 0 or not 1 <= self.patch <= 32:
            raise InputError("simba needs steps of 0 or more, and a patch of 1 to 32 points.")

    @torch.no_grad()
    def run_batch(self, batch: Batch) -> list[Proposal]:
        clean = batch.clean
        best = Best(clean)
        pairs = self.steps // 2 + 1
        patches = nearest(clean, clean, self.patch, Backend.EXACT)
        centres = batch.each(lambda task: task.rng.integers(clean.shape[1], size=(pairs, 1, 1)))
        moves = batch.budget * batch.each(lambda task: task.rng.uniform(-1, 1, (pairs, 1, 3)))
        current = clean
        lowest = batch.margin(clean)
        step = 0
        best.offer(clean, batch.is_fooled(lowest, self.confidence))
        while step < self.steps and not (batch.may_check(step) and best.all_found):
            rows = patches.gather(1, centres[:, step // 2].expand(-1, 1, self.patch)).mT.expand(-1, -1, 3)
            trial = current.scatter(1, rows, clean.gather(1, rows) + (-1) ** step * moves[:, step // 2])
            margins = batch.margin(trial)
            current = trial.where((margins < lowest)[:, None, None], current)
            lowest = margins.minimum(lowest)
            best.offer(current, batch.is_fooled(lowest, self.confidence))
            step += 1
            batch.report(step / self.steps)
        return batch.proposals(best.points, step)
