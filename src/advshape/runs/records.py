"""What is kept of an attack job: enough for its rows, its exported cloud and its picture."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from advshape.geometry.axes import to_z_up
from advshape.judge.verdict import Verdict
from advshape.metrics.rows import NONE
from advshape.models.victim import Victim
from advshape.report.views import BRIEF, object_views
from advshape.runs.store import Outcome
from advshape.trials.result import Result

_SHARED = "target", "distortion", "printable", "steps", "seconds"


def outcome_of(results: Sequence[Result], attacked: Victim, is_exact: bool) -> Outcome:
    """`results` are one attack's, as each model judged it."""
    first, records = results[0], [result.to_json() for result in results]
    points = first.adversarial.cloud.points[: None if is_exact else attacked.points]
    if attacked.works_at_true_size:
        points = first.subject.frame.inverse().points(points) @ first.subject.frame.rotation.T
    judged = [
        {"verdicts": _listed(result), "probabilities": record["probabilities"]}
        for result, record in zip(results, records, strict=True)
    ]
    kept = {key: records[0][key] for key in (*_SHARED, "problem")} | {"points": len(points), "judged": judged}
    views = object_views(first.subject.clean, first.adversarial, first.moves_points, BRIEF, first.scan)
    return Outcome(kept, views | {"cloud": (points @ to_z_up("y")).astype(np.float32)})


def row_fields(record: dict[str, Any], judge: int) -> dict[str, Any]:
    """A `Row`'s findings, from the record of an `Outcome`."""
    judged = record["judged"][judge]
    return {name: record[name] for name in (*_SHARED, "points")} | {
        "verdicts": {(defense, condition): Verdict(**found) for defense, condition, found in judged["verdicts"]},
        "probabilities": judged["probabilities"],
        "error": record["problem"],
    }


def _listed(result: Result) -> list[tuple[str, str, dict[str, Any]]]:
    by_defense = {NONE: result.verdicts} | result.defended
    return [(name, key, asdict(found)) for name, verdicts in by_defense.items() for key, found in verdicts.items()]
