"""From `name:key=value+name...` or the user's own objects to defences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from advshape import plugins
from advshape.catalogue import DEFENSES
from advshape.defenses.pipeline import Defense
from advshape.errors import InputError
from advshape.geometry.mesh import Floats


@dataclass(frozen=True)
class _Function:
    function: Callable[[Floats], Floats]

    def purify(self, points: Floats, rng: np.random.Generator) -> Floats:
        return self.function(points)


def load_defenses(specs: Any) -> list[Defense]:
    """Each is a name, a part, or a tuple of those that are composed. The name "none" is skipped."""
    defenses = [load_defense(spec) for spec in plugins.listed(specs) if spec != "none"]
    return list({defense.name: defense for defense in defenses}.values())


def load_defense(spec: Any) -> Defense:
    if isinstance(spec, Defense):
        return spec
    items = plugins.joined(spec) if isinstance(spec, str) else spec if isinstance(spec, Sequence) else [spec]
    parts = tuple(map(_part, items))
    thresholds = tuple(getattr(part, "threshold", None) for part in parts if hasattr(part, "suspicion"))
    return Defense("+".join(map(plugins.name_of, items)), parts, thresholds)


def composed(defenses: Sequence[Defense]) -> Defense:
    parts, thresholds = (sum((getattr(each, key) for each in defenses), ()) for key in ("parts", "thresholds"))
    return Defense("+".join(each.name for each in defenses), parts, thresholds)


def _part(spec: Any) -> Any:
    known = {name: entry.source for name, entry in DEFENSES.items()}
    part = plugins.build("defence", spec, known) if isinstance(spec, str) else spec
    if any(hasattr(part, method) for method in ("purify", "vote", "suspicion")):
        return part
    if callable(part):
        return _Function(part)
    raise InputError(f"'{plugins.name_of(spec)}' is no defence: it has no purify, vote or suspicion method.")
