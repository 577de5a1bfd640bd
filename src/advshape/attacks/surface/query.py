"""A solid that is made from the victim's answers alone: its scores, or just its labels."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from advshape.attacks.base import Proposal, Task
from advshape.attacks.estimated import Estimated
from advshape.attacks.surface.objective import Objective
from advshape.attacks.surface.search import Search, run_searches
from advshape.attacks.surface.transfer import RATE, AtDistance, on_surrogates
from advshape.attacks.surface.tuning import Tuning
from advshape.attacks.surrogates import Surrogates, bundled_models
from advshape.core.constraints import SURFACE, Constraint
from advshape.core.model import Access, Model
from advshape.errors import InputError
from advshape.geometry.mesh import Mesh
from advshape.judge.candidates import Estimate, estimate, fresh_output
from advshape.models.wrappers import Counted, OutOfQueriesError
from advshape.sensing.conditions import Specimen

_STEPS_ON_SURROGATES, _STEPS_PER_TRIAL = 80, 20
_DISTANCES = 0.1, 0.7
"""The mean distance grows between these shares of the budget, so that an easy victim gets a small change."""
_PROBE_SHARE = 0.5
_RESTARTS = 4
_QUERIES_PER_STEP = 12


@dataclass(frozen=True)
class Query:
    queries: int = 2000
    """The most clouds that the victim is shown."""
    reliability: float = 0.95
    """The share of fresh draws on which a solid must work to end the search."""

    needs_solid: ClassVar[bool] = True
    needs: ClassVar[Access] = "labels"
    constraint: ClassVar[Constraint] = SURFACE

    def __post_init__(self) -> None:
        if self.queries < 0 or not 0 < self.reliability <= 1:
            raise InputError("query needs queries of 0 or more, and a reliability above 0 and at most 1.")

    def run(self, task: Task) -> Proposal:
        victim = Counted(task.model, self.queries)
        searches: list[_Tried] = []
        with suppress(OutOfQueriesError):
            for search, leader in self._searches(replace(task, model=victim), searches):
                searches.append(search)
                run_searches([search], leader)
                if search.has_won:
                    break
        best = max(searches, key=lambda search: search.rank)
        details = {"queries": victim.queries, "stage": "transfer" if best is searches[0] else "queries"}
        return Proposal(sum(search.steps for search in searches), mesh=best.mesh(), details=details)

    def _searches(self, task: Task, earlier: list["_Tried"]) -> Iterator[tuple["_Tried", Model]]:
        """Each with the model that leads it. While the surrogates do, the victim only says when to stop."""
        surrogates = Surrogates(bundled_models(task.model.about.device), task)
        yield self._led_by(surrogates, task), surrogates
        has_scores = task.model.gives("scores")
        if has_scores:
            deformed = Specimen(task.cloud, earlier[0].objective.field.deformed(earlier[0].best))
            surrogates.follow(fresh_output(task.model, deformed, task.threat.condition, task.rng).mean_logits)
        rivals = surrogates.likeliest()
        for rival in rivals[: _RESTARTS if has_scores else 2 * _RESTARTS]:
            surrogates.aim_at([rival])
            yield self._led_by(surrogates, task), surrogates
        if has_scores:
            surrogates.aim_at(rivals)
            estimated = Estimated(task.model, surrogates, _PROBE_SHARE * task.budget)
            closest = max(earlier, key=lambda search: search.rank)
            field = closest.objective.field
            field.parameters = closest.best.clone()
            objective = Objective(replace(task, model=estimated), field, AtDistance(task.budget), 2, Tuning())
            yield _Tried(task, objective, self.queries // _QUERIES_PER_STEP + 1, self.reliability), estimated

    def _led_by(self, surrogates: Surrogates, task: Task) -> "_Tried":
        balance = AtDistance(_DISTANCES[0] * task.budget)
        return _Tried(task, on_surrogates(task, surrogates, balance), _STEPS_ON_SURROGATES, self.reliability, balance)


class _Tried(Search):
    """Tries its deformation on the victim now and then, and is over once that is fooled."""

    def __init__(
        self, task: Task, objective: Objective, steps: int, reliability: float, growing: AtDistance | None = None
    ) -> None:
        super().__init__(task, objective, RATE, steps, Tuning())
        self.best = self.average
        self.rank = -math.inf, -math.inf
        """Of the best: its success, and then how low its margins are."""
        self.has_won = False
        self._reliability = reliability
        self._growing = growing
        self._mesh: Mesh | None = None

    def after_step(self) -> None:
        super().after_step()
        if self._growing:
            self._growing.distance = self.task.budget * np.interp(self.steps / self.most_steps, (0, 0.6), _DISTANCES)
        if self.steps % _STEPS_PER_TRIAL == 0 or self.is_over:
            self._try()

    def mesh(self) -> Mesh:
        if self._mesh is None:
            self.average = self.best
            self._mesh = self.largest_solid(1.0)
        return self._mesh

    def _try(self) -> None:
        mesh = None
        found = self._tried(self.objective.field.deformed(self.average), rounds=1)
        if found.success >= self._reliability:  # Finishing is slow, so only a deformation that works gets it.
            mesh = self.largest_solid(1.0)
            found = self._tried(mesh, rounds=4)
            self.has_won = found.success >= self._reliability
            self.is_over = self.is_over or self.has_won
        if (rank := (round(found.success, 2), -found.margin)) >= self.rank or self.has_won:
            self.rank = (math.inf, 0) if self.has_won else rank
            self.best = self.average.clone()
            self._mesh = mesh

    def _tried(self, mesh: Mesh, rounds: int) -> Estimate:
        task = self.task
        solid = Specimen(task.cloud, mesh)
        return estimate(task.model, task.goal, solid, task.threat, self._reliability, task.rng, rounds)
