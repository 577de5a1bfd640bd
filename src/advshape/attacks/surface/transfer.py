"""A solid that is made on other models alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from advshape.attacks.base import Proposal, Task
from advshape.attacks.surface.search import run_searches
from advshape.attacks.surface.to_distance import ToDistance
from advshape.attacks.surrogates import Surrogates, bundled_models
from advshape.core.constraints import SURFACE, Constraint
from advshape.core.model import Access, Model
from advshape.errors import InputError
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.judge.distortion import surface_distortion
from advshape.models.wrappers import Ensemble

_RESIZINGS = 3


@dataclass(frozen=True)
class Transfer:
    steps: int = 160
    distance: float = 0.35
    """The largest mean distance, as a share of the budget. It goes that far, and not just to the boundary."""

    needs_solid: ClassVar[bool] = True
    needs: ClassVar[Access] = "labels"
    constraint: ClassVar[Constraint] = SURFACE

    def __post_init__(self) -> None:
        if self.steps < 0 or not 0 < self.distance <= 1:
            raise InputError("transfer needs steps of 0 or more, and a distance above 0 and at most 1.")

    def run(self, task: Task) -> Proposal:
        if task.is_on_surrogates:
            return replace(self.made_on(_members(task.model), task), details={"queries": 0})
        bundled = bundled_models(task.model.about.device)
        attacked = [{"name": model.victim.name, "sha256": model.sha256} for model in bundled]
        return replace(self.made_on(bundled, task), details={"queries": 0, "attacked": attacked})

    def made_on(self, models: Sequence[Model], task: Task) -> Proposal:
        surrogates = Surrogates(models, task)
        distance = self.distance * task.budget
        search = ToDistance.on_surrogates(task, surrogates, self.steps, (distance, distance))
        run_searches([search], surrogates)
        mesh, scale = search.field.deformed(search.average), 1.0
        reached = _mean_distance(task, mesh)
        for _ in range(_RESIZINGS):  # Finishing adds to the distance.
            scale = min(scale * 0.97 * distance / max(reached, 1e-9), 1.2)
            mesh = search.largest_solid(scale * search.average)
            if (reached := _mean_distance(task, mesh)) <= 0.985 * distance:
                break
        return Proposal(search.steps, mesh=mesh)


def _mean_distance(task: Task, mesh: Mesh) -> float:
    return surface_distortion(task.clean.index, MeshIndex(mesh), task.rng).mean_surface_distance


def _members(model: Model) -> Sequence[Model]:
    if not model.gives("gradient"):
        raise InputError("transfer needs surrogates that give a gradient.")
    return model.members if isinstance(model, Ensemble) else [model]
