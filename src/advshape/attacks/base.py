"""What an attack is given and what it hands back. An attack proposes; the judge decides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from advshape.attacks.goal import Goal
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

    victim: Victim
    goal: Goal
    cloud: Cloud
    solid: Mesh | None
    budget: float
    any_heading: bool
    scanner: Scanner
    wall: float
    """The thinnest wall that can be printed; 0 when the solid need not be printable."""
    rng: np.random.Generator
    verify: Callable[[Mesh, float], Candidate | None]
    """Finishes and tries a solid. None if it breaks a constraint; the trial ends once it misses the given success."""
    report_progress: Callable[[float], None]
    """Takes the share of the work that is done."""


@dataclass(frozen=True)
class Proposal:
    """Either the task's cloud with its points moved, or a solid that passed `verify`."""

    steps: int
    points: Floats | None = None
    mesh: Mesh | None = None


class Attack(Protocol):
    """A frozen dataclass of settings, with a `run` method."""

    needs_solid: ClassVar[bool]

    def run(self, task: Task) -> Proposal: ...
