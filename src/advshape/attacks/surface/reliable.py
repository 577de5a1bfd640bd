"""The search for the cheapest deformation that is reliable."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from advshape.attacks.base import Proposal, Task
from advshape.attacks.surface.balance import Balance
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.search import NoSolidError, Search
from advshape.geometry.mesh import Floats
from advshape.judge.candidates import Candidate, estimate
from advshape.sensing.conditions import Specimen

if TYPE_CHECKING:
    from advshape.attacks.surface.surface import Surface

TRACE = None


class CheapestReliable(Search):
    """It grows a deformation until the goal is safely met, refines that, and sizes it on fresh draws."""

    def __init__(self, task: Task, field: Field, settings: "Surface") -> None:
        super().__init__(task, field, Balance(settings.tuning), settings.clouds, settings.steps)
        self._settings = settings
        self._needed = NormalDist().inv_cdf(min(settings.reliability, 0.999))
        self._safety = self._needed + self.tuning.spare_safety
        self._held_at: int | None = None
        self._ends_at = settings.steps
        self._shortfalls: list[float] = []
        self._best: Candidate | None = None

    def aims(self, steps: Floats) -> float:
        return self._safety

    def rates(self, steps: Floats) -> Floats:
        start = self._ends_at / 2 if self._held_at is None else self._held_at
        return self._settings.rate * self.gait.rate * np.interp(steps, (start, self._ends_at), (1, self.tuning.least_rate_share))

    def after_round(self) -> None:
        tuning, standing = self.tuning, self.state.standing
        shortfall = standing.shortfall(self._safety).item()
        if TRACE is not None:
            TRACE.append(f"{shortfall:.1f}/{standing.distance.item()*1000:.0f}/{standing.weight.item():.3g}/p{self.planes}")
        if self._held_at is None:
            self._shortfalls.append(shortfall)
            if shortfall < tuning.nearly_safe:
                self._refine_for(self._settings.patience * (tuning.refining_steps + tuning.refining_share * self.steps))
            else:
                self._try_harder()
        is_dear = standing.distance.item() > tuning.symmetric_distance * self.task.budget and shortfall > -1
        if self.planes and is_dear and self.steps > tuning.round_steps:
            self.planes -= 1
        self.task.report_progress(self.steps / self._ends_at if self._held_at else 0.5 * self.steps / self._ends_at)
        if self.steps >= self._ends_at:
            self._conclude()

    def proposal(self) -> Proposal:
        found = self._best or self.solid(self.average)
        if found is None:
            raise NoSolidError
        return Proposal(self.steps, mesh=found.mesh)

    def _refine_for(self, steps: float) -> None:
        self._held_at = self.steps
        self._ends_at = min(self.steps + round(steps), self.most_steps)

    def _try_harder(self) -> None:
        tuning = self.tuning
        self.gait = tuning.gait.toward(tuning.hard_gait, np.interp(self.steps, tuning.hardening_steps, (0, 1)))
        if self.steps >= tuning.hardening_steps[1]:
            self.planes = 0
        if self.steps % tuning.steps_per_rehearsal == 0:
            self._try_sizes()
        rounds = tuning.lull_rounds * self._settings.patience
        if len(self._shortfalls) >= 2 * rounds:
            before, now = np.reshape(self._shortfalls[-2 * rounds :], (2, rounds)).mean(1)
            if now > tuning.hopeless and before - now < tuning.least_approach:
                self._ends_at = self.steps

    def _conclude(self) -> None:
        self._try_sizes()
        is_reliable = self._best is not None and self._best.success >= self._settings.reliability
        is_hopeless = self._best is not None and self._held_at is None
        self.is_over = is_reliable or is_hopeless or self.steps == self.most_steps
        self._safety += self.tuning.spare_safety
        self._refine_for(self.tuning.refining_steps / 2)

    def _try_sizes(self) -> None:
        """Keep the smallest multiple of the deformation that is reliable, or else the most successful so far."""
        task, tuning, required = self.task, self.tuning, self._settings.reliability
        size = 1.0
        if self._held_at is not None:  # Finishing is slow, so the first size comes from the deformation as it is.
            unfinished = Specimen(task.cloud, self.field.deformed(self.average))
            size = self._resized(size, estimate(task.model, task.goal, unfinished, task.threat, 0, task.rng, 2).safety)
        for _ in range(tuning.sizes):
            solid = self.solid(size * self.average)
            if solid is None:
                self.guards.tighten()
                return
            found = estimate(task.model, task.goal, solid, task.threat, required, task.rng, tuning.checking_rounds)
            if TRACE is not None:
                TRACE.append(f"[{size:.2f} z{found.safety:.1f} {found.success:.2f}]")
            if self._best is None or found.success >= self._best.success:
                self._best = Candidate(solid.index.mesh, found.success)
            if found.success >= required or self._held_at is None:
                return
            size = max(self._resized(size, found.safety), 1.03 * size)

    def _resized(self, size: float, safety: float) -> float:
        lack = self._needed + self.tuning.spare_safety - safety
        return size * float(np.exp(self.tuning.size_per_shortfall * np.clip(lack, -1.5, 1.5)))
