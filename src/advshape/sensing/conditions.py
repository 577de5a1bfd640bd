"""The ways in which an object is measured before the victim sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advshape.catalogue import CONDITIONS, POINT_CONDITIONS
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import SCAN_SIZE, Scanner


@dataclass(frozen=True)
class Specimen:
    """An object in the inside frame, as points and, if it has one, as a solid."""

    cloud: Cloud
    mesh: Mesh | None = None

    @cached_property
    def index(self) -> MeshIndex:
        if self.mesh is None:
            raise ValueError("this specimen has no solid")
        return MeshIndex(self.mesh)

    def measured(
        self, condition: str, scanner: Scanner, points: int, views: int, rng: np.random.Generator
    ) -> list[Cloud]:
        """The whole clouds that subsets of `points` are drawn from: one, or as many single `views` as asked for."""
        if condition in POINT_CONDITIONS:
            return [self.cloud]
        if condition == "closest":
            return [self.index.closest(self.cloud.points)]
        if condition != "scan":
            return [sample_surface(self.index.mesh, max(CLOUD_SIZE, 4 * points), rng)]
        if scanner.single_view:
            return [scanner.scan(self.index, points, rng) for _ in range(views)]
        return [scanner.scan(self.index, max(SCAN_SIZE, 4 * points), rng)]


def applicable_conditions(has_solid: bool, moved_points: bool, victim_turns: bool) -> list[str]:
    skipped = {"closest": not moved_points, "any_heading": not victim_turns}
    return [name for name in (CONDITIONS if has_solid else POINT_CONDITIONS) if not skipped.get(name)]
