"""Gradient steps on the fields of one object or many, a round at a time."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Task
from advshape.attacks.detector_lead import DetectorLead
from advshape.attacks.loop import check_finite, descend
from advshape.attacks.surface.balance import Balance, Standing
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.guards import Guards
from advshape.attacks.surface.objective import Objective, Plan, Round
from advshape.attacks.surface.optimiser import Filter, Moments, SmoothAdam
from advshape.attacks.surface.rounds import Sources, measured
from advshape.attacks.surface.stacks import stacked, unstacked
from advshape.core.model import Model
from advshape.errors import InputError
from advshape.geometry.mesh import Floats, Mesh
from advshape.judge.candidates import finished
from advshape.kernels.threads import on_all_cores
from advshape.sensing.conditions import Specimen

_SMALLER = 0.93, 0.85, 0.7, 0.5, 0.3
_FINISHES = 3
"""Each after easing the last one's flaws, which costs far less of the effect than shrinking the whole."""
_NO_SOLID = (
    "no deformation of it passed the solid and print checks, so it was not evaluated. Try a larger --size-mm, "
    "a smaller --budget, or --no-print; if the file holds several parts, export the one to test."
)


class NoSolidError(InputError):
    """A shrunken deformation would pass the checks, but then a failure of ours would look like robustness."""

    def __init__(self, message: str = _NO_SOLID) -> None:
        super().__init__(message)


class State(NamedTuple):
    controls: Tensor
    average: Tensor
    """Their running mean, which is free of the steps' noise."""
    moments: Moments
    standing: Standing

    @classmethod
    def at(cls, controls: Tensor, weight: float) -> "State":
        return cls(controls, controls, Moments.at_first(controls), Standing.at_first(weight))


class Search:
    """One object's search. A subclass gives its aims and rates, and says when it is over."""

    def __init__(self, task: Task, field: Field, balance: Balance, clouds: int, most_steps: int) -> None:
        """The task's model and goal are those that lead the search."""
        self.task = task
        self.field = field
        self.balance = balance
        self.tuning = balance.tuning
        self.guards = Guards(field, task.threat.printer, self.tuning)
        self.lead = DetectorLead(task.goal)
        self.steps = 0
        self.most_steps = most_steps
        self.is_over = most_steps == 0
        self.planes = field.symmetry.planes
        """How many of the solid's mirror planes are kept."""
        self.shape = self.tuning.shape
        self._clouds = clouds
        self.state = State.at(field.at_rest(), self.tuning.first_weight)

    @property
    def average(self) -> Tensor:
        return self.state.average.cpu()

    def aims(self, steps: Floats) -> Floats | float:
        raise NotImplementedError

    def rates(self, steps: Floats) -> Floats:
        """As shares of the budget."""
        raise NotImplementedError

    def next_round(self, steps: int) -> tuple[Round, Sources]:
        controls, goal = self.state.controls.cpu(), self.task.goal
        deformed = self.field.deformed(controls)
        surface, sources = measured(self.task, self.field, controls, deformed, steps, self._clouds)
        counts = np.arange(steps, dtype=np.float64) + (self.steps + 1)
        rates = SmoothAdam.corrected(self.task.budget * self.rates(counts), counts, self.tuning)
        columns = np.stack(np.broadcast_arrays(counts, rates, self.aims(counts), self.shape.unsliding))
        return Round(
            surface=surface,
            watched=self.guards.watched(controls, deformed),
            limits=self.field.limits(),
            filter=Filter.of(self.field, self.shape, self.planes),
            plan=Plan(*torch.from_numpy(columns).float()),
            own=torch.tensor(goal.own),
            sign=torch.tensor(goal.sign),
        ), sources

    def after_round(self) -> None:
        raise NotImplementedError

    def solid(self, controls: Tensor) -> Specimen | None:
        """The deformation as it would be exported; None if it fails the checks."""
        task = self.task
        for _ in range(_FINISHES):
            controls = self.guards.untangled(controls)
            solid = finished(self.field.deformed(controls), task.clean, task.threat, task.rng)
            if solid or (eased := self.guards.eased(controls)) is None:
                return solid
            controls = eased
        return None

    def largest_solid(self, controls: Tensor) -> Mesh:
        """For a search that goes on past the boundary, and whose deformation may work at a smaller size too."""
        for share in (1, *_SMALLER):
            if solid := self.solid(share * controls):
                return solid.index.mesh
        raise NoSolidError


def run_searches(searches: Sequence[Search], model: Model) -> None:
    """Until each is over. The steps of all go together, and the geometry between rounds is spread over the cores."""
    while running := [search for search in searches if not search.is_over]:
        run_round(running, model)


def run_round(searches: Sequence[Search], model: Model) -> None:
    steps = min(searches[0].tuning.round_steps, *(search.most_steps - search.steps for search in searches))
    rounds, sources = zip(*on_all_cores(lambda search: search.next_round(steps), searches), strict=True)
    device = model.about.device
    states = stacked([search.state for search in searches], device)
    states = take_steps(searches, model, states, stacked(rounds, device), sources)
    check_finite(states.controls)
    for number, search in enumerate(searches):
        search.state = unstacked(states, number)
        search.steps += steps
    on_all_cores(lambda search: search.after_round(), searches)


def take_steps(
    searches: Sequence[Search], model: Model, states: State, rounds: Round, sources: Sequence[Sources]
) -> State:
    first, plan = searches[0], rounds.plan
    leads = [search.lead for search in searches]
    unslides = any(search.shape.unsliding for search in searches)
    objective = Objective(
        model, rounds, states.controls, states.standing, first.balance, sources, leads, unslides, first.task.rng
    )
    planes = max(search.planes for search in searches)
    optimiser = SmoothAdam(states.moments, rounds.filter, planes, plan.rates, first.tuning)
    shares = (4 / (plan.counts + 3)).clamp(min=first.tuning.averaging)
    for step in islice(descend(objective, optimiser), plan.counts.shape[1]):
        states.average.lerp_(objective.parameters, shares[:, step - 1].view(-1, 1, 1, 1, 1))
    return states._replace(controls=objective.parameters)
