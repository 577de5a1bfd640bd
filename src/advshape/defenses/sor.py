"""Statistical outlier removal."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.geometry.mesh import Floats, lengths
from advshape.kernels.backend import Backend
from advshape.kernels.neighbours import nearest


@dataclass(frozen=True)
class SOR:
    """As in Tsai et al. (2020): on plain distances, before the victim's subset is drawn."""

    k: int = 10
    alpha: float = 0.0
    """Points whose mean distance to `k` neighbours is more standard deviations than this above the mean are dropped."""

    power: ClassVar[int] = 1
    is_random: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not 1 <= self.k <= 31 or self.alpha < 0:
            raise InputError("outlier removal needs a k from 1 to 31, and an alpha of 0 or more.")

    def purify(self, points: Floats, rng: np.random.Generator) -> Floats:
        return points[self.is_inlier(points)]

    def is_inlier(self, points: Floats) -> NDArray[np.bool_]:
        cloud = torch.from_numpy(points).float()[None]
        neighbours = nearest(cloud, cloud, self.k + 1, Backend.EXACT)[0, :, 1:].numpy()
        spacing = (lengths(points.take(neighbours, 0) - points[:, None]) ** self.power).mean(1)
        return spacing <= spacing.mean() + self.alpha * spacing.std() + 1e-12


@dataclass(frozen=True)
class SquaredSOR(SOR):
    """As IF-Defense runs that of Zhou et al. (ICCV 2019): on squared distances, after the subset."""

    k: int = 2
    alpha: float = 1.1

    power: ClassVar[int] = 2
    after_subset: ClassVar[bool] = True
