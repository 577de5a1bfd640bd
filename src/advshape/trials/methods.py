"""From a method's name or object to the attack that is run."""

import re
from typing import Any, NamedTuple

from advshape import plugins
from advshape.attacks.base import Attack, Traits
from advshape.catalogue import ATTACKS
from advshape.errors import InputError

_OWN_BUDGET = re.compile(r"(?<=[:,])\s*budget\s*=([^,]*),?")


class Method(NamedTuple):
    name: str
    """As it was given, with any settings."""
    attack: Attack
    budget: float | None = None
    """Its own, which goes before the run's."""

    @property
    def traits(self) -> Traits:
        return Traits.of(self.attack)


def load_method(spec: Any, steps: int | None = None) -> Method:
    """`steps` is passed over by an attack that takes none."""
    attack, budget = spec, None
    if isinstance(spec, str):
        if found := _OWN_BUDGET.search(spec):
            budget = plugins.number("budget", found[1], float)
        known = {name: entry.source for name, entry in ATTACKS.items()}
        attack = plugins.build("method", _OWN_BUDGET.sub("", spec), known)
    if not hasattr(attack, "run"):
        raise InputError(f"'{plugins.name_of(spec)}' is no attack: it has no run method.")
    if steps is not None and hasattr(attack, "steps"):
        attack = plugins.configured(attack, steps=steps)
    return Method(plugins.name_of(spec), attack, budget)
