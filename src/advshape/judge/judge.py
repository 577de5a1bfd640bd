"""Verdicts, from the exported geometry, fresh random draws and the float32 model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advshape.catalogue import POINT_CONDITIONS
from advshape.core.goal import Goal
from advshape.defenses.pipeline import UNDEFENDED, Defense
from advshape.geometry.axes import turned
from advshape.geometry.cloud import Cloud
from advshape.geometry.scanner import Scanner
from advshape.judge.examiner import Examiner
from advshape.judge.verdict import DRAWS, Answers, Verdict, decide, random_headings
from advshape.models.victim import Victim
from advshape.sensing.conditions import Specimen


class Case(NamedTuple):
    """What is judged."""

    goal: Goal
    control: Specimen
    adversarial: Specimen
    scanner: Scanner
    scan_at_any_heading: bool
    exact: bool
    """The clouds are the victim's input as they stand, however many points they have."""


class Judge:
    """A condition's draws are the same for every defence and model, so that their rates can be compared."""

    def __init__(self, victim: Victim, case: Case, rng_for: Callable[[str], np.random.Generator]) -> None:
        self._examiner, self._case, self._rng_for = Examiner(victim), case, rng_for
        self._wholes: dict[tuple[str, bool], list[Cloud]] = {}

    def verdict(self, condition: str, defense: Defense = UNDEFENDED, draws: int = DRAWS) -> Verdict:
        case = self._case
        if condition not in POINT_CONDITIONS and not (case.adversarial.mesh and case.control.mesh):
            return Verdict("not_evaluated")
        control, shown = (self.answers(condition, which, defense, draws) for which in (False, True))
        return decide(self._examiner.victim.classes, case.goal, control, shown)

    def answers(self, condition: str, adversarial: bool, defense: Defense = UNDEFENDED, draws: int = DRAWS) -> Answers:
        examiner, wholes = self._examiner, self.wholes(condition, adversarial)
        rng, victim = self._rng_for(f"judge {condition} {adversarial}"), examiner.victim
        if condition == "exact":
            cloud = wholes[0] if self._case.exact else wholes[0][np.arange(victim.points) % len(wholes[0])]
            draws = draws if defense.is_random or victim.is_random else 1
            # A slow purifier is run once, as it is for a whole scan.
            kept = [
                defense.purified(cloud.points, rng).of(cloud).channels
                for _ in range(1 if defense.refresh > 1 else draws)
            ]
            return examiner.answers(kept * (draws // len(kept)), defense, rng)
        clouds = examiner.subsets(wholes, defense, draws, rng)
        if condition == "any_heading" or (condition == "scan" and self._case.scan_at_any_heading):
            clouds = turned(clouds, random_headings(draws, self._rng_for(f"judge {condition} headings")))
        return examiner.answers(clouds, defense, rng)

    def wholes(self, condition: str, adversarial: bool) -> list[Cloud]:
        if (key := (condition, adversarial)) not in self._wholes:
            case, rng = self._case, self._rng_for(f"measure {condition} {adversarial}")
            specimen = case.adversarial if adversarial else case.control
            self._wholes[key] = specimen.measured(condition, case.scanner, self._examiner.victim.points, DRAWS, rng)
        return self._wholes[key]
