"""Points slide along the surface (Huang et al., "Shape-invariant 3D Adversarial Point Clouds", CVPR 2022)."""

import math
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from advshape.attacks.base import Proposal
from advshape.attacks.batch import Batch, PointAttack
from advshape.attacks.loop import Steepest
from advshape.attacks.points.pgd import Bounded
from advshape.attacks.points.plane_normals import plane_normals
from advshape.core.constraints import WIDE_COORDINATE, Constraint
from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.shifts import dots

_NEIGHBOURS = 20


@dataclass(frozen=True)
class SIAdv(PointAttack):
    steps: int = 50
    rate: float = 0.007
    """A step's root mean square over all coordinates."""
    confidence: float = math.inf

    constraint: ClassVar[Constraint] = WIDE_COORDINATE
    is_untargeted: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.steps < 0 or self.rate <= 0:
            raise InputError("si-adv needs steps of 0 or more, and a positive rate.")

    def run_batch(self, batch: Batch) -> list[Proposal]:
        optimiser = Steepest(self.rate * batch.clean[0].numel() ** 0.5, "l2")
        return _Sliding(batch, "linf", self.confidence).solve(optimiser, self.steps)


class _Sliding(Bounded):
    def loss(self) -> Tensor:
        if self.parameters.requires_grad:
            moved = self.batch.clean + self.parameters.detach()
            normals = plane_normals(moved, moved, self.batch.normals, Backend.EXACT, _NEIGHBOURS)
            self.parameters.register_hook(lambda gradient: gradient - dots(gradient, normals) * normals)
        return super().loss()
