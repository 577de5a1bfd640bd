"""Models × attacks × targets × defences × conditions, on a data set."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from advshape import plugins
from advshape.attacks.points.given import Given
from advshape.catalogue import NONE
from advshape.defenses.defense import load_defenses
from advshape.errors import InputError
from advshape.formats.datasets import open_dataset
from advshape.formats.items import Dataset, Item, first_of_each_class
from advshape.models.loading import as_victim
from advshape.models.probes import probe
from advshape.models.victim import Victim
from advshape.options import EvaluationOptions, RunOptions, SearchOptions, TrialOptions
from advshape.report.pages import run_page
from advshape.report.run_tables import run_tables
from advshape.runs.gate import gate
from advshape.runs.jobs import FILE_TARGET, AttackStep, Experiment
from advshape.runs.outputs import Evaluation, summary_of, write_run
from advshape.runs.plan import Plan, noise_like
from advshape.runs.preflight import begin
from advshape.runs.run import Run
from advshape.trials.methods import Method, load_methods
from advshape.trials.prepare import TARGET_RULES, check_names
from advshape.trials.setup import check_alike

log = logging.getLogger(__name__)


def run_evaluation(
    path: Path,
    out: Path,
    models: Any,
    asked: EvaluationOptions,
    search: SearchOptions,
    options: TrialOptions,
    running: RunOptions,
    progress: bool,
) -> Evaluation:
    judged = plugins.distinct(models)
    groups = [plugins.joined(group) for group in plugins.listed(search.surrogates)]
    if not judged:
        raise InputError("name at least one model.")
    if asked.transfer and len(judged) < 2:
        raise InputError("--transfer needs at least two models.")
    loaded = {model: as_victim(model) for model in (*judged, *(model for group in groups for model in group))}
    names = dict(zip(loaded, model_names(list(loaded.values())), strict=True))
    first = loaded[judged[0]]

    whole = open_labelled(path, asked.split, options.up, first)
    data = replace(whole, items=first_of_each_class(whole.items, asked.per_class))
    if asked.adversarial and path.resolve() == Path(asked.adversarial).resolve():
        data = replace(data, is_final=True)
        asked = replace(asked, adversarial=None, methods=asked.methods or NONE)
    if data.is_open_scans and not options.asked_conditions:
        options = replace(options, points_only=True)
    given = _others_clouds(asked, search, options, whole, first) if asked.adversarial else {}
    methods = _methods(asked, search, options)
    classifiers = {names[model]: probe(victim, for_attacks=bool(methods)) for model, victim in loaded.items()}
    check_alike(list(classifiers.values()), same_order=asked.transfer or bool(groups))
    has_own_targets = any(item.target for item in given.values() or data.items)
    plan = Plan(
        models=[names[model] for model in judged],
        methods=[method.name for method in methods],
        targets=_targets(asked.targets, has_own_targets, first),
        has_own_targets=has_own_targets and options.is_benchmark,
        adaptive=search.adaptive and not given,
        transfer=asked.transfer,
        surrogates=[tuple(names[model] for model in group) for group in groups],
    )
    experiment = Experiment(
        classifiers,
        {defense.name: defense for defense in load_defenses(search.defenses)},
        {method.name: method for method in (*filter(None, map(noise_like, methods)), *methods)},
        options,
        data.is_shuffled,
        data.is_final,
    )
    work = [(step, _attackable(step, data.items)) for step in dict.fromkeys(plan.steps(experiment))]

    with Run(experiment, out, running, progress) as run:
        run.adversarial = given
        begin(run, data, {"plan": asdict(plan)}, [path, asked.adversarial], bool(methods), asked.allow_low_accuracy)
        for model in classifiers:
            run.calibrate(model, whole.items)
        clean = [row for model in plan.models for row in run.clean(model, list(experiment.defenses), data.items)]
        rows = run.attack(work)
        summary = summary_of(run, data, clean, rows)
        if asked.min_robust_accuracy is not None:
            is_whole = not (data.left_out or summary["failures"])
            summary["gate"] = gate(rows, list(experiment.defenses), asked.min_robust_accuracy, is_whole)
        tables = run_tables(summary)
        page = run_page(summary, tables, rows, lambda row: run.folder.arrays(row.key))
        return write_run(run, summary, clean, rows, tables, page)


def model_names(victims: Sequence[Victim]) -> list[str]:
    """A model file goes by its own name, without its folder, unless that is taken."""
    short = [Path(victim.name).name if Path(victim.name).is_file() else victim.name for victim in victims]
    return plugins.numbered(name if short.count(name) == 1 else v.name for name, v in zip(short, victims, strict=True))


def open_labelled(path: Path, split: str, up: str | None, victim: Victim) -> Dataset:
    data = open_dataset(path, split, up, victim.classes)
    if data.left_out:
        names = ", ".join(dict.fromkeys(item.label for item in data.left_out))
        log.warning("left out %d objects of classes that %s doesn't have: %s", len(data.left_out), victim.name, names)
    return data


def _methods(asked: EvaluationOptions, search: SearchOptions, options: TrialOptions) -> list[Method]:
    if asked.adversarial:
        return [Method(Path(asked.adversarial).name, Given())]
    default = "surface" if options.wants_solids else "knn"
    methods = load_methods(default if asked.methods is None else asked.methods, search.steps, options)
    if not methods and (asked.min_robust_accuracy is not None or asked.targets or asked.transfer or search.surrogates):
        raise InputError("--min-robust-accuracy, --targets, --transfer and --surrogates need an attack.")
    return methods


def _targets(targets: Any, has_own: bool, victim: Victim) -> list[str | None]:
    rules = [None if rule in (NONE, "untargeted") else rule for rule in plugins.distinct(targets)]
    if FILE_TARGET in rules and not has_own:
        raise InputError("the data set gives no targets of its own.")
    for rule in set(rules) - {FILE_TARGET}:
        check_names(victim, None, rule)
    return rules


def _attackable(step: AttackStep, items: Sequence[Item]) -> list[Item]:
    """All but those that already are of the target's class."""
    return [item for item in items if item.label != step.target or step.target in (*TARGET_RULES, FILE_TARGET)]


def _others_clouds(
    asked: EvaluationOptions, search: SearchOptions, options: TrialOptions, clean: Dataset, victim: Victim
) -> dict[str, Item]:
    if asked.methods not in (None, NONE) or search.steps is not None or search.surrogates:
        raise InputError("--adversarial takes the place of --methods, --steps and --surrogates.")
    if not options.is_benchmark or victim.works_at_true_size:
        raise InputError("--adversarial needs the benchmark protocol and a unit-sphere model.")
    path = Path(asked.adversarial)
    others = open_labelled(path, "test", options.up if clean.is_shuffled else None, victim).items
    if [(item.row, item.label) for item in clean.items] != [(item.row, item.label) for item in others]:
        counts = f"{len(others)} labels don't match the {len(clean.items)} of {clean.name}"
        raise InputError(f"{path}: its {counts}, row by row.")
    return {item.name: other for item, other in zip(clean.items, others, strict=True)}
