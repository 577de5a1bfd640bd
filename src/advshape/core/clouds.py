"""What a model is shown."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from advshape.kernels.grouping import take
from advshape.kernels.subsets import subsets


@dataclass(frozen=True, eq=False)
class Clouds:
    """One batch on one device, Z up."""

    points: Tensor
    """[batch, points, 3]"""
    normals: Tensor | None = None
    sources: tuple[Hashable, ...] = ()
    """If given, equal for clouds that show the same points in the same order, though turned or slightly moved."""
    is_whole: bool = False
    """Each is a whole measurement, from which the model's input has yet to be drawn."""

    @classmethod
    def from_channels(cls, channels: Tensor) -> Self:
        return cls(channels) if channels.shape[2] == 3 else cls(channels[..., :3], channels[..., 3:6])

    @classmethod
    def joined(cls, batches: Sequence["Clouds"]) -> "Clouds":
        if len(batches) == 1:
            return batches[0]
        joined = cls.from_channels(torch.cat([batch.channels for batch in batches]))
        sources = tuple(source for batch in batches for source in batch.sources)
        return replace(joined, sources=sources, is_whole=batches[0].is_whole)

    @property
    def channels(self) -> Tensor:
        """[batch, points, 3], or 6 with normals."""
        return self.points if self.normals is None else torch.cat([self.points, self.normals], -1)

    @property
    def size(self) -> int:
        return self.points.shape[1]

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice) -> Self:
        normals = None if self.normals is None else self.normals[rows]
        return replace(self, points=self.points[rows], normals=normals, sources=self.sources[rows])

    def posed(self, poses: Tensor) -> Self:
        """Turned by [batch, 3, 3] rotations."""
        return replace(self, points=self.points @ poses, normals=None if self.normals is None else self.normals @ poses)

    def subsets(self, size: int, rng: np.random.Generator) -> "Clouds":
        """So many random points of each cloud."""
        rows = torch.from_numpy(subsets(self.size, size, len(self), rng))
        return Clouds.from_channels(take(self.channels, rows.to(self.points.device)))
