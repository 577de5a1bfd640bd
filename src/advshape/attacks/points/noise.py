"""Random shifts that use the whole budget: the baseline that any attack should beat."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch.nn.functional as F

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, PointAttack
from advshape.attacks.points.pgd import within
from advshape.core.constraints import COORDINATE, L2, SHIFT, Constraint
from advshape.core.model import Access


@dataclass(frozen=True)
class Noise(PointAttack):
    limit: Literal["shift", "l2", "coordinate"] = "shift"

    needs: ClassVar[Access] = "labels"
    is_untargeted: ClassVar[bool] = True

    @property
    def constraint(self) -> Constraint:
        return {"shift": SHIFT, "l2": L2, "coordinate": COORDINATE}[self.limit]

    def run_batch(self, batch: Batch) -> list[Proposal]:
        shifts = batch.budget * batch.each(lambda task: task.rng.normal(size=task.cloud.points.shape))
        if self.limit == "shift":
            return batch.proposals(batch.clean + batch.budget * F.normalize(shifts, dim=2), 0)
        limited = within(shifts, batch.budget, "l2") if self.limit == "l2" else batch.budget * shifts.sign()
        return batch.proposals(batch.clean + limited, 0)
