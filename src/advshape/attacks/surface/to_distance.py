"""The search for the strongest deformation of a given size, for victims that give no gradient."""

from dataclasses import replace
from typing import Self

import numpy as np

from advshape.attacks.base import Task
from advshape.attacks.surface.balance import AtDistance
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.search import Search
from advshape.attacks.surface.tuning import FOR_TRANSFER
from advshape.attacks.surrogates import AWAY, Surrogates
from advshape.geometry.mesh import Floats

_RATE, _CELL = 0.1, 0.09
_LEAST_RATE_SHARE = 0.2
_GROWING_SHARE = 0.6
"""Of the steps, in which the distance goes from its first value to its last."""


class ToDistance(Search):
    def __init__(self, task: Task, field: Field, clouds: int, steps: int, distances: tuple[float, float]) -> None:
        super().__init__(task, field, AtDistance(FOR_TRANSFER), clouds, steps)
        self._distances = distances

    @classmethod
    def on_surrogates(cls, task: Task, surrogates: Surrogates, steps: int, distances: tuple[float, float]) -> Self:
        field = Field.around(task, _CELL, FOR_TRANSFER.overreach)
        return cls(replace(task, model=surrogates, goal=AWAY), field, max(len(surrogates), 2), steps, distances)

    def aims(self, steps: Floats) -> Floats:
        return np.interp(steps / self.most_steps, (0, _GROWING_SHARE), self._distances)

    def rates(self, steps: Floats) -> Floats:
        return _RATE * np.clip(2 * (1 - steps / self.most_steps), _LEAST_RATE_SHARE, 1)

    def after_round(self) -> None:
        self.is_over = self.steps == self.most_steps
        self.task.report_progress(self.steps / self.most_steps)
        if self.steps - self.tuning.round_steps < 0.75 * self.most_steps <= self.steps and not self.solid(self.average):
            self.guards.tighten()  # While there are still steps left to mend it.
