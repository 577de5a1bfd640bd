"""The ways in which an object is shown to the victim. Each gives [draws, points, 6] clouds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advshape.geometry.cloud import Cloud, sample_surface
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner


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


def resamplings(mesh: Mesh, size: int, draws: int, points: int, rng: np.random.Generator) -> Floats:
    """Subsets of a uniform sample of `size` points."""
    return sample_surface(mesh, max(size, 4 * points), rng).subsets(draws, points, rng)


def scans(index: MeshIndex, scanner: Scanner, size: int, draws: int, points: int, rng: np.random.Generator) -> Floats:
    """Subsets of one turntable scan of `size` points, or a new single view for each draw."""
    if scanner.single_view:
        return np.stack([scanner.scan(index, points, rng).channels for _ in range(draws)])
    return scanner.scan(index, max(size, 4 * points), rng).subsets(draws, points, rng)
