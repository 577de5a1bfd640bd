"""What an attack is given and what it hands back. An attack proposes; the judge decides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from advshape.attacks.opponent import Opponent
from advshape.core.constraints import SHIFT, Constraint
from advshape.core.goal import Goal
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.scanner import Scanner
from advshape.models.victim import Victim

MAX_AREA_RATIO = 1.35
"""A solid may not gain more area than this: a crumpled surface is a large change, however close it stays."""


@dataclass(frozen=True)
class Candidate:
    """A deformed solid that has been finished, checked, and tried on fresh draws."""

    mesh: Mesh
    success: float


@dataclass(frozen=True)
class Task:
    """One object to attack, in the inside frame: Z up, radius 1."""

    victim: Victim | Opponent
    goal: Goal
    cloud: Cloud
    solid: Mesh | None
    budget: float
    """In the unit of the attack's constraint."""
    any_heading: bool
    scanner: Scanner
    wall: float
    """The thinnest wall that can be printed; 0 when the solid need not be printable."""
    rng: np.random.Generator
    verify: Callable[[Mesh, float], Candidate | None]
    """Finishes and tries a solid. None if it breaks a constraint; the trial ends once it misses the given success."""
    report_progress: Callable[[float], None] = field(default=lambda _: None)
    """Takes the share of the work that is done."""

    @property
    def sieving(self) -> Opponent | None:
        """The victim, if it purifies whole clouds before subsets are drawn from them."""
        return self.victim if isinstance(self.victim, Opponent) and self.victim.sieves else None


@dataclass(frozen=True)
class Proposal:
    """Either points, which are the task's with some moved, added or dropped, or a solid that passed `verify`."""

    steps: int
    points: Floats | None = None
    mesh: Mesh | None = None


class Attack(Protocol):
    """A frozen dataclass of settings, with a `run` method. It may have any of the `Traits` as attributes."""

    def run(self, task: Task) -> Proposal: ...


class Traits(NamedTuple):
    constraint: Constraint = SHIFT
    exact: bool = False
    """It gets just the victim's number of points, and aims to fool it on that very cloud."""
    needs_solid: bool = False
    needs_gradient: bool = True

    @classmethod
    def of(cls, attack: Attack) -> "Traits":
        return cls(**{name: getattr(attack, name) for name in cls._fields if hasattr(attack, name)})
