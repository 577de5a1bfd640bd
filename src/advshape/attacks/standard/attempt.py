"""What one stage of a cascade comes up with."""

from typing import NamedTuple

from advshape.attacks.base import Proposal

RESTARTS = 3
QUERIES = 4000


class Attempt(NamedTuple):
    stage: str
    proposal: Proposal
    success: float
    """On draws of the cascade's own."""
