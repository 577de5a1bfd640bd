"""`classify`: what the victim says about shapes as they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from advshape.api.inputs import AnyModel, AnyPath, AnyShape, as_batch
from advshape.defenses.defense import composed, load_defenses
from advshape.formats.shapes import load_shape
from advshape.geometry.shape import Shape
from advshape.models.loading import as_victim
from advshape.models.probes import probe
from advshape.options import Axis, TrialOptions
from advshape.trials.calibration import calibrated
from advshape.trials.first_look import DRAWS_FOR_LABEL, Sample, look, tidied_aloud, warn_of_estimated_normals


@dataclass(frozen=True)
class Prediction:
    file: str | None
    label: str
    probability: float
    probabilities: dict[str, float]
    """Every class, the likeliest first."""
    rejected: bool
    """Whether a detector rejects most draws of it."""
    undefended: str
    """The label without the defences."""


def classify(
    victim: AnyModel,
    shapes: AnyShape,
    *,
    defenses: Any = None,
    calibration: AnyPath | None = None,
    up: Axis | None = None,
    columns: str | Sequence[int | str] | None = None,
    seed: int = 0,
) -> Prediction | list[Prediction]:
    """A `Prediction` for one shape, or a list of them for several."""
    predict = predictor(victim, defenses, calibration, TrialOptions.of(locals()))
    sources, is_single = as_batch(shapes)
    predictions = [predict(load_shape(source, up, columns)) for source in sources]
    return predictions[0] if is_single else predictions


def predictor(
    victim: AnyModel, defenses: Any, calibration: AnyPath | None, options: TrialOptions
) -> Callable[[Shape], Prediction]:
    """Each prediction is a mean over random subsets, behind all of the `defenses` at once."""
    classifier = probe(as_victim(victim), for_attacks=False)
    classes = classifier.about.classes
    (defense,) = calibrated(classifier, [composed(load_defenses(defenses))], calibration, options)

    def predict(shape: Shape) -> Prediction:
        sample = tidied_aloud(Sample(shape), options)
        warn_of_estimated_normals(classifier, shape)
        plain = look(classifier, sample, options, DRAWS_FOR_LABEL)
        answers = look(classifier, sample, options, DRAWS_FOR_LABEL, defense) if defense.parts else plain
        ranking = answers.ranking(classes)
        label = next(iter(ranking))
        rejected = bool(answers.rejected.mean() > 0.5)
        undefended = classes[plain.probabilities.argmax()]
        return Prediction(shape.file or shape.name, label, ranking[label], ranking, rejected, undefended)

    return predict
