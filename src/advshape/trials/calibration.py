"""Setting detectors' thresholds on clean objects."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from advshape.defenses.defense import Defense
from advshape.errors import InputError, for_caller
from advshape.formats.datasets import open_dataset
from advshape.formats.items import Dataset, Item, evenly
from advshape.formats.shapes import load_shape
from advshape.geometry.axes import turns
from advshape.geometry.samples import SAMPLES
from advshape.models.classifier import Classifier
from advshape.options import TrialOptions
from advshape.trials.first_look import Sample, clean_suspicions, look
from advshape.trials.side_by_side import run_each

log = logging.getLogger(__name__)
CALIBRATION_OBJECTS, _VARIANTS = 200, 10
Suspicions = Mapping[str, Sequence[float]]


def waiting_for_calibration(defenses: Iterable[Defense]) -> list[Defense]:
    return [defense for defense in defenses if None in defense.thresholds]


def with_thresholds(defenses: Sequence[Defense], suspicions: Iterable[Suspicions], origin: str) -> list[Defense]:
    """From each object's `clean_suspicions`."""
    found = [each for each in suspicions if each]
    names = [defense.name for defense in waiting_for_calibration(defenses)]
    log.info("%s calibrated on %d objects of %s.", ", ".join(names), len(found), origin)
    return [d.calibrated([each[d.name] for each in found]) if d.name in names else d for d in defenses]


def calibrated(
    classifier: Classifier, defenses: Sequence[Defense], dataset: Any, options: TrialOptions
) -> list[Defense]:
    """Detectors without a threshold get one from a data set's clean objects, or else from the samples."""
    waiting = waiting_for_calibration(defenses)
    if not waiting:
        if dataset is not None:
            raise InputError("--calibration is only for a defence with a detector that has no threshold.")
        return list(defenses)
    readers = _sample_variants() if dataset is None else _objects_of(Path(dataset), classifier, options)

    def work(read: Callable[[], Sample], _: object) -> Suspicions:
        try:
            return clean_suspicions(classifier, waiting, read().tidied(options)[0], options)
        except InputError as error:
            log.warning("left out of the calibration: %s", error)
            return {}

    found = dict(run_each(work, readers, classifier.runs_compiled, "", False))
    origin = str(dataset or for_caller("the samples; --calibration DATASET is better"))
    return with_thresholds(defenses, found.values(), origin)


def sample_of(item: Item, dataset: Dataset) -> Sample:
    return Sample(item.read().shape(), item.label, None, dataset.is_shuffled, dataset.is_final)


def _objects_of(path: Path, classifier: Classifier, options: TrialOptions) -> list[Callable[[], Sample]]:
    def accuracy(dataset: Dataset) -> int:
        items = evenly(dataset.items, 20)
        answers = (look(classifier, sample_of(item, dataset), options, 1) for item in items)
        return sum(each.usual(classifier.about.classes) == i.label for each, i in zip(answers, items, strict=True))

    dataset = open_dataset(path, "test", options.up, classifier.about.classes)
    # The up axis may have been meant only for the shapes, so a layout's own is tried too.
    if options.up and (own := open_dataset(path, "test", None, classifier.about.classes)).has_known_up:
        dataset = max(dataset, own, key=accuracy)
    return [partial(sample_of, item, dataset) for item in evenly(dataset.items, CALIBRATION_OBJECTS)]


def _sample_variants() -> list[Callable[[], Sample]]:
    def variant(name: str, number: int) -> Sample:
        shape, rng = load_shape(name), np.random.default_rng(number)
        return Sample(replace(shape, points=shape.points * rng.uniform(0.7, 1.3, 3) @ turns(rng.uniform(0, 2 * np.pi))))

    return [partial(variant, name, number) for name in SAMPLES for number in range(_VARIANTS)]
