"""The surface attack: the smallest smooth deformation of the solid that works on any fresh scan of it."""

from dataclasses import dataclass
from itertools import islice
from statistics import NormalDist
from typing import ClassVar

from torch import Tensor

from advshape.attacks.base import Candidate, Proposal, Task
from advshape.attacks.loop import Adam, descend
from advshape.attacks.surface.objective import Deformation
from advshape.attacks.surface.plateau import Plateau
from advshape.core.constraints import SURFACE, Constraint
from advshape.errors import InputError
from advshape.kernels.shifts import dots

_RATE_HALF_LIFE, _LEAST_RATE_SHARE = 200, 0.2
_SPARE_SAFETY = 0.2
_SHARES = (0.93, 0.965, 1.0, 1.035, 1.07)
"""The sizes at which a settled deformation is tried, smallest first."""


@dataclass(frozen=True)
class Surface:
    steps: int = 1000
    """At most. The search stops when more steps no longer help."""
    reliability: float = 0.98
    """The share of fresh draws on which a candidate must work."""
    rate: float = 0.07
    """Adam's first rate, as a share of the budget."""
    cell: float = 0.06
    """The spacing of the control points, in radii. Smaller cells allow finer bumps."""
    clouds: int = 4
    """Drawn for each step."""
    patience: int = 1
    """Multiplies the length of the lull that ends the search."""

    needs_solid: ClassVar[bool] = True
    constraint: ClassVar[Constraint] = SURFACE

    def __post_init__(self) -> None:
        if self.steps < 0 or self.rate <= 0 or self.clouds < 2 or self.patience < 1:
            raise InputError("surface needs steps of 0 or more, a positive rate and patience, and at least 2 clouds.")
        if not (0.03 <= self.cell <= 1 and 0 < self.reliability <= 1):
            raise InputError("surface needs a cell from 0.03 to 1, and a reliability above 0 and at most 1.")

    def run(self, task: Task) -> Proposal:
        assert task.solid is not None
        safety = NormalDist().inv_cdf(min(self.reliability, 0.999)) + _SPARE_SAFETY
        problem, plateau = Deformation(task, task.solid, self.cell, self.clouds, safety), Plateau(self.patience)
        optimiser, average = _SmoothAdam(self.rate * task.budget), problem.parameters.clone()
        best, step = None, 0
        for step in islice(descend(problem, optimiser), self.steps):
            # The average of recent steps is free of their noise: closer to the clean solid, and more reliable.
            average.lerp_(problem.parameters, max(0.03, 4 / (step + 3)))
            left, decay = 1 - step / self.steps, 0.5 ** (problem.balance.steps_since_safe / _RATE_HALF_LIFE)
            optimiser.rate = self.rate * task.budget * max(min(decay, 2 * left), _LEAST_RATE_SHARE)
            task.report_progress(1 - left * decay)
            if plateau.reached(problem.balance.shortfall, problem.distance) or step == self.steps:
                best = self._best_size(problem, average, best)
                if best and (best.success >= self.reliability or plateau.is_far_from_safe):
                    break
                problem.balance.safety += 0.2
            elif step == 3 * self.steps // 4 and not task.verify(problem.untangled(average), 1.0):
                problem.walls.tighten()  # While there are still steps left to mend it.
        # A shrunken deformation would pass the checks, but then a failure of ours would look like robustness.
        best = best or task.verify(problem.untangled(average), 0.0)
        if best is None:
            raise InputError("no deformation of it passed the solid and print checks, so it was not evaluated.")
        return Proposal(step, mesh=best.mesh)

    def _best_size(self, problem: Deformation, controls: Tensor, best: Candidate | None) -> Candidate | None:
        """The smallest multiple of the deformation that is reliable, or else the most successful so far."""
        rejected = 0
        for share in _SHARES:
            found = problem.task.verify(problem.untangled(share * controls), self.reliability)
            rejected += found is None
            if rejected == 2:  # Larger ones would fail too, and mending them is slow.
                problem.walls.tighten()
                break
            if found and found.success >= self.reliability:
                return found
            if found and (best is None or found.success >= best.success):
                best = found
        return best


class _SmoothAdam(Adam):
    """One second moment for each control point, with their mean added.

    Plain Adam would move points that the victim barely notices as fast as those that matter.
    """

    decays, powers = (0.9, 0.99), 1

    def _update(self, parameters: Tensor, gradient: Tensor, rate: float) -> None:
        mean, power = self._moments
        mean.lerp_(gradient, 1 - self.decays[0])
        power.lerp_(dots(gradient, gradient), 1 - self.decays[1])
        scale = (power + power.sum() / power.count_nonzero().clamp(min=1) + 1e-30).sqrt()
        parameters.addcdiv_(mean, scale, value=-rate)
