"""A solid that is made from the victim's answers alone: its scores, or just its labels."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor

from advshape.attacks.base import Proposal, Task
from advshape.attacks.estimated import Estimated
from advshape.attacks.surface.search import State, run_round
from advshape.attacks.surface.to_distance import ToDistance
from advshape.attacks.surrogates import Surrogates, bundled_models
from advshape.core.constraints import SURFACE, Constraint
from advshape.core.model import Access
from advshape.errors import InputError
from advshape.geometry.mesh import Mesh
from advshape.judge.candidates import Estimate, estimate, fresh_output
from advshape.models.wrappers import Counted, OutOfQueriesError
from advshape.sensing.conditions import Specimen

_STEPS_ON_SURROGATES = 80
_DISTANCES = 0.1, 0.7
"""The mean distance grows between these shares of the budget, so that an easy victim gets a small change."""
_PROBE_SHARE = 0.5
_RESTARTS = 4
_UNTRIED = -math.inf, -math.inf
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
        asked = replace(task, model=victim)
        trials: list[_Trials] = []
        with suppress(OutOfQueriesError):
            for search in self._searches(asked, trials):
                trials.append(_Trials(search, asked, self.reliability))
                trials[-1].run()
                if trials[-1].has_won:
                    break
        best = max(trials, key=lambda each: each.rank)
        details = {"queries": victim.queries, "stage": "transfer" if best is trials[0] else "queries"}
        return Proposal(sum(each.search.steps for each in trials), mesh=best.mesh(), details=details)

    def _searches(self, task: Task, earlier: list["_Trials"]) -> Iterator[ToDistance]:
        """While the surrogates lead, the victim only says when to stop."""
        surrogates = Surrogates(bundled_models(task.model.about.device), task)
        distances = _DISTANCES[0] * task.budget, _DISTANCES[1] * task.budget
        yield ToDistance.on_surrogates(task, surrogates, _STEPS_ON_SURROGATES, distances)
        has_scores = task.model.gives("scores")
        if has_scores:
            deformed = Specimen(task.cloud, earlier[0].search.field.deformed(earlier[0].best))
            surrogates.follow(fresh_output(task.model, deformed, task.threat.condition, task.rng).mean_logits)
        rivals = surrogates.likeliest()
        for rival in rivals[: _RESTARTS if has_scores else 2 * _RESTARTS]:
            surrogates.aim_at([rival])
            yield ToDistance.on_surrogates(task, surrogates, _STEPS_ON_SURROGATES, distances)
        if has_scores:
            surrogates.aim_at(rivals)
            estimated = replace(task, model=Estimated(task.model, surrogates, _PROBE_SHARE * task.budget))
            closest = max(earlier, key=lambda each: each.rank)
            steps = self.queries // _QUERIES_PER_STEP + 1
            search = ToDistance(estimated, closest.search.field, 2, steps, (task.budget, task.budget))
            search.state = State.at(closest.best, search.tuning.first_weight)
            yield search


class _Trials:
    """Tries a search's deformation on the victim after each round, until that is fooled."""

    def __init__(self, search: ToDistance, task: Task, reliability: float) -> None:
        self.search = search
        self.best = search.average
        self.rank = _UNTRIED
        """Of the best: its success, and then how low its margins are."""
        self.has_won = False
        self._task = task
        self._reliability = reliability
        self._mesh: Mesh | None = None

    def run(self) -> None:
        while not (self.search.is_over or self.has_won):
            run_round([self.search], self.search.task.model)
            if self.rank == _UNTRIED:  # It stands if no queries are left to try it.
                self.best = self.search.average
            self._try(self.search.average)

    def mesh(self) -> Mesh:
        return self._mesh or self.search.largest_solid(self.best)

    def _try(self, controls: Tensor) -> None:
        mesh = None
        found = self._tried(self.search.field.deformed(controls), rounds=1)
        if found.success >= self._reliability:  # Finishing is slow, so only a deformation that works gets it.
            mesh = self.search.largest_solid(controls)
            found = self._tried(mesh, rounds=4)
            self.has_won = found.success >= self._reliability
        if (rank := (round(found.success, 2), -found.margin)) >= self.rank or self.has_won:
            self.rank = (math.inf, 0) if self.has_won else rank
            self.best = controls
            self._mesh = mesh

    def _tried(self, mesh: Mesh, rounds: int) -> Estimate:
        task = self._task
        solid = Specimen(task.cloud, mesh)
        return estimate(task.model, task.goal, solid, task.threat, self._reliability, task.rng, rounds)
