"""From a method's name or object to the attack that is run."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from advshape import plugins
from advshape.attacks.base import Attack, Traits
from advshape.catalogue import ATTACKS, NONE
from advshape.errors import InputError
from advshape.options import TrialOptions


class Method(NamedTuple):
    name: str
    """As it was given, with any settings."""
    attack: Attack
    budget: float | None = None
    """Its own, which goes before the run's."""

    @property
    def traits(self) -> Traits:
        return Traits.of(self.attack)


def load_methods(specs: Any, steps: int | None, options: TrialOptions) -> list[Method]:
    """Options that none of them could honour are refused."""
    methods = [load_method(spec, steps) for spec in plugins.distinct(specs) if spec != NONE]
    names = plugins.numbered(method.name for method in methods)
    if steps is not None and not any("steps" in plugins.setting_names(method.attack) for method in methods):
        raise InputError(f"--steps has no meaning for {', '.join(names) or 'a run without attacks'}.")
    if options.budget is not None:
        _check_shared_budget([method for method in methods if method.budget is None], names)
    for method in methods:
        _check(method, options)
    return [method._replace(name=name) for method, name in zip(methods, names, strict=True)]


def load_method(spec: Any, steps: int | None = None) -> Method:
    """As with the budget, a method's own `steps` go before the run's."""
    attack, budget = spec, None
    if isinstance(spec, str):
        source, settings = plugins.split(spec)
        if "budget" in settings:
            budget = plugins.number("budget", settings.pop("budget"), float)
        attack = plugins.build("method", f"{source}:{','.join(map('='.join, settings.items()))}", ATTACKS)
        has_own_steps = "steps" in settings
    else:
        has_own_steps = "steps" in plugins.setting_names(attack) and any(
            field.name == "steps" and field.default != attack.steps for field in fields(attack)
        )
    if not hasattr(attack, "run"):
        raise InputError(f"'{plugins.name_of(spec)}' is no attack: it has no run method.")
    if steps is not None and not has_own_steps and "steps" in plugins.setting_names(attack):
        attack = plugins.configured(attack, steps=steps)
    return Method(plugins.name_of(spec), attack, budget)


def _check_shared_budget(sharing: Sequence[Method], names: Sequence[str]) -> None:
    if not names:
        raise InputError("--budget has no meaning for a run without attacks.")
    if len({method.traits.constraint.is_length for method in sharing}) > 1:
        raise InputError(
            f"--budget can't be both a length and a number of points, for {', '.join(names)}. "
            "Give each its own, as in drop:budget=100."
        )


def _check(method: Method, options: TrialOptions) -> None:
    traits = method.traits
    budget = options.budget if method.budget is None else TrialOptions(budget=method.budget).budget
    if budget is not None and not traits.constraint.is_length and budget != int(budget):
        raise InputError(f"{method.name}'s budget is a number of points {traits.constraint.name}, not {budget:g}.")
    if traits.needs_solid and options.points_only:
        raise InputError(f"{method.name} makes a solid, so it can't be run with --points-only.")
    has_no_solid = not traits.needs_solid and (options.is_benchmark or options.points_only)
    if has_no_solid and (options.size_mm or options.tilt or options.sensor == "view" or options.heading == "any"):
        raise InputError("--size-mm, --tilt, --sensor and --heading are for solids, and here only points are judged.")
    if traits.needs_solid and "closest" in options.conditions:
        raise InputError(f"the condition 'closest' is for attacks that move points, and not for {method.name}.")
