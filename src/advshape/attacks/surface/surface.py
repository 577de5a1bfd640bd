"""The surface attack: the smallest smooth deformation of the solid that works on any fresh scan of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

from advshape.attacks.base import Proposal, Task
from advshape.attacks.surface.balance import Balance
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.objective import Objective
from advshape.attacks.surface.plateau import Plateau
from advshape.attacks.surface.search import NoSolidError, Search, run_searches
from advshape.attacks.surface.tuning import Tuning
from advshape.core.constraints import SURFACE, Constraint
from advshape.errors import InputError
from advshape.judge.candidates import Candidate, estimate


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
    tuning: ClassVar[Tuning] = Tuning()

    def __post_init__(self) -> None:
        if self.steps < 0 or self.rate <= 0 or self.clouds < 2 or self.patience < 1:
            raise InputError("surface needs steps of 0 or more, a positive rate and patience, and at least 2 clouds.")
        if not (0.03 <= self.cell <= 1 and 0 < self.reliability <= 1):
            raise InputError("surface needs a cell from 0.03 to 1, and a reliability above 0 and at most 1.")

    def run(self, task: Task) -> Proposal:
        return self.run_batch([task])[0]

    def run_batch(self, tasks: Sequence[Task]) -> list[Proposal]:
        searches = [_SmallestReliable(task, self) for task in tasks]
        run_searches(searches, tasks[0].model.sampled())
        return [search.proposal() for search in searches]


class _SmallestReliable(Search):
    def __init__(self, task: Task, settings: Surface) -> None:
        tuning = settings.tuning
        safety = NormalDist().inv_cdf(min(settings.reliability, 0.999)) + tuning.spare_safety
        field = Field.around(task, settings.cell, tuning.base_spare)
        objective = Objective(task, field, Balance(safety, tuning), settings.clouds, tuning)
        super().__init__(task, objective, settings.rate, settings.steps, tuning)
        self._reliability = settings.reliability
        self._plateau = Plateau(settings.patience, tuning)
        self._best: Candidate | None = None

    def after_step(self) -> None:
        super().after_step()
        balance = self.objective.balance
        if self._plateau.reached(balance.shortfall, self.objective.distance) or self.is_over:
            self._try_sizes()
            if self._best and (self._best.success >= self._reliability or self._plateau.is_far_from_safe):
                self.is_over = True
            balance.safety += self._tuning.spare_safety

    def proposal(self) -> Proposal:
        found = self._best or self.solid(1.0)
        if found is None:
            raise NoSolidError
        return Proposal(self.steps, mesh=found.mesh)

    def _try_sizes(self) -> None:
        """Keep the smallest multiple of the deformation that is reliable, or else the most successful so far."""
        task = self.task
        rejected = 0
        for size in self._tuning.sizes:
            solid = self.solid(size)
            if solid is None:
                rejected += 1
                if rejected == 2:  # Larger ones would fail too, and mending them is slow.
                    self.objective.guards.walls.tighten()
                    return
                continue
            success, _ = estimate(task.model, task.goal, solid, task.threat, self._reliability, task.rng)
            if self._best is None or success >= self._best.success:
                self._best = Candidate(solid.index.mesh, success)
            if success >= self._reliability:
                return
