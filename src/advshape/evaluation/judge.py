"""Verdicts, from the exported geometry, fresh random draws and the float32 model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from advshape.attacks.goal import Goal
from advshape.evaluation.conditions import Specimen, resamplings, scans
from advshape.evaluation.verdict import DRAWS, Verdict, decide, random_headings
from advshape.geometry.cloud import CLOUD_SIZE
from advshape.geometry.mesh import Floats
from advshape.geometry.scanner import SCAN_SIZE, Scanner
from advshape.models.victim import Victim

CONDITIONS = ("exact", "points", "closest", "uniform", "any_heading", "scan")


def applicable_conditions(has_solid: bool, moved_points: bool, victim_turns: bool) -> list[str]:
    skipped = {"closest": not moved_points, "any_heading": not victim_turns}
    return [name for name in (CONDITIONS if has_solid else CONDITIONS[:2]) if not skipped.get(name)]


@dataclass(frozen=True)
class Judge:
    victim: Victim
    goal: Goal
    scanner: Scanner
    scan_at_any_heading: bool
    rng: np.random.Generator

    def verdict(self, condition: str, clean: Specimen, adversarial: Specimen) -> Verdict:
        if adversarial.mesh is None and condition not in ("exact", "points"):
            return Verdict("not_evaluated")
        points, rng = self.victim.points, self.rng
        show: dict[str, Callable[[Specimen], Floats]] = {
            "exact": lambda it: it.cloud.channels[None, np.arange(points) % len(it.cloud)],
            "points": lambda it: it.cloud.subsets(DRAWS, points, rng),
            "closest": lambda it: it.index.closest(it.cloud.points).subsets(DRAWS, points, rng),
            "uniform": lambda it: resamplings(it.index.mesh, CLOUD_SIZE, DRAWS, points, rng),
            "any_heading": lambda it: resamplings(it.index.mesh, CLOUD_SIZE, DRAWS, points, rng),
            "scan": lambda it: scans(it.index, self.scanner, SCAN_SIZE, DRAWS, points, rng),
        }
        turning = condition == "any_heading" or (condition == "scan" and self.scan_at_any_heading)
        angles = random_headings(DRAWS, rng) if turning else None
        return decide(self.victim, self.goal, show[condition](clean), show[condition](adversarial), angles)
