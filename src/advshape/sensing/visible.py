"""What a scanner would keep of a sparse cloud that has no solid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats
from advshape.geometry.visibility import depths_behind
from advshape.sensing.conditions import Points, Specimen

_PIXELS, _DEPTH = 20, 0.05


@dataclass(frozen=True, eq=False)
class Visible(Points):
    """The points that are in front from at least two of the directions."""

    views: Floats

    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        return [specimen.cloud[self.is_seen(specimen.cloud.points)]]

    def is_seen(self, points: NDArray[np.floating]) -> NDArray[np.bool_]:
        return np.count_nonzero(depths_behind(points, self.views, _PIXELS) < _DEPTH, axis=0) >= 2
