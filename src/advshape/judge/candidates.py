"""The check that an attack may call on its own candidates. The judge later draws afresh."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch

from advshape.attacks.base import MAX_AREA_RATIO, Candidate
from advshape.attacks.opponent import Opponent
from advshape.core.goal import Goal
from advshape.geometry.axes import turned
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.printer import Printer
from advshape.geometry.scanner import Scanner
from advshape.judge.distortion import surface_distortion
from advshape.judge.verdict import random_headings
from advshape.kernels.backend import Backend
from advshape.models.victim import Victim
from advshape.sensing.conditions import Specimen

_DRAWS, _ROUNDS = 64, 4


@dataclass(frozen=True)
class CandidateCheck:
    victim: Victim | Opponent
    goal: Goal
    clean: Specimen
    budget: float
    any_heading: bool
    printer: Printer
    scanner: Scanner
    rng: np.random.Generator

    def __call__(self, deformed: Mesh, required: float) -> Candidate | None:
        mesh = self.printer.touched_up(deformed)
        if mesh is None:
            return None
        specimen = Specimen(self.clean.cloud, mesh)
        distortion = surface_distortion(self.clean.index, specimen.index, self.rng)
        if distortion.max_surface_distance > 0.995 * self.budget or distortion.area_ratio > MAX_AREA_RATIO:
            return None
        return Candidate(mesh, self._success(specimen, required))

    @torch.no_grad()
    def _success(self, specimen: Specimen, required: float) -> float:
        """The worst over scans and uniform samples. Ends early once `required` is clearly missed."""
        success = 1.0
        for condition in ("uniform", "scan")[self.scanner.single_view :]:
            margins = np.empty(0)
            for clouds in np.split(self._draws(specimen, condition), _ROUNDS):
                shown = turned(clouds, self.any_heading * random_headings(len(clouds), self.rng))
                logits = self.victim.logits(torch.from_numpy(shown).float(), Backend.FAST)
                margins = np.append(margins, self.goal.margin(logits).cpu().numpy())
                if (estimate := _estimated_success(margins)) < 1 - 3 * (1 - required):
                    break
            if (success := min(success, estimate)) < required:
                break
        return success

    def _draws(self, specimen: Specimen, condition: str) -> Floats:
        victim, count = self.victim, 1 if condition == "scan" else _ROUNDS
        sieves = len(victim.sieves) if isinstance(victim, Opponent) else 0
        wholes: list[Cloud] = []
        for _ in range(max(count, sieves)):
            wholes += specimen.measured(condition, self.scanner, victim.points, _DRAWS, self.rng)
        if isinstance(victim, Opponent) and sieves:
            wholes = [victim.sieve(whole.points).of(whole) for whole in wholes]
        return np.concatenate([wholes[i % len(wholes)].subsets(1, victim.points, self.rng) for i in range(_DRAWS)])


def _estimated_success(margins: Floats) -> float:
    """A few dozen draws can't tell 95% from 99% by counting, but their margins' mean and spread can."""
    by_count = (np.sum(margins < 0) + 0.5) / len(margins)
    return float(min(by_count, NormalDist(margins.mean(), margins.std(ddof=1) + 1e-9).cdf(0)))
