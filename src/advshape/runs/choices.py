"""From a call's names and paths to the objects, attacks and targets of a run."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from advshape import plugins
from advshape.attacks.given import GivenCloud, GivenSolid
from advshape.catalogue import NONE
from advshape.errors import InputError, for_caller, unknown_name
from advshape.formats.datasets import is_path, open_dataset
from advshape.formats.items import Dataset, Item, evenly, first_of_each_class, plain_name
from advshape.models.classifier import Classifier
from advshape.models.victim import Victim
from advshape.options import EvaluationOptions, SearchOptions, TrialOptions
from advshape.runs.jobs import FILE_TARGET
from advshape.runs.outputs import load_evaluation
from advshape.runs.solids import open_solids
from advshape.trials.first_look import AXES, axis_evidence
from advshape.trials.methods import Method, load_methods
from advshape.trials.prepare import check_names

log = logging.getLogger(__name__)


class Choices(NamedTuple):
    whole: Dataset
    data: Dataset
    """The part of it that is attacked."""
    methods: list[Method]
    options: TrialOptions
    given: dict[str, dict[str, Item]]
    """Attacks that were run elsewhere, by their name and the object's."""


def choose(
    source: Any, model: Classifier, asked: EvaluationOptions, search: SearchOptions, options: TrialOptions
) -> Choices:
    """`source` is the data set, which may be None if `adversarial` stands for it."""
    adversarial = asked.adversarial and Path(asked.adversarial)
    if adversarial and (asked.methods not in (None, NONE) or search.steps is not None or search.surrogates):
        raise InputError("--adversarial takes the place of --methods, --steps and --surrogates.")
    if adversarial and adversarial.is_dir():
        return _earlier_solids(source, adversarial, model.victim, asked, options)
    if source is None and not adversarial:
        raise InputError("name a data set.")
    if source is None:  # With no clean objects, this is just the accuracy on the adversarial clouds.
        whole = replace(open_labelled(adversarial, asked.split, options, model.victim), is_final=True)
        return Choices(whole, _part(whole, asked), _methods(replace(asked, methods=NONE), search, options), options, {})
    whole = open_labelled(source, asked.split, options, model.victim)
    if not is_path(source) and options.up is None:
        whole = _upright(whole, model)
    if (whole.is_open_scans if options.closed is None else not options.closed) and not options.asked_conditions:
        options = replace(options, points_only=True)
    if adversarial:
        given = {adversarial.name: _others_clouds(adversarial, whole, model.victim, options)}
        return Choices(whole, _part(whole, asked), [Method(adversarial.name, GivenCloud())], options, given)
    return Choices(whole, _part(whole, asked), _methods(asked, search, options), options, {})


def model_names(victims: Sequence[Victim]) -> list[str]:
    """A model file goes by its own name, without its folder, unless that is taken."""
    short = [Path(victim.name).name if Path(victim.name).is_file() else victim.name for victim in victims]
    return plugins.numbered(name if short.count(name) == 1 else v.name for name, v in zip(short, victims, strict=True))


def open_labelled(source: Any, split: str, options: TrialOptions, victim: Victim) -> Dataset:
    return open_dataset(source, split, options.up, victim.classes, options.columns)


def chosen_targets(targets: Any, has_own: bool, victim: Victim) -> list[str | None]:
    rules = [None if rule in (NONE, "untargeted") else rule for rule in plugins.distinct(targets)]
    if FILE_TARGET in rules and not has_own:
        raise InputError("the data set gives no targets of its own.")
    for rule in set(rules) - {FILE_TARGET}:
        check_names(victim, None, rule)
    return rules


def _part(whole: Dataset, asked: EvaluationOptions) -> Dataset:
    items, left_out = whole.items, whole.left_out
    if asked.only is not None:
        present = {plain_name(item.label): item.label for item in items}
        wanted = {plain_name(name) for name in plugins.listed(asked.only)}
        if missing := wanted - present.keys():
            raise unknown_name("class for --only", min(missing), present.values())
        items, left_out = [item for item in items if plain_name(item.label) in wanted], []
    if left_out:
        names = ", ".join(dict.fromkeys(item.label for item in left_out))
        log.warning("left out %d objects of classes that the model doesn't have: %s", len(left_out), names)
    return replace(whole, items=first_of_each_class(items, asked.per_class), left_out=left_out)


def _methods(asked: EvaluationOptions, search: SearchOptions, options: TrialOptions) -> list[Method]:
    specs = asked.methods
    if specs is None:
        specs = ["standard" if options.wants_solids else "standard:threat=shift"]
        if search.surrogates:
            specs = ["transfer" if options.wants_solids else "knn"]
        elif search.steps is not None:  # `standard` takes no steps, so they go to an attack beside it.
            specs.append("surface" if options.wants_solids else "knn")
    # A gate is no place to refuse steps: it runs at full strength whatever is asked.
    is_only_standard = all(str(spec).startswith("standard") for spec in plugins.listed(specs))
    methods = load_methods(specs, None if asked.has_gate and is_only_standard else search.steps, options)
    if not methods and (asked.has_gate or asked.targets or asked.transfer or asked.keep_solids or search.surrogates):
        raise InputError("gates, targets, transfer, surrogates and kept solids need an attack.")
    if asked.keep_solids and not (options.wants_solids or any(method.traits.needs_solid for method in methods)):
        raise InputError("--keep-solids has none to keep, since only points are judged.")
    return methods


def _upright(data: Dataset, model: Classifier) -> Dataset:
    """Arrays don't say which way is up, but their labels do."""
    evidence = [axis_evidence(model, item.read().shape(), item.label) for item in evenly(data.items, 12)]
    up = AXES[np.mean(evidence, 0).argmax()]
    log.info(for_caller(f"the data fits its labels best with --up {up}."))
    return data.read_with(up=up)


def _others_clouds(path: Path, clean: Dataset, victim: Victim, options: TrialOptions) -> dict[str, Item]:
    if not options.is_benchmark or victim.works_at_true_size:
        raise InputError("--adversarial needs the benchmark protocol and a unit-sphere model.")
    others = open_dataset(path, "test", options.up if clean.is_shuffled else None, victim.classes).items
    if [(item.row, item.label) for item in clean.items] != [(item.row, item.label) for item in others]:
        counts = f"{len(others)} labels don't match the {len(clean.items)} of {clean.name}"
        raise InputError(f"{path}: its {counts}, row by row.")
    return {item.name: other for item, other in zip(clean.items, others, strict=True)}


def _earlier_solids(
    source: Any, path: Path, victim: Victim, asked: EvaluationOptions, options: TrialOptions
) -> Choices:
    """The run holds its clean solids too, so a data set only says which objects are meant."""
    earlier = load_evaluation(path)
    kept = open_solids(path, earlier.summary, earlier.rows)
    whole = kept.clean.known_to(victim.classes)
    if source is not None:
        names = {item.name for item in open_labelled(source, asked.split, options, victim).items}
        whole = replace(whole, items=[item for item in whole.items if item.name in names])
        if not whole.items:
            raise InputError(f"{path} has none of that data set's objects.")
    if options.is_benchmark or options.points_only or options.size_mm not in (None, kept.settings["size_mm"]):
        raise InputError("kept solids are judged as they were made: as solids, and at their own size.")
    size_mm = None if victim.works_at_true_size else kept.settings["size_mm"]
    options = replace(options, size_mm=size_mm, printable=kept.settings["printable"])
    # A solid that was made from moved points may lie further out than they did.
    is_bound = all(attack["constraint"] == "surface" for attack in earlier.summary["attacks"] if attack.get("solids"))
    budgets = (attack["budget"] for attack in earlier.summary["attacks"] if attack.get("solids"))
    budget = options.budget or (max(budgets) if is_bound else 0.5)
    methods = [Method(name, GivenSolid(), budget) for name in kept.attacks]
    return Choices(whole, _part(whole, asked), methods, options, kept.attacks)
