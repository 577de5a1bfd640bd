"""Rates over objects, with their uncertainty."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

_Z_95 = 1.96


def rate(values: Iterable[float]) -> dict[str, Any]:
    """The mean of one value from 0 to 1 for each object, with Wilson's 95% interval.

    An object's many draws count as one trial, which errs on the wide side.
    """
    values = list(values)
    if not (count := len(values)):
        return {"rate": None, "interval": None, "objects": 0}
    mean, pull = float(np.mean(values)), _Z_95**2 / count
    centre, half = (mean + pull / 2) / (1 + pull), np.sqrt(pull * (mean * (1 - mean) + pull / 4)) / (1 + pull)
    return {
        "rate": mean,
        "interval": [max(float(centre - half), 0.0), min(float(centre + half), 1.0)],
        "objects": count,
    }


def clearly_above(differences: Sequence[float], least: float) -> bool:
    """Whether differences between two rates on the same objects exceed `least`, and chance, by a t-test at 5%."""
    if len(differences) < 2:
        return False
    error = np.std(differences, ddof=1) / np.sqrt(len(differences))
    return bool(np.mean(differences) > max(least, stdtrit(len(differences) - 1, 0.95) * error))
