"""The settings that every attack shares."""

import math
from dataclasses import dataclass
from typing import Literal

from advshape.errors import InputError

DEFAULT_BUDGET = 0.1
DEFAULT_SIZE_MM = 100.0


@dataclass(frozen=True)
class AttackSettings:
    target: str | None = None
    """A class, "likely" or "random"; None for any wrong class."""
    label: str | None = None
    """The true class. By default, the victim's answer on the clean object."""
    budget: float | None = None
    """The furthest any point may move: in radii, or in the shape's units for a victim that works at true size."""
    heading: Literal["any", "fixed"] | None = None
    """By default "any", unless the victim depends on heading."""
    sensor: Literal["turntable", "view"] = "turntable"
    size_mm: float | None = None
    """The clean solid's longest side in the STL. A victim that works at true size gets the true size."""
    printable: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.budget is not None and not 0 < self.budget < math.inf:
            raise InputError("the budget must be a positive number.")
        if self.size_mm is not None and not 5 <= self.size_mm <= 100_000:
            raise InputError("the size must be between 5 and 100,000 mm.")
        check_seed(self.seed)


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError("the seed must be 0 or more.")
