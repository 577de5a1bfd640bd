"""`classify`: what the victim says about shapes as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from advshape.api.batches import as_batch
from advshape.api.settings import check_seed
from advshape.formats.shapes import load_shape
from advshape.geometry.cloud import CLOUD_SIZE, Cloud
from advshape.geometry.shape import Shape
from advshape.models.probes import check_module
from advshape.models.victim import Victim

_DRAWS = 8


@dataclass(frozen=True)
class Prediction:
    file: str | None
    label: str
    probability: float
    probabilities: dict[str, float]
    """Every class, the likeliest first."""


def classify(victim: Victim, shapes: Any, *, up: str | None = None, seed: int = 0) -> Any:
    """A `Prediction` for one shape, or a list of them for several. Each is a mean over random subsets."""
    check_seed(seed)
    check_module(victim, needs_gradient=False)
    sources, single = as_batch(shapes)
    predictions = [predict(victim, load_shape(source, up), seed) for source in sources]
    return predictions[0] if single else predictions


def predict(victim: Victim, shape: Shape, seed: int) -> Prediction:
    probabilities = shape_probabilities(victim, shape, seed)
    ranked = {victim.classes[index]: float(probabilities[index]) for index in np.argsort(-probabilities)}
    return Prediction(shape.file or shape.name, *next(iter(ranked.items())), ranked)


def shape_probabilities(victim: Victim, shape: Shape, seed: int) -> NDArray[np.float64]:
    rng = shape.rng(seed, "classify")
    cloud = shape.frame.cloud(shape.sample(max(CLOUD_SIZE, victim.points), rng, victim.normals))
    return cloud_probabilities(victim.placed(shape.frame), cloud, rng)


def cloud_probabilities(victim: Victim, cloud: Cloud, rng: np.random.Generator) -> NDArray[np.float64]:
    scores = victim.scores(cloud.subsets(_DRAWS, victim.points, rng))
    return torch.from_numpy(scores).double().softmax(1).mean(0).numpy()
