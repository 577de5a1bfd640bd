"""Clouds with their classes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LabelledClouds:
    points: NDArray[np.float32]
    """[clouds, points, 3], Z up, each in random order."""
    labels: NDArray[np.int64]
    classes: tuple[str, ...]
    names: NDArray[np.str_]
    """Where each cloud came from."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> "LabelledClouds":
        return LabelledClouds(self.points[rows], self.labels[rows], self.classes, self.names[rows])
