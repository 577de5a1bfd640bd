"""The check that an attack may call on its own candidates. The judge later draws afresh."""

from dataclasses import dataclass

import numpy as np

from advshape.attacks.base import MAX_AREA_RATIO, Candidate
from advshape.attacks.goal import Goal
from advshape.evaluation.conditions import Specimen, resamplings, scans
from advshape.evaluation.distortion import surface_distortion
from advshape.evaluation.verdict import random_headings
from advshape.geometry.axes import turned
from advshape.geometry.cloud import CLOUD_SIZE
from advshape.geometry.mesh import Mesh
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner
from advshape.kernels.backend import Backend
from advshape.models.victim import Victim

_ROUNDS, _DRAWS_PER_ROUND = 3, 16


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
        success = self._success(index, required)
        return Candidate(mesh, success, distortion.mean_surface_distance) if success >= required else None

    def _success(self, index: MeshIndex, required: float) -> float:
        """Over scans and uniform samples. Stops as soon as `required` is out of reach."""
        draws, points, failures = _ROUNDS * _DRAWS_PER_ROUND, self.victim.points, 0
        kinds = [scans(index, self.scanner, CLOUD_SIZE, draws, points, self.rng)]
        if not self.scanner.single_view:
            kinds.append(resamplings(index.mesh, draws, points, self.rng))
        for clouds in (part for kind in kinds for part in np.split(kind, _ROUNDS)):
            clouds = turned(clouds, self.any_heading * random_headings(len(clouds), self.rng))
            failures += int((~self.goal.is_met(self.victim.scores(clouds, Backend.FAST).argmax(1))).sum())
            if (success := 1 - failures / (draws * len(kinds))) < required:
                break
        return success
