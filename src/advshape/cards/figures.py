"""A card's figures of robustness, from the rows of `standard`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import bdtr

from advshape.metrics.rates import rate
from advshape.metrics.rows import Row


def robust_accuracy(rows: Sequence[Row], distance: float) -> dict[str, Any]:
    """The share that is right, and needs a larger change. An object that was not evaluated counts against it."""
    changes = [_change_needed(row) for row in rows]
    missing = changes.count(None)
    held = [change is not None and change > distance for change in changes]
    return {**rate(held if missing < len(rows) else []), "not_evaluated": missing}


def median_change(rows: Sequence[Row]) -> dict[str, Any]:
    """Over the objects that are right when clean. None stands for more than the attack's budget allows.

    The 95% interval is between two of the sorted values, and so assumes no distribution. It takes six objects.
    """
    changes = sorted(change for row in rows if (change := _change_needed(row)))
    count = len(changes)
    outside = int(np.count_nonzero(bdtr(np.arange(count), count, 0.5) <= 0.025))
    return {
        "median": _finite(float(np.median(changes))) if changes else None,
        "interval": [_finite(changes[outside - 1]), _finite(changes[-outside])] if outside else None,
        "objects": count,
        "held": changes.count(math.inf),
    }


def _change_needed(row: Row) -> float | None:
    """The mean surface distance, in radii, at which the object broke: 0 if it is misread as it is."""
    verdict = row.deciding(row.setting.known)
    if verdict.outcome == "not_evaluated":
        return None
    if verdict.outcome == "clean_wrong":
        return 0.0
    if verdict.is_robust:
        return math.inf
    return row.distortion["mean_surface_distance"] / row.details.get("radius", 1.0)


def _finite(change: float) -> float | None:
    return change if math.isfinite(change) else None
