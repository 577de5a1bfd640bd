"""The models and defences that an attack meets, checked and calibrated."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from advshape.defenses.pipeline import Defense
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.axes import turns
from advshape.geometry.samples import SAMPLES
from advshape.geometry.shape import Shape
from advshape.models.loading import load_victim
from advshape.models.modelnet40 import MODELNET40
from advshape.models.victim import Victim
from advshape.trials.batches import run_each
from advshape.trials.first_look import clean_suspicions

log = logging.getLogger(__name__)
CALIBRATION_OBJECTS, _VARIANTS = 200, 10


class Guarded(NamedTuple):
    victim: Victim
    defenses: Sequence[Defense] = ()
    """Calibrated for it."""


def as_victim(model: Any, device: str | None = None) -> Victim:
    return model if isinstance(model, Victim) else load_victim(model, device=device)


def numbered_classes(victim: Victim) -> Sequence[str]:
    """What a data set's bare label numbers mean: ModelNet40's order, unless the model has other classes."""
    return MODELNET40 if set(MODELNET40) <= set(victim.classes) else victim.classes


def by_name(victims: Sequence[Victim]) -> dict[str, Victim]:
    """A model file goes by its own name, without its folder, unless that is taken."""
    named: dict[str, Victim] = {}
    for victim in victims:
        short = Path(victim.name).name if Path(victim.name).is_file() else victim.name
        named[next(name for name in (short, victim.name, f"{victim.name} {len(named) + 1}") if name not in named)] = (
            victim
        )
    return named


def check_alike(victims: Sequence[Victim], same_order: bool = True) -> None:
    """For models that meet the same objects. The order matters if they also meet the same attack."""
    for other in victims[1:]:
        if other.classes != victims[0].classes and (same_order or set(other.classes) != set(victims[0].classes)):
            raise InputError(f"{other.name} and {victims[0].name} must have the same classes, in the same order.")


def guarded(victim: Victim, defenses: Sequence[Defense], calibration: str | PathLike[str] | None, seed: int) -> Guarded:
    """Detectors without a threshold get one from the clean objects of a data set, or else from the samples."""
    if not (waiting := [defense for defense in defenses if None in defense.thresholds]):
        return Guarded(victim, defenses)
    objects = list(_sample_variants() if calibration is None else _labelled(Path(calibration), victim))

    def work(pair: tuple[Any, str | None], _: object) -> dict[str, list[float]]:
        return clean_suspicions(victim, waiting, pair[0](), pair[1], seed)

    found = [scores for _, scores in run_each(work, objects, victim.runs_compiled, "", False) if scores]
    origin = f"{len(found)} objects of {calibration}" if calibration else "the samples; --calibration DATASET is better"
    log.info("%s calibrated on %s.", ", ".join(defense.name for defense in waiting), origin)
    return Guarded(victim, [d.calibrated([s[d.name] for s in found]) if d in waiting else d for d in defenses])


def _labelled(folder: Path, victim: Victim) -> Iterable[tuple[Any, str | None]]:
    from advshape.formats.datasets import open_dataset
    from advshape.formats.items import evenly

    items = open_dataset(folder, "test", None, numbered_classes(victim)).known_to(victim.classes).items
    return ((lambda item=item: item.read().shape(), item.label) for item in evenly(items, CALIBRATION_OBJECTS))


def _sample_variants() -> Iterable[tuple[Any, str | None]]:
    def variant(name: str, number: int) -> Shape:
        shape, rng = load_shape(name), np.random.default_rng(number)
        return replace(shape, points=shape.points * rng.uniform(0.7, 1.3, 3) @ turns(rng.uniform(0, 2 * np.pi)))

    return ((lambda n=name, k=number: variant(n, k), None) for name in SAMPLES for number in range(_VARIANTS))
