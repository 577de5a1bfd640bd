"""Errors on corrupted clouds, by kind, severity and defence."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from advshape.corruptions.kinds import GROUPS, Variant
from advshape.metrics.rates import rate
from advshape.metrics.rows import grouped

Entry = dict[str, Any]


class CorruptedRow(NamedTuple):
    object: str
    label: str
    model: str
    answers: dict[str, dict[str, str]]
    """For each variant that was evaluated, behind each defence and under "none"."""
    problems: dict[str, str]
    """For each of the others."""
    traceback: str | None = None


def corruption_errors(
    rows: Sequence[CorruptedRow], variants: Sequence[Variant], defenses: Sequence[str]
) -> Iterator[Entry]:
    """An entry for each model and defence. A cloud that was not evaluated is counted apart, and in no rate."""
    for model, group in grouped(rows, lambda row: row.model).items():
        for defense in defenses:
            each = [_variant(group, variant, defense) for variant in variants]
            groups = {name: [e for e in each if e["kind"] in kinds] for name, kinds in GROUPS.items()}
            yield {
                "model": model,
                "defense": defense,
                **_mean(each),
                "not_evaluated": sum(entry["not_evaluated"] for entry in each),
                "by_group": {name: _mean(entries)["rate"] for name, entries in groups.items() if entries},
                "by_kind": {kind: _mean(of)["rate"] for kind, of in grouped(each, lambda e: e["kind"]).items()},
                "by_kind_and_severity": each,
            }


def _variant(rows: Sequence[CorruptedRow], variant: Variant, defense: str) -> Entry:
    """A detector's rejection is an error, as it is for a clean object."""
    wrong = [row.answers[variant.name][defense] != row.label for row in rows if variant.name in row.answers]
    return {**variant._asdict(), **rate(wrong), "not_evaluated": len(rows) - len(wrong)}


def _mean(entries: Sequence[Entry]) -> Entry:
    """Every variant weighs the same. If one is missing the mean is unknown, since it may be the hardest."""
    objects = min(entry["objects"] for entry in entries)
    if not objects:
        return rate([])
    return rate([float(np.mean([entry["rate"] for entry in entries]))] * objects)
