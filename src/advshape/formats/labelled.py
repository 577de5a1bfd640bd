"""Clouds with their classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError, unknown_name


def class_names(path: Path, labels: np.ndarray, classes: Sequence[str]) -> list[str]:
    numbers = labels.ravel()
    if numbers.dtype.kind not in "fiu" or not np.isin(numbers, np.arange(len(classes))).all():
        raise InputError(f"{path}: its labels must be whole numbers that count in the {len(classes)} classes.")
    return [classes[int(number)] for number in numbers]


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

    def relabelled(self, classes: tuple[str, ...]) -> "LabelledClouds":
        """With labels that count in `classes`, which must hold all that are in use."""
        for name in (self.classes[label] for label in np.unique(self.labels)):
            if name not in classes:
                raise unknown_name("class", name, classes)
        numbers = np.array([classes.index(name) if name in classes else -1 for name in self.classes])
        return LabelledClouds(self.points, numbers[self.labels], classes, self.names)

    def __getitem__(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> "LabelledClouds":
        return LabelledClouds(self.points[rows], self.labels[rows], self.classes, self.names[rows])
