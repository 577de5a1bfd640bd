"""The surface attack: the least conspicuous deformation of the solid that works on any fresh scan of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

from advshape.attacks.base import Proposal, Task
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.reliable import CheapestReliable
from advshape.attacks.surface.search import run_searches
from advshape.attacks.surface.tuning import TUNINGS, Tuning
from advshape.core.constraints import SURFACE, Constraint
from advshape.errors import InputError
from advshape.geometry.symmetry import NO_SYMMETRY, symmetry_of
from advshape.kernels.threads import on_all_cores
from advshape.models.wrappers import Locked


@dataclass(frozen=True)
class Surface:
    minimise: Literal["roughness", "distance"] = "roughness"
    """A smooth change that looks designed, or the smallest mean distance, which grows horns and dents."""
    steps: int | None = None
    """At most: 1,000 by default, or 2,000 for the smallest distance. An easy goal takes far fewer."""
    reliability: float = 0.98
    """The share of fresh draws on which a candidate must work."""
    rate: float = 0.05
    """Adam's first rate, as a share of the budget."""
    cell: float = 0.085
    """The spacing of the control points, in radii. Smaller cells allow finer bumps."""
    clouds: int = 3
    """Drawn for each step."""
    patience: int | None = None
    """Multiplies the steps that make a working change smaller: 1 by default, or 4 for the smallest distance."""

    needs_solid: ClassVar[bool] = True
    constraint: ClassVar[Constraint] = SURFACE

    def __post_init__(self) -> None:
        if self.tuning.most_steps < 0 or self.rate <= 0 or self.clouds < 2 or self.tuning.patience < 1:
            raise InputError("surface needs steps of 0 or more, a positive rate and patience, and at least 2 clouds.")
        if not (0.03 <= self.cell <= 1 and 0 < self.reliability <= 1):
            raise InputError("surface needs a cell from 0.03 to 1, and a reliability above 0 and at most 1.")

    @property
    def tuning(self) -> Tuning:
        asked: dict[str, Any] = {"most_steps": self.steps, "patience": self.patience}
        return replace(TUNINGS[self.minimise], **{name: value for name, value in asked.items() if value is not None})

    def run(self, task: Task) -> Proposal:
        return self.run_batch([task])[0]

    def run_batch(self, tasks: Sequence[Task]) -> list[Proposal]:
        model = Locked(tasks[0].model)
        tasks = [replace(task, model=model) for task in tasks]
        fields = on_all_cores(self._field, tasks)
        Field.give_one_size(fields)
        searches = on_all_cores(partial(CheapestReliable, settings=self), tasks, fields)
        run_searches(searches, model.sampled())
        return [search.proposal() for search in searches]

    def _field(self, task: Task) -> Field:
        symmetry = symmetry_of(task.clean.index) if self.tuning.symmetric_distance else NO_SYMMETRY
        return Field.around(task, self.cell, self.tuning.overreach, symmetry)
