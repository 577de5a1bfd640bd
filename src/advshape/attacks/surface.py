"""The surface attack: the smallest smooth deformation of the solid that works on any fresh scan of it."""

from dataclasses import dataclass
from itertools import islice
from statistics import NormalDist
from typing import ClassVar

import numpy as np
from torch import Tensor

from advshape.attacks.base import Candidate, Proposal, Task
from advshape.attacks.deformation import Deformation
from advshape.attacks.loop import Adam, descend
from advshape.attacks.projections import dots
from advshape.errors import InputError
from advshape.geometry.mesh import Mesh

_ROUND = 40
"""Steps between looks at a candidate."""
_WORTHWHILE = 0.95
"""A candidate is tried only if it promises at most this share of the best one's distance."""
_PATIENCE = 2
_RATE_HALF_LIFE, _LEAST_RATE_SHARE = 80, 0.2


@dataclass(frozen=True)
class Surface:
    steps: int = 800
    """At most. The search stops when more steps no longer help."""
    reliability: float = 0.985
    """The share of fresh draws on which a candidate must work."""
    rate: float = 0.05
    """Adam's first rate, as a share of the budget."""
    cell: float = 0.06
    """The spacing of the control points, in radii. Smaller cells allow finer bumps."""
    clouds: int = 4
    """Drawn for each step."""

    needs_solid: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if (
            self.steps < 0
            or self.rate <= 0
            or self.clouds < 2
            or not 0.03 <= self.cell <= 1
            or not 0 < self.reliability <= 1
        ):
            raise InputError(
                "surface needs steps >= 0, rate > 0, clouds >= 2, cell in [0.03, 1] and reliability in (0, 1]."
            )

    def run(self, task: Task) -> Proposal:
        assert task.solid is not None
        safety = NormalDist().inv_cdf(min(0.6 + 0.4 * self.reliability, 0.999))
        problem, optimiser = (
            Deformation(task, task.solid, self.cell, self.clouds, safety),
            _SmoothAdam(self.rate * task.budget),
        )
        keeper, average, step = _Keeper(problem, self.reliability), problem.parameters.clone(), 0
        for step in islice(descend(problem, optimiser), self.steps):
            # The average of recent steps is free of their noise: closer to the clean solid, and more reliable.
            average.lerp_(problem.parameters, max(0.05, 2 / (step + 1)))
            decay = 0.5 ** (problem.balance.steps_since_safe / _RATE_HALF_LIFE)
            optimiser.rate = self.rate * task.budget * max(min(decay, 2 * (1 - step / self.steps)), _LEAST_RATE_SHARE)
            task.report_progress(1 - (1 - step / self.steps) * 0.5 ** (problem.balance.steps_since_safe / 100))
            if step % _ROUND == 0 or step == self.steps:
                keeper.consider(average)
                if keeper.idle_rounds >= _PATIENCE:
                    break
        return Proposal(step, mesh=keeper.final(average).mesh)


class _SmoothAdam(Adam):
    """One second moment for each control point, with their mean added.

    Plain Adam would move points that the victim barely notices as fast as those that matter.
    """

    decays = 0.9, 0.99

    def _squared(self, gradient: Tensor) -> Tensor:
        return dots(gradient, gradient)

    def _scale(self, power: Tensor) -> Tensor:
        return (power + power.sum() / power.count_nonzero().clamp(min=1) + 1e-30).sqrt()


class _Keeper:
    """Holds the best verified candidate: the most successful, and among the reliable ones the closest."""

    def __init__(self, problem: Deformation, reliability: float) -> None:
        self._problem, self._reliability = problem, reliability
        self._best: Candidate | None = None
        self._best_shift, self.idle_rounds = 0.0, 0

    def consider(self, controls: Tensor) -> None:
        problem, balance, best = self._problem, self._problem.balance, self._best
        if balance.mean > -balance.spread:
            return
        mesh = problem.warp.deformed(problem.solid, controls)
        shift = _mean_normal_shift(problem.solid, mesh)
        have_reliable = best is not None and best.success >= self._reliability
        if have_reliable and shift > _WORTHWHILE * self._best_shift:
            self.idle_rounds += 1
            return
        found = problem.task.verify(mesh, min(best.success, self._reliability) if best else 0.0)
        if found and not (best and have_reliable and found.distance > best.distance):
            self._best, self._best_shift, self.idle_rounds = found, shift, 0
        else:
            self.idle_rounds += have_reliable
        if balance.steps_since_safe and not (found and found.success >= self._reliability):
            balance.safety += 0.15

    def final(self, controls: Tensor) -> Candidate:
        """The best candidate or, failing that, as much of the last deformation as passes the checks."""
        problem = self._problem
        if self._best and self._best.success >= self._reliability:
            return self._best
        for share in (1.0, 0.97, 0.9, 0.8, 0.6):
            if found := problem.task.verify(problem.warp.deformed(problem.solid, share * controls), 0.0):
                return found if self._best is None or found.success >= self._best.success else self._best
        if self._best is None:
            raise InputError("no deformation of it passed the solid and print checks, so it was not evaluated.")
        return self._best


def _mean_normal_shift(clean: Mesh, deformed: Mesh) -> float:
    outward = np.einsum("ij,ij->i", deformed.face_centres - clean.face_centres, clean.face_normals)
    return float(np.average(np.abs(outward), weights=clean.face_areas))
