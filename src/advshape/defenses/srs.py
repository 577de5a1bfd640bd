"""Simple random sampling (Yang et al., 2019)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from advshape.errors import InputError
from advshape.geometry.mesh import Floats


@dataclass(frozen=True)
class SRS:
    drop: int | None = None
    """By default 500 of every 1,024 points. They are not replaced."""

    after_subset: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if (self.drop or 0) < 0:
            raise InputError("srs must drop 0 or more points.")

    def purify(self, points: Floats, rng: np.random.Generator) -> Floats:
        drop = min(len(points) * 500 // 1024, len(points) - 32) if self.drop is None else self.drop
        return points[rng.permutation(len(points))[drop:]]
