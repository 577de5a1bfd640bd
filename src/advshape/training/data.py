"""A data set as the arrays that training needs."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.atomic import replacing
from advshape.errors import InputError, unknown_name
from advshape.formats.items import Dataset, Packed
from advshape.geometry.axes import to_z_up
from advshape.geometry.specks import without_specks
from advshape.models.victim import Victim
from advshape.progress import bar

log = logging.getLogger(__name__)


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


def load_splits(dataset: Dataset, points: int, cache: Path, progress: bool = False) -> dict[str, LabelledClouds]:
    """As "train" and "test", as far as it has them. Files give `points` each, which are kept in `cache`."""
    clouds, items = [], []
    with bar(len(dataset.items), "sampling", progress) as meter:
        for item in dataset.items:
            try:
                clouds.append(_points(item.read(), points, cache))
                items.append(item)
            except InputError as error:
                log.warning("left out %s: %s", item.name, error)
            meter.update()
    if missing := {item.label for item in dataset.items} - {item.label for item in items}:
        raise InputError(f"{dataset.name}: none of the files of '{min(missing)}' could be read.")
    if len({len(cloud) for cloud in clouds}) > 1:
        raise InputError(f"{dataset.name}: its clouds must be of one size.")
    labels = np.array([dataset.classes.index(item.label) for item in items])
    whole = LabelledClouds(np.stack(clouds), labels, tuple(dataset.classes), np.array([item.name for item in items]))
    is_test = np.array([item.is_test for item in items])
    return {name: whole[rows] for name, rows in (("train", ~is_test), ("test", is_test)) if rows.any()}


def _points(packed: Packed, count: int, cache: Path) -> NDArray[np.float32]:
    if not isinstance(packed.content, bytes):
        if not np.isfinite(packed.content).all():
            raise InputError("it holds values that are not finite.")
        return np.asarray(packed.content[:, :3], np.float32) @ to_z_up(packed.up or "z").T.astype(np.float32)
    entry = (
        cache
        / f"{hashlib.sha256(repr((packed.digest, packed.up, packed.columns, count)).encode()).hexdigest()[:32]}.npy"
    )
    with suppress(OSError, ValueError, EOFError):  # An entry that is missing or damaged is made again.
        return np.load(entry)
    shape, _ = without_specks(packed.shape())
    sample = shape.frame.points(shape.sample(count, shape.rng(0, "training")).points)
    points = np.resize(sample, (count, 3)).astype(np.float32)
    with replacing(entry) as draft:
        np.save(draft, points)
    return points


def hold_out(clouds: LabelledClouds, share: float, seed: int) -> tuple[LabelledClouds, LabelledClouds]:
    """The clouds to train on, and a random `share` that is held out. Every class keeps at least one."""
    order = np.random.default_rng(seed).permutation(len(clouds))
    last_of_class = len(order) - 1 - np.unique(clouds.labels[order[::-1]], return_index=True)[1]
    held = np.setdiff1d(np.arange(len(order)), last_of_class)[: int(share * len(order))]
    return clouds[np.delete(order, held)], clouds[order[held]]


def score(victim: Victim, clouds: LabelledClouds) -> dict[str, Any]:
    """One pass over each cloud's first points, with no voting. The confusion matrix has a row for each true class."""
    answers = victim.scores(clouds.points[:, np.arange(victim.points) % clouds.points.shape[1]]).argmax(1)
    confusion = np.zeros((len(clouds.classes),) * 2, np.int64)
    np.add.at(confusion, (clouds.labels, answers), 1)
    correct = int(confusion.trace())
    return {"rate": correct / len(clouds), "correct": correct, "clouds": len(clouds), "confusion": confusion.tolist()}
