"""Reconstruct a surface and sample it afresh, after IF-Defense (Wu et al., 2020)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from advshape.defenses.sor import SquaredSOR
from advshape.errors import InputError
from advshape.geometry.cloud import sample_surface
from advshape.geometry.mesh import Floats


@dataclass(frozen=True)
class Remesh:
    cell: float = 0.02
    """Of the grid that the surface is found on, in radii. Finer detail is lost."""

    refresh: ClassVar[int] = 50

    def __post_init__(self) -> None:
        if not 0.008 <= self.cell <= 0.1:
            raise InputError("remesh needs a cell from 0.008 to 0.1.")

    def purify(self, points: Floats, rng: np.random.Generator) -> Floats:
        from advshape.geometry.envelope import outer_surface
        from advshape.geometry.skin import skin, thinned

        # Averaged over cells, a dense cloud loses its roughness.
        soup = skin(thinned(SquaredSOR().purify(points, rng), 4096))
        if len(soup.faces) < 4:
            raise InputError("remesh found no surface in the points.")
        return sample_surface(outer_surface(soup, self.cell * soup.radius), len(points), rng).points
