"""Settling an object's label and target before the attack."""

import numpy as np
from numpy.typing import NDArray

from advshape.core.goal import Goal
from advshape.errors import InputError, unknown_name
from advshape.models.victim import Victim
from advshape.trials.settings import AttackSettings

_TARGET_RULES = ("likely", "random")


def check_names(victim: Victim, settings: AttackSettings) -> None:
    """The mistakes that can be found before any shape is read."""
    if settings.label is not None:
        victim.class_index(settings.label)
    if settings.target not in (None, *_TARGET_RULES, *victim.classes):
        raise unknown_name("target class", str(settings.target), (*victim.classes, *_TARGET_RULES))
    if settings.target is not None and settings.target == settings.label:
        raise _same_class(settings.target)


def choose_goal(
    victim: Victim, settings: AttackSettings, clean: NDArray[np.floating], rng: np.random.Generator
) -> Goal:
    """`clean` holds the clean object's class probabilities."""
    label = int(clean.argmax()) if settings.label is None else victim.class_index(settings.label)
    others = [int(index) for index in np.argsort(-clean, kind="stable") if index != label]
    if settings.target is None:
        return Goal(label)
    if settings.target == "likely":
        return Goal(label, others[0])
    if settings.target == "random":
        return Goal(label, int(rng.choice(sorted(others[1:] or others))))
    if settings.target == victim.classes[label]:
        raise _same_class(settings.target)
    return Goal(label, victim.class_index(settings.target))


def _same_class(name: str) -> InputError:
    return InputError(f"the target '{name}' is the object's own label. Choose another class, 'likely' or 'random'.")
