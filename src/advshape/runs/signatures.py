"""What tells one model, attack or defence from another, so that their results are never mixed."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch

from advshape.defenses.pipeline import Defense
from advshape.models.victim import Victim
from advshape.runs.jobs import Bench
from advshape.runs.store import digest
from advshape.runs.user_code import code_digest
from advshape.trials.methods import Method

_VICTIM_SETTINGS = "sha256", "classes", "points", "up", "channels_first", "normals", "units", "front", "any_heading"
_DEPTH = 4


def victim_signature(victim: Victim) -> str:
    # A module's plain attributes, such as a temperature, are not among its weights.
    attributes = [
        {k: v for k, v in vars(m).items() if isinstance(v, int | float | str)} for m in victim.module.modules()
    ]
    settings = [getattr(victim, name) for name in _VICTIM_SETTINGS]
    return digest(
        settings,
        attributes,
        victim.preprocess.__class__.__name__,
        _state(victim.preprocess),
        code_digest(_victim_code(victim)),
    )


def method_signature(method: Method) -> str:
    return digest(method.budget, _state(method.attack), code_digest([method.attack]))


def defense_signature(defense: Defense) -> str:
    return digest([_state(part) for part in defense.parts], code_digest(_defense_code(defense)))


def code_of(bench: Bench) -> list[Any]:
    """The objects whose source a worker needs."""
    return [
        *(item for victim in bench.victims.values() for item in _victim_code(victim)),
        *(item for defense in bench.defenses.values() for item in _defense_code(defense)),
        *(method.attack for method in bench.methods.values()),
    ]


def _victim_code(victim: Victim) -> list[Any]:
    return [*dict.fromkeys(map(type, victim.module.modules())), victim.preprocess]


def _defense_code(defense: Defense) -> list[Any]:
    return [getattr(part, "function", part) for part in defense.parts]


def _state(item: Any, depth: int = _DEPTH) -> Any:
    """Settings and weights in a form that doesn't change from one process to the next."""
    if isinstance(item, str | int | float | None):
        return item
    if isinstance(item, torch.Tensor | np.ndarray):
        return digest((item.detach().cpu().double() if isinstance(item, torch.Tensor) else item).tolist())
    if isinstance(item, torch.nn.Module):
        return _state(dict(item.state_dict()), 1)
    if depth and isinstance(item, dict):
        return {str(key): _state(value, depth - 1) for key, value in item.items()}
    if depth and isinstance(item, list | tuple):
        return [_state(value, depth - 1) for value in item]
    own = {f.name: getattr(item, f.name) for f in fields(item)} if is_dataclass(item) else getattr(item, "__dict__", {})
    captured = [cell.cell_contents for cell in getattr(item, "__closure__", None) or ()]
    name = getattr(item, "__qualname__", type(item).__qualname__)
    return [name, _state([dict(own), captured], depth)] if depth else name
