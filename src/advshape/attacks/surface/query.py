"""A solid that is made from the victim's answers alone: its scores, or just its labels."""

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
from advshape.core.model import Access
from advshape.errors import InputError
from advshape.geometry.mesh import Mesh
from advshape.judge.candidates import estimated_success
from advshape.models.wrappers import Counted, OutOfQueriesError
from advshape.sensing.conditions import Specimen

_STEPS_ON_SURROGATES, _STEPS_PER_TRIAL = 120, 20
_DISTANCES = 0.1, 0.7
"""The mean distance grows between these shares of the budget, so that an easy victim gets a small change."""
_PROBE_SHARE = 0.5
_MOST_RESTARTS = 6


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
        """First the surrogates lead and the victim only says when to stop. Then its own scores lead, if it has any."""
        victim = Counted(task.model, self.queries)
        task = replace(task, model=victim)
        surrogates = Surrogates(bundled_models(victim.about.device), task)
        searches = [self._led_by(surrogates, task)]
        with suppress(OutOfQueriesError):
            run_searches(searches, surrogates)
            if not searches[0].has_won and victim.gives("scores"):
                estimated = Estimated(victim, surrogates, _PROBE_SHARE * task.budget)
                searches.append(self._continued(searches[0], estimated))
                run_searches(searches[1:], estimated)
            for rival in surrogates.likeliest()[:_MOST_RESTARTS]:
                if searches[-1].has_won:
                    break
                surrogates.aim_at([rival])
                searches.append(self._led_by(surrogates, task))
                run_searches(searches[-1:], surrogates)
        best = max(reversed(searches), key=lambda search: search.success)
        stage = "transfer" if best is searches[0] else "queries"
        details = {"queries": victim.queries, "stage": stage}
        return Proposal(sum(search.steps for search in searches), mesh=best.mesh(), details=details)

    def _led_by(self, surrogates: Surrogates, task: Task) -> "_Tried":
        balance = AtDistance(_DISTANCES[0] * task.budget)
        return _Tried(task, on_surrogates(task, surrogates, balance), _STEPS_ON_SURROGATES, self.reliability, balance)

    def _continued(self, earlier: "_Tried", estimated: Estimated) -> "_Tried":
        task, field = earlier.task, earlier.objective.field
        field.parameters = earlier.average.clone()
        objective = Objective(replace(task, model=estimated), field, AtDistance(task.budget), 2, Tuning())
        return _Tried(task, objective, self.queries // 12 + 1, self.reliability)


class _Tried(Search):
    """Tries its deformation on the victim now and then, and is over once that is fooled."""

    def __init__(
        self, task: Task, objective: Objective, steps: int, reliability: float, growing: AtDistance | None = None
    ) -> None:
        super().__init__(task, objective, RATE, steps, Tuning())
        self.success = 0.0
        self.has_won = False
        self._reliability = reliability
        self._growing = growing
        self._best = self.average
        self._solid: Specimen | None = None

    def after_step(self) -> None:
        super().after_step()
        if self._growing:
            self._growing.distance = self.task.budget * np.interp(self.steps / self.most_steps, (0, 0.8), _DISTANCES)
        if self.steps % _STEPS_PER_TRIAL == 0 or self.is_over:
            self._try()

    def mesh(self) -> Mesh:
        if self._solid:
            return self._solid.index.mesh
        self.average = self._best
        return self.largest_solid(1.0)

    def _try(self) -> None:
        """Finishing is slow, so only a deformation that works gets it."""
        task = self.task
        rough = Specimen(task.cloud, self.objective.field.deformed(self.average))
        success = estimated_success(task.model, task.goal, rough, task.threat, self._reliability, task.rng, rounds=2)
        if success >= self._reliability:
            self._solid = self.solid(1.0)
            if self._solid:
                self.has_won = self.is_over = True
            else:
                self.objective.guards.walls.tighten()
        if success >= self.success - 0.01 or self.has_won:
            self.success = success
            self._best = self.average.clone()
