"""What a result records of how it was made."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from advshape import __version__, plugins
from advshape.attacks.base import Proposal, Task
from advshape.models.victim import PREPROCESSING
from advshape.trials.prepare import Subject
from advshape.trials.setup import Defended, Setup


def provenance(
    subject: Subject, task: Task, proposal: Proposal, setup: Setup, seconds: float, by: Defended
) -> dict[str, Any]:
    shape, solid, victim = subject.shape, subject.clean.mesh, by.classifier.victim
    attack, constraint = setup.method.attack, task.threat.constraint
    used = {
        "budget": task.budget * subject.radius if constraint.is_length else task.budget,
        "size_mm": round(solid.longest_side / subject.printer.mm, 6) if solid else None,
        "heading": "any" if setup.any_heading else "fixed",
        **{name: getattr(attack, name) for name in plugins.setting_names(attack)},
    }
    return {
        "distance_unit": victim.units if victim.works_at_true_size else "radius",
        "method": setup.method.name,
        "constraint": constraint.name,
        "settings": asdict(setup.options) | {name: _as_json(value) for name, value in used.items()},
        "known_defenses": [defense.name for defense in setup.attacked[0].defenses],
        "thresholds": {d.name: [_as_json(each) for each in d.thresholds] for d in by.defenses if d.thresholds},
        "steps": int(proposal.steps),
        "seed": setup.options.seed,
        "model": {
            **{key: getattr(victim, key) for key in ("name", "points", "up", "classes", "front", "units")},
            "preprocessing": next((name for name, each in PREPROCESSING.items() if each is victim.preprocess), None),
            "sha256": by.classifier.sha256,
            "neighbours": victim.network and victim.network.neighbours,
        },
        "attacked": [{"name": each.victim.name, "sha256": each.sha256} for each, *_ in setup.attacked],
        "input": {"file": shape.file, "sha256": shape.file_sha256 or shape.sha256, "up": shape.up or "z"},
        "versions": {"advshape": __version__, "torch": str(torch.__version__), "numpy": np.__version__},
        "seconds": round(seconds, 2),
        **proposal.details,
    }


def _as_json(value: Any) -> Any:
    """JSON has neither infinity nor NumPy's numbers."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) and value != math.inf else str(value)
