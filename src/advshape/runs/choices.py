"""From a call's names and paths to the objects, models, attacks and targets of a run."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from advshape import plugins
from advshape.errors import InputError
from advshape.formats.datasets import open_dataset
from advshape.formats.items import Dataset, Item, first_of_each_class
from advshape.metrics.rows import NONE
from advshape.models.victim import Victim
from advshape.runs.jobs import FILE_TARGET
from advshape.trials.goals import check_names
from advshape.trials.lineup import as_victim, by_name, check_alike, numbered_classes
from advshape.trials.methods import Method, load_method
from advshape.trials.settings import AttackSettings

log = logging.getLogger(__name__)


def open_labelled(path: Path, split: str, up: str | None, victim: Victim) -> Dataset:
    if split not in ("test", "train", "all"):
        raise InputError("the split must be test, train or all.")
    data = open_dataset(path, split, up, numbered_classes(victim)).known_to(victim.classes)
    if data.left_out:
        names = ", ".join(dict.fromkeys(item.label for item in data.left_out))
        log.warning("left out %d objects of classes that %s doesn't have: %s", len(data.left_out), victim.name, names)
    return data


def limited(data: Dataset, per_class: int | None) -> Dataset:
    if per_class is not None and per_class < 1:
        raise InputError("--per-class must be at least 1.")
    return replace(data, items=first_of_each_class(data.items, per_class))


def chosen_victims(
    models: Any, surrogates: Any, transfer: bool
) -> tuple[list[str], list[tuple[str, ...]], dict[str, Victim]]:
    """The names of the judged models, those of each group of surrogates, and all of them by name."""
    judged = plugins.listed(models)
    groups = [
        plugins.joined(g) if isinstance(g, str) else g if isinstance(g, tuple) else [g]
        for g in plugins.listed(surrogates)
    ]
    if not judged:
        raise InputError("name at least one model.")
    loaded = {model: as_victim(model) for model in (*judged, *(model for group in groups for model in group))}
    victims = by_name(list(loaded.values()))
    names = dict(zip(loaded, victims, strict=True))
    check_alike(list(victims.values()), same_order=transfer or bool(groups))
    return list(dict.fromkeys(names[m] for m in judged)), [tuple(names[m] for m in group) for group in groups], victims


def chosen_methods(specs: Any, steps: int | None) -> list[Method]:
    return list(
        {method.name: method for method in (load_method(s, steps) for s in plugins.listed(specs) if s != NONE)}.values()
    )


def chosen_targets(targets: Any, items: Sequence[Item], settings: AttackSettings, victim: Victim) -> list[str]:
    has_own = any(item.target for item in items)
    default = FILE_TARGET if has_own and settings.is_benchmark else NONE
    rules = [
        NONE if rule in (None, "untargeted") else rule for rule in plugins.listed(targets or settings.target or default)
    ]
    for rule in rules:
        if rule == FILE_TARGET and not has_own:
            raise InputError("the data set gives no targets of its own.")
        if rule not in (NONE, FILE_TARGET):
            check_names(victim, replace(settings, target=rule))
    return list(dict.fromkeys(rules))


def others_clouds(
    path: Path, clean: Dataset, up: str | None, victim: Victim, settings: AttackSettings, methods: Any
) -> dict[str, Item]:
    if methods not in (None, NONE) or not settings.is_benchmark or victim.works_at_true_size:
        raise InputError(
            "--adversarial takes the place of --methods, and needs the benchmark protocol and a unit-sphere model."
        )
    others = {item.row: item for item in open_labelled(path, "test", up if clean.is_shuffled else None, victim).items}
    if [(item.row, item.label) for item in clean.items] != [(row, item.label) for row, item in others.items()]:
        raise InputError(
            f"{path}: its {len(others)} labels don't match the {len(clean.items)} of {clean.name}, row by row."
        )
    return {item.name: others[item.row] for item in clean.items}
