"""One measurement of an object, and the clouds that are drawn from it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.core.model import Inputs
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Indices
from advshape.kernels.subsets import subsets


class Measurement:
    def __init__(
        self,
        wholes: Sequence[Cloud],
        inputs: Inputs,
        poses: Callable[[int, np.random.Generator], NDArray[np.float32] | None],
        is_exact: bool = False,
    ) -> None:
        """The `wholes` are of one size. If it `is_exact`, each is the model's input as it stands."""
        self.first = wholes[0]
        self.cloud = Cloud.joined(wholes)
        self.channels = torch.from_numpy(self.cloud.channels).float()
        self.inputs = inputs
        self.is_exact = is_exact
        self._poses = poses
        self._size = len(wholes[0])
        self._sources = [object() for _ in wholes]
        self._drawn = 0

    def draw(self, count: int, rng: np.random.Generator) -> "Draws":
        poses = self._poses(count, rng)  # These come first, so that two objects with one seed get the same.
        turns = (self._drawn + np.arange(count)) % len(self._sources)
        self._drawn += count
        if self.is_exact or self.inputs.whole:
            rows = np.tile(np.arange(self._size), (count, 1))
        else:
            rows = subsets(self._size, self.inputs.points, count, rng)
        return Draws(self, rows + self._size * turns[:, None], poses, tuple(self._sources[turn] for turn in turns))


@dataclass(frozen=True, eq=False)
class Draws:
    measurement: Measurement
    rows: Indices
    """[count, points], into the measurement's cloud."""
    poses: NDArray[np.float32] | None
    sources: tuple[Hashable, ...]

    def clouds(self, shifts: Tensor | None = None, normals: Tensor | None = None) -> Clouds:
        """What the model sees if the drawn points move by [count, points, 3] `shifts`, and then have these normals."""
        measurement = self.measurement
        drawn = measurement.channels.index_select(0, torch.from_numpy(self.rows.ravel())).view(*self.rows.shape, 6)
        points = drawn[..., :3] if shifts is None else drawn[..., :3] + shifts
        is_whole = measurement.inputs.whole and not measurement.is_exact
        if not measurement.inputs.normals:
            normals = None
        elif normals is None:
            normals = drawn[..., 3:]
        clouds = Clouds(points, normals, self.sources, is_whole)
        return clouds if self.poses is None else clouds.posed(torch.from_numpy(self.poses))
