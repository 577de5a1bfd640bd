"""How a model sees an object as it was given, before any solid is made of it."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advshape.defenses.defense import UNDEFENDED, Defense
from advshape.errors import InputError
from advshape.geometry.cloud import CLOUD_SIZE
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Indices, lengths
from advshape.geometry.shape import Shape
from advshape.geometry.specks import without_specks
from advshape.judge.judge import ask
from advshape.judge.verdict import Answers
from advshape.models.classifier import Classifier
from advshape.options import TrialOptions
from advshape.sensing.conditions import Exact, Points, Specimen, whole_size

log = logging.getLogger(__name__)
DRAWS_FOR_LABEL = 8
AXES = ("z", "y", "x")
_UNLIKELY, _CLEAR = 0.2, 0.9
_MANY, _CLEAR_LEAD = 5, 0.4
"""Among so many objects, a single odd one no longer decides the up axis, and a smaller lead will do."""


class Sample(NamedTuple):
    """An object, with what the caller or its data set says of it."""

    shape: Shape
    label: str | None = None
    target: str | None = None
    is_shuffled: bool = False
    """Its first points are a fair sample of it, and are what published figures use."""
    is_final: bool = False
    """Its usual loaders show it to the model as it is stored."""

    def tidied(self, options: TrialOptions) -> tuple["Sample", str | None]:
        """Without far specks, and a sentence on those. A benchmark's clouds stay as they are."""
        if options.is_benchmark or self.is_final:
            return self, None
        shape, note = without_specks(self.shape)
        return self._replace(shape=shape), note and f"{shape.name}: {note}"


def look(
    classifier: Classifier, sample: Sample, options: TrialOptions, draws: int, defense: Defense = UNDEFENDED
) -> Answers:
    shape, rng = sample.shape, sample.shape.rng(options.seed, "look")
    inputs = defense.wrap(classifier).about.inputs
    if options.is_benchmark:
        frame, specimen = benchmark_input(classifier, sample, options.seed)
        classifier = replace(classifier, normalises=False)
    elif sample.is_shuffled and draws == 1 and not (shape.mesh or inputs.whole):
        frame = shape.frame
        stored = _stored(classifier, shape, options.seed)
        specimen = Specimen(frame.cloud(stored.leading(len(stored.points), inputs.normals)))
    else:
        cloud = shape.frame.cloud(shape.sample(whole_size(inputs.points), rng, inputs.normals))
        measurement = Points().measure(Specimen(cloud), inputs, rng)
        return ask(defense.wrap(classifier.placed(shape.frame)), measurement, draws, rng)
    return ask(defense.wrap(classifier.placed(frame)), Exact().measure(specimen, inputs, rng), draws, rng)


def benchmark_input(
    classifier: Classifier, sample: Sample, seed: int, with_normals: bool = False
) -> tuple[Frame, Specimen]:
    """The very cloud that the field's loaders would give the model, and the frame that brought it inside."""
    shape = benchmark_shape(classifier, sample, seed)
    frame = shape.frame if classifier.victim.works_at_true_size else Frame(np.zeros(3), 1.0, shape.frame.rotation)
    return frame, Specimen(frame.cloud(shape.leading(len(shape.points), with_normals or classifier.victim.normals)))


def benchmark_shape(classifier: Classifier, sample: Sample, seed: int) -> Shape:
    shape = _stored(classifier, sample.shape, seed)
    centre = shape.points.mean(0)
    radius = lengths(shape.points - centre).max()
    has_another_unit = not 0.3 < radius < 3 or lengths(centre) > 1
    if classifier.victim.works_at_true_size or (sample.is_final and not has_another_unit):
        return shape
    return replace(shape, points=(shape.points - centre) / radius)


def _stored(classifier: Classifier, shape: Shape, seed: int) -> Shape:
    points = classifier.victim.points
    if shape.mesh:
        cloud = shape.sample(points, shape.rng(seed, "first points"))
        return replace(shape, points=cloud.points, faces=None, normals=cloud.normals)
    rows = _stored_rows(len(shape.points), points, classifier.findings.has_fixed_size)
    return replace(shape, points=shape.points[rows], normals=None if shape.normals is None else shape.normals[rows])


def _stored_rows(size: int, points: int, has_fixed_size: bool) -> Indices:
    """Only a cloud of a standard size is cut. Any other may have had points appended, as ModelNet-C's have."""
    if size >= points and (size % points == 0 or size in (2048, CLOUD_SIZE)):
        return np.arange(points)
    if size <= points or (size < 2 * points and not has_fixed_size):
        return np.arange(size)
    return np.linspace(0, size - 1, points).round().astype(int)


def tidied_aloud(sample: Sample, options: TrialOptions) -> Sample:
    sample, note = sample.tidied(options)
    if note:
        log.warning("%s", note)
    return sample


def warn_of_estimated_normals(classifier: Classifier, shape: Shape) -> None:
    if classifier.victim.normals and shape.mesh is None and shape.normals is None:
        log.warning("%s has no normals, which %s takes, so they are estimated.", shape.name, classifier.victim.name)


def clean_suspicions(
    classifier: Classifier, defenses: Sequence[Defense], sample: Sample, options: TrialOptions
) -> dict[str, list[float]]:
    """What each defence's detectors make of a clean object; empty if the model misreads it."""
    if sample.label not in (None, look(classifier, sample, options, 1).usual(classifier.about.classes)):
        return {}
    return {
        defense.name: [
            float(np.exp(look(classifier, sample, options, 1, detector).alarms[0]))
            for detector in defense.each_detector()
        ]
        for defense in defenses
    }


def axis_evidence(classifier: Classifier, shape: Shape, label: str) -> list[float]:
    """The label's probability with each of `AXES` taken as up."""
    looks = (look(classifier, Sample(replace(shape, up=up)), TrialOptions(), draws=4) for up in AXES)
    return [answers.probabilities[classifier.victim.class_index(label)] for answers in looks]


def stop_if_another_axis_fits(evidence: Iterable[list[float]]) -> None:
    """For shapes that were assumed to be Z up. One decision covers all."""
    if (evidence := list(evidence)) and (better := better_axis(np.array(evidence))):
        raise InputError(
            f"the input doesn't look like its label with Z up, as assumed, but does with {better.upper()} up.\n"
            f"Pass --up {better}, or --up z to go on as it is."
        )


def better_axis(evidence: Floats) -> str | None:
    """From [objects, axes] probabilities."""
    means = evidence.mean(0)
    if len(evidence) >= _MANY:
        is_clear = means.max() - means[0] > _CLEAR_LEAD
    else:
        is_clear = means[0] < _UNLIKELY and means.max() > _CLEAR
    return AXES[means.argmax()] if is_clear else None
