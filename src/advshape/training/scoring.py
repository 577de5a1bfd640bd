"""How well a model does on held-out clouds."""

from typing import Any

import numpy as np

from advshape.formats.labelled import LabelledClouds
from advshape.models.victim import Victim


def score(victim: Victim, clouds: LabelledClouds) -> dict[str, Any]:
    """One pass over each cloud's first points, with no voting. The confusion matrix has a row for each true class."""
    answers = victim.scores(clouds.points[:, np.arange(victim.points) % clouds.points.shape[1]]).argmax(1)
    confusion = np.zeros((len(clouds.classes),) * 2, np.int64)
    np.add.at(confusion, (clouds.labels, answers), 1)
    correct = int(confusion.trace())
    return {"rate": correct / len(clouds), "correct": correct, "clouds": len(clouds), "confusion": confusion.tolist()}
