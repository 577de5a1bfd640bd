"""The search for the cheapest deformation that is reliable."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from advshape.attacks.base import Proposal, Task
from advshape.attacks.surface.balance import Balance
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.search import NoSolidError, Search
from advshape.geometry.mesh import Floats
from advshape.judge.candidates import Candidate, Estimate, estimate
from advshape.sensing.conditions import Specimen

if TYPE_CHECKING:
    from advshape.attacks.surface.surface import Surface

_SMALLER = 0.93, 0.85
_MOST_CORRECTION = 1.5
"""In standard deviations. Further out, the margin no longer follows the size."""


class CheapestReliable(Search):
    """It grows a deformation until the goal is safely met, refines that, and sizes it on fresh draws."""

    def __init__(self, task: Task, field: Field, settings: "Surface") -> None:
        super().__init__(task, field, Balance(settings.tuning), settings.clouds, settings.tuning.most_steps)
        self._settings = settings
        self._safety = NormalDist().inv_cdf(min(settings.reliability, 0.999)) + self.tuning.spare_safety
        self._aim = self._safety
        self._met_at: int | None = None
        self._ends_at = self.most_steps
        self._shortfalls: list[float] = []
        self._best: Candidate | None = None

    def aims(self, steps: Floats) -> float:
        return self._aim

    def rates(self, steps: Floats) -> Floats:
        start = self._met_at or self._ends_at / 2
        decay = np.interp(steps, (start, self._ends_at), (1, self.tuning.least_rate_share))
        return self._settings.rate * self.shape.rate * decay

    def after_round(self) -> None:
        tuning, standing = self.tuning, self.state.standing
        shortfall = standing.shortfall(self._aim).item()
        distance = standing.distance.item() / self.task.budget
        if self._met_at is None and shortfall < tuning.nearly_safe:
            steps = tuning.refining_steps * max(distance / tuning.dear_distance, 1) + tuning.refining_share * self.steps
            self._refine_for(tuning.patience * steps)
        elif self._met_at is None:
            self._try_harder(shortfall)
        if self.shape != tuning.shape and self.steps % tuning.steps_per_untangling == 0:
            self.state = self.state._replace(
                controls=self.guards.untangled(self.state.controls.cpu(), rounds=3).to(self.state.controls)
            )
        # The first steps overshoot, and then a large distance is not the symmetry's doing.
        if self.planes and distance > tuning.symmetric_distance and shortfall > -1:
            self.planes -= 1
        self.task.report_progress((1 if self._met_at else 0.5) * self.steps / self._ends_at)
        if self.steps >= self._ends_at:
            self._conclude()

    def proposal(self) -> Proposal:
        found = self._best or self.solid(self.average)
        if found is None:
            raise NoSolidError
        return Proposal(self.steps, mesh=found.mesh)

    def _refine_for(self, steps: float) -> None:
        self._met_at = self.steps
        rounds = max(round(steps / self.tuning.round_steps), 1)
        self._ends_at = min(self.steps + rounds * self.tuning.round_steps, self.most_steps)

    def _try_harder(self, shortfall: float) -> None:
        tuning = self.tuning
        effort = float(np.interp(self.steps, tuning.hard_steps, (0, 1)))
        self.shape = tuning.shape.toward(tuning.hard_shape, effort)
        if effort == 1:
            self.planes = 0
        self._shortfalls.append(shortfall)
        rounds = tuning.lull_rounds * tuning.patience
        if len(self._shortfalls) >= 2 * rounds:
            before, now = np.reshape(self._shortfalls[-2 * rounds :], (2, rounds)).mean(1)
            if now > tuning.hopeless and before - now < tuning.least_approach:
                self._ends_at = self.steps
        if self.steps % tuning.steps_per_rehearsal == 0 and self.steps < self._ends_at:
            self._try(1.0)

    def _conclude(self) -> None:
        """If no size is reliable and steps are left, it goes on with more to spare."""
        if self._met_at is None:
            self._try(1.0)
        else:
            self._try_sizes()
        is_done = self._best is not None and (self._met_at is None or self._best.success >= self._settings.reliability)
        self.is_over = is_done or self.steps == self.most_steps
        self._aim += self.tuning.spare_safety
        self._refine_for(self.tuning.refining_steps / 2)

    def _try_sizes(self) -> None:
        # Finishing is slow, so the first size comes from the deformation as it is.
        unfinished = Specimen(self.task.cloud, self.field.deformed(self.average))
        size = self._correction(self._estimate(unfinished, 0.0, rounds=2))
        for _ in range(self.tuning.sizes):
            found = self._try(size)
            if found is None or found.success >= self._settings.reliability:
                return
            size *= max(self._correction(found), 1.03)

    def _try(self, size: float) -> Estimate | None:
        """Finish that multiple of the deformation, and keep it if it is the most successful so far."""
        if solid := self.solid(size * self.average):
            return self._offer(solid, least_success=0.0)
        self.guards.tighten()
        # One that had to be shrunk counts only if it works, or else a failure of ours would look like robustness.
        if solid := next(filter(None, (self.solid(share * size * self.average) for share in _SMALLER)), None):
            self._offer(solid, least_success=0.5)
        return None

    def _offer(self, solid: Specimen, least_success: float) -> Estimate:
        found = self._estimate(solid, self._settings.reliability, rounds=4)
        if found.success >= max(least_success, self._best.success if self._best else 0):
            self._best = Candidate(solid.index.mesh, found.success)
        return found

    def _estimate(self, solid: Specimen, required: float, rounds: int) -> Estimate:
        task = self.task
        return estimate(task.model, task.goal, solid, task.threat, required, task.rng, rounds)

    def _correction(self, found: Estimate) -> float:
        lack = np.clip(self._safety - found.safety, -_MOST_CORRECTION, _MOST_CORRECTION)
        return float(np.exp(self.tuning.size_per_shortfall * lack))
