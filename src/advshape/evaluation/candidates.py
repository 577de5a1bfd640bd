"""The check that an attack may call on its own candidates. The judge later draws afresh."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch

from advshape.attacks.base import MAX_AREA_RATIO, Candidate
from advshape.attacks.goal import Goal
from advshape.evaluation.conditions import Specimen, resamplings, scans
from advshape.evaluation.distortion import surface_distortion
from advshape.evaluation.verdict import random_headings
from advshape.geometry.axes import turned
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import SCAN_SIZE, Scanner
from advshape.kernels.backend import Backend
from advshape.models.victim import Victim

_DRAWS, _ROUNDS = 64, 4


@dataclass(frozen=True)
class CandidateCheck:
    victim: Victim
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
        index = MeshIndex(mesh)
        distortion = surface_distortion(self.clean.index, index, self.rng)
        if distortion.max_surface_distance > 0.995 * self.budget or distortion.area_ratio > MAX_AREA_RATIO:
            return None
        return Candidate(mesh, self._success(index, required))

    def _success(self, index: MeshIndex, required: float) -> float:
        """The worst over scans and uniform samples. Ends early once `required` is clearly missed."""
        points, success = self.victim.points, 1.0
        kinds = [
            lambda: resamplings(index.mesh, SCAN_SIZE, _DRAWS, points, self.rng),
            lambda: scans(index, self.scanner, SCAN_SIZE // 2, _DRAWS, points, self.rng),
        ]
        for kind in kinds[self.scanner.single_view :]:
            margins = np.empty(0)
            for clouds in np.split(kind(), _ROUNDS):
                shown = turned(clouds, self.any_heading * random_headings(len(clouds), self.rng))
                scores = torch.from_numpy(self.victim.scores(shown, Backend.FAST))
                margins = np.append(margins, self.goal.margin(scores).numpy())
                if (estimate := _estimated_success(margins)) < 1 - 3 * (1 - required):
                    break
            if (success := min(success, estimate)) < required:
                break
        return success


def _estimated_success(margins: Floats) -> float:
    """A few dozen draws can't tell 95% from 99% by counting, but their margins' mean and spread can."""
    by_count = (np.sum(margins < 0) + 0.5) / len(margins)
    return float(min(by_count, NormalDist(margins.mean(), margins.std(ddof=1) + 1e-9).cdf(0)))
