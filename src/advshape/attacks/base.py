"""What an attack is given and what it hands back. An attack proposes; the judge decides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from advshape.core.constraints import SHIFT, Constraint
from advshape.core.goal import Goal
from advshape.core.model import Access, Model
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh
from advshape.sensing.conditions import Specimen
from advshape.sensing.threat import Threat


@dataclass(frozen=True)
class Task:
    """One object to attack, in the inside frame: Z up, radius 1."""

    model: Model
    """Behind any defences that the attack knows."""
    goal: Goal
    clean: Specimen
    threat: Threat
    rng: np.random.Generator
    report_progress: Callable[[float], None] = field(default=lambda _: None)
    """Takes the share of the work that is done."""
    is_on_surrogates: bool = False
    """The model is not the one that will be judged."""

    @property
    def cloud(self) -> Cloud:
        return self.clean.cloud

    @property
    def solid(self) -> Mesh:
        return self.clean.index.mesh

    @property
    def budget(self) -> float:
        """In the unit of the attack's constraint."""
        return self.threat.budget


@dataclass(frozen=True)
class Proposal:
    """Either points, which are the task's with some moved, added or dropped, or a finished solid."""

    steps: int
    points: Floats | None = None
    mesh: Mesh | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """For the result's record, such as the `queries` that were spent."""


class Attack(Protocol):
    """A frozen dataclass of settings, with a `run` method. It may have any of the `Traits` as attributes.

    One that also has `run_batch(batch)` is given several objects at once where that is faster.
    """

    def run(self, task: Task) -> Proposal: ...


class Traits(NamedTuple):
    constraint: Constraint = SHIFT
    exact: bool = False
    """It gets just the victim's number of points, and aims to fool it on that very cloud."""
    needs_solid: bool = False
    needs: Access = "gradient"
    is_untargeted: bool = False
    """As it was published. It then takes a data set's own targets only when asked to."""

    @classmethod
    def of(cls, attack: Attack) -> "Traits":
        return cls(**{name: getattr(attack, name) for name in cls._fields if hasattr(attack, name)})
