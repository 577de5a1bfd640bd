"""The settings that every attack shares."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from advshape.catalogue import CONDITIONS, POINT_CONDITIONS
from advshape.errors import InputError, unknown_name
from advshape.plugins import listed

if TYPE_CHECKING:
    from advshape.attacks.base import Traits
    from advshape.core.constraints import Constraint

_LARGEST_SHIFT = 0.5
DEFAULT_SIZE_MM = 100.0


@dataclass(frozen=True)
class AttackSettings:
    target: str | None = None
    """A class, "likely" or "random"; None for any wrong class."""
    label: str | None = None
    """The true class. By default, the victim's answer on the clean object."""
    budget: float | None = None
    """Of the attack's constraint. A length is in radii, or in the shape's units for a victim at true size."""
    heading: Literal["any", "fixed"] | None = None
    """By default "any", unless the victim depends on heading."""
    sensor: Literal["turntable", "view"] = "turntable"
    size_mm: float | None = None
    """The clean solid's longest side in the STL. A victim that works at true size gets the true size."""
    printable: bool = True
    conditions: tuple[str, ...] = ()
    """Those to judge, beside the attack's own; by default all that apply."""
    protocol: Literal["physical", "benchmark"] = "physical"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.budget is not None and not 0 < self.budget < math.inf:
            raise InputError("the budget must be a positive number.")
        if self.size_mm is not None and not 5 <= self.size_mm <= 100_000:
            raise InputError("the size must be between 5 and 100,000 mm.")
        check_seed(self.seed)
        object.__setattr__(self, "conditions", tuple(listed(self.conditions)))
        for name in self.conditions:
            if name not in (known := ("exact",) if self.is_benchmark else CONDITIONS):
                raise unknown_name(f"{self.protocol} condition", name, known)

    @property
    def is_benchmark(self) -> bool:
        return self.protocol == "benchmark"

    @property
    def asked_conditions(self) -> tuple[str, ...]:
        return ("exact",) if self.is_benchmark else self.conditions

    @property
    def wants_solids(self) -> bool:
        return not self.asked_conditions or not set(self.asked_conditions) <= set(POINT_CONDITIONS)

    def own_condition(self, traits: "Traits", heading: str | None) -> str:
        """The condition that an attack aims for."""
        if traits.exact or self.is_benchmark:
            return "exact"
        if not traits.needs_solid:
            return "points"
        return "scan" if self.sensor == "view" else "any_heading" if heading == "any" else "uniform"

    def budget_for(self, constraint: "Constraint", points: int, radius: float) -> float:
        """In radii or in points, for an object whose radius is `radius` in the user's unit."""
        if self.budget is None:
            return constraint.default(points)
        if not constraint.is_length and not (self.budget == int(self.budget) and self.budget <= 100 * points):
            raise InputError(f"this attack's budget is a number of points {constraint.name}, not {self.budget:g}.")
        budget = self.budget / radius if constraint.is_length else self.budget
        if constraint.name in ("shift", "surface") and budget > _LARGEST_SHIFT:
            raise InputError(f"the budget is {budget:.2g} of the object's radius; the most is {_LARGEST_SHIFT}.")
        return budget


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError("the seed must be 0 or more.")
