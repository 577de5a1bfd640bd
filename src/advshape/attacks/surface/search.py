"""Gradient steps on the fields of one object or many."""

from collections.abc import Sequence

import torch
from torch import Tensor

from advshape.attacks.base import Task
from advshape.attacks.loop import Adam, take_step
from advshape.attacks.surface.objective import Objective
from advshape.attacks.surface.tuning import Tuning
from advshape.core.clouds import Clouds
from advshape.core.model import Model
from advshape.errors import InputError
from advshape.geometry.mesh import Mesh
from advshape.judge.candidates import finished
from advshape.kernels.backend import Backend
from advshape.kernels.shifts import dots
from advshape.sensing.conditions import Specimen

_SMALLER = 0.93, 0.85, 0.7, 0.5, 0.3


_NO_SOLID = (
    "no deformation of it passed the solid and print checks, so it was not evaluated. Try a larger --size-mm, "
    "a smaller --budget, or --no-print; if the file holds several parts, export the one to test."
)


class NoSolidError(InputError):
    """A shrunken deformation would pass the checks, but then a failure of ours would look like robustness."""

    def __init__(self, message: str = _NO_SOLID) -> None:
        super().__init__(message)


class Search:
    """One object's state: its objective, its optimiser and the running mean of its field."""

    def __init__(self, task: Task, objective: Objective, rate: float, steps: int, tuning: Tuning) -> None:
        self.task = task
        self.objective = objective
        self.optimiser = SmoothAdam(rate * task.budget, tuning.shared_power)
        self.average = objective.field.parameters.clone()
        self.steps = 0
        self.most_steps = steps
        self.is_over = steps == 0
        self._first_rate = self.optimiser.rate
        self._tuning = tuning

    def after_step(self) -> None:
        self.steps += 1
        self.is_over = self.steps == self.most_steps
        self.average.lerp_(self.objective.field.parameters, max(self._tuning.averaging, 4 / (self.steps + 3)))
        left = 1 - self.steps / self.most_steps
        decay = 0.5 ** (self.objective.balance.steps_since_safe / self._tuning.rate_half_life)
        self.optimiser.rate = self._first_rate * max(min(decay, 2 * left), self._tuning.least_rate_share)
        self.task.report_progress(1 - left * decay)
        if self.steps == 3 * self.most_steps // 4 and not self.solid(1.0):
            self.objective.guards.walls.tighten()  # While there are still steps left to mend it.

    def solid(self, size: float) -> Specimen | None:
        """That multiple of the deformation so far, as it would be exported; None if it fails the checks."""
        task = self.task
        return finished(self.objective.guards.untangled(size * self.average), task.clean, task.threat, task.rng)

    def largest_solid(self, size: float) -> Mesh:
        """For a search that goes on past the boundary, and whose deformation may work at a smaller size too."""
        for share in (1, *_SMALLER):
            if solid := self.solid(share * size):
                return solid.index.mesh
        raise NoSolidError


def run_searches(searches: Sequence[Search], model: Model) -> None:
    """Step them side by side, with one pass of the model for all, until each is over."""

    def loss() -> Tensor:
        batches = [search.objective.clouds() for search in running]
        output = model(Clouds.joined(batches), running[0].task.rng, Backend.SURFACE)
        size = len(batches[0])
        parts = (output.rows(slice(size * number, size * (number + 1))) for number in range(len(running)))
        return torch.stack([search.objective.loss(part) for search, part in zip(running, parts, strict=True)]).sum()

    while running := [search for search in searches if not search.is_over]:
        take_step([(search.objective.field, search.optimiser) for search in running], loss, running[0].steps + 1)
        for search in running:
            search.after_step()


class SmoothAdam(Adam):
    """One second moment for each control point, with their mean added."""

    decays = 0.9, 0.99
    powers = 1

    def __init__(self, rate: float, shared_power: float) -> None:
        super().__init__(rate)
        self._shared_power = shared_power

    def _update(self, parameters: Tensor, gradient: Tensor, rate: float) -> None:
        mean, power = self._mean, self._power
        mean.lerp_(gradient, 1 - self.decays[0])
        power.lerp_(dots(gradient, gradient), 1 - self.decays[1])
        typical = power.sum() / power.count_nonzero().clamp(min=1)
        parameters.addcdiv_(mean, (power + self._shared_power * typical + 1e-30).sqrt(), value=-rate)
