"""`classify`: what the victim says about shapes as they are."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from advshape.defenses.loading import composed, load_defenses
from advshape.formats.shapes import load_shape
from advshape.geometry.shape import Shape
from advshape.models.probes import check_module
from advshape.models.victim import Victim
from advshape.trials.batches import as_batch
from advshape.trials.first_look import Look
from advshape.trials.lineup import guarded
from advshape.trials.settings import check_seed

DRAWS = 8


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


def classify(victim: Victim, shapes: Any, *, up: str | None = None, **options: Any) -> Any:
    """A `Prediction` for one shape, or a list of them for several. Options are those of `classifier`."""
    predict, (sources, single) = classifier(victim, **options), as_batch(shapes)
    predictions = [predict(load_shape(source, up)) for source in sources]
    return predictions[0] if single else predictions


def classifier(
    victim: Victim, *, defenses: Any = None, calibration: str | PathLike[str] | None = None, seed: int = 0
) -> Callable[[Shape], Prediction]:
    """Each prediction is a mean over random subsets, behind all of the `defenses` at once."""
    check_seed(seed)
    check_module(victim, needs_gradient=False)
    (defense,) = guarded(victim, [composed(load_defenses(defenses))], calibration, seed).defenses

    def predict(shape: Shape) -> Prediction:
        look = Look(victim, shape, seed)
        answers, plain = look.answers(DRAWS, defense), look.answers(DRAWS).probabilities
        ranked = ranking(victim, answers.probabilities)
        rejected, undefended = bool(answers.rejected.mean() > 0.5), victim.classes[plain.argmax()]
        return Prediction(shape.file or shape.name, *next(iter(ranked.items())), ranked, rejected, undefended)

    return predict


def ranking(victim: Victim, probabilities: np.ndarray) -> dict[str, float]:
    return {victim.classes[index]: float(probabilities[index]) for index in np.argsort(-probabilities)}
