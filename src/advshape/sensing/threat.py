"""The threat model: what an attacker may change, and how the object is then measured."""

from dataclasses import dataclass

from advshape.core.constraints import Constraint
from advshape.geometry.printer import Printer
from advshape.sensing.conditions import Condition


@dataclass(frozen=True)
class Threat:
    constraint: Constraint
    budget: float
    """In radii, or in points."""
    condition: Condition
    """What the object must work under."""
    printer: Printer
