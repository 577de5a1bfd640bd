"""The pass mark for a release or a CI job."""

from collections.abc import Sequence
from typing import Any

from advshape.catalogue import NONE
from advshape.metrics.rows import Row, grouped
from advshape.metrics.summary import behind, robust_to_all


def gate(rows: Sequence[Row], defenses: Sequence[str], least: float, is_whole: bool) -> dict[str, Any]:
    """Each model must reach `least` against all attacks at once: behind each defence or, with none, on its own."""
    rates = [
        robust_to_all(behind(group, defense), defense)["robust_accuracy"]["rate"]
        for group in grouped(rows, lambda row: row.setting.model).values()
        for defense in defenses or [NONE]
    ]
    lowest = None if None in rates or not rates else min(rates)
    passed = is_whole and lowest is not None and lowest >= least
    return {"required": least, "robust_accuracy": lowest, "complete": is_whole, "passed": passed}
