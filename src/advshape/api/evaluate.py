"""`evaluate`: models × attacks × targets × defences × conditions, on a data set."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from advshape import plugins
from advshape.api.goals import check_names
from advshape.api.lineup import CALIBRATION_OBJECTS, as_victim, by_name, check_alike, numbered_classes
from advshape.api.methods import Method, load_method
from advshape.api.runs import preflight
from advshape.api.runs.jobs import FILE_TARGET, Bench, Given
from advshape.api.runs.outputs import Evaluation, summary_of, write_run
from advshape.api.runs.plan import Plan, noise_like
from advshape.api.runs.run import Run
from advshape.api.settings import AttackSettings
from advshape.catalogue import DEFAULT_MODEL, POINT_CONDITIONS
from advshape.defenses.loading import load_defenses
from advshape.errors import InputError
from advshape.evaluation.rows import NONE
from advshape.evaluation.store import digest
from advshape.evaluation.summary import gate
from advshape.formats.datasets import open_dataset
from advshape.formats.items import Dataset, Item, evenly, first_of_each_class
from advshape.models.probes import check_module, tolerates_turns
from advshape.models.victim import Victim
from advshape.report.pages import run_page
from advshape.report.run_tables import run_tables

log = logging.getLogger(__name__)


def evaluate(
    dataset: str | PathLike[str],
    out: str | PathLike[str] = "out",
    *,
    models: Any = DEFAULT_MODEL,
    methods: Any = None,
    targets: Any = None,
    defenses: Any = None,
    adaptive: bool = True,
    transfer: bool = False,
    surrogates: Any = None,
    adversarial: str | PathLike[str] | None = None,
    steps: int | None = None,
    split: str = "test",
    per_class: int | None = None,
    up: str | None = None,
    min_robust_accuracy: float | None = None,
    allow_low_accuracy: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Evaluation:
    """Run the jobs that `out` doesn't hold yet, and write its tables. `settings` are `AttackSettings` fields.

    Models, methods, targets, defences and surrogates are each a list, or names between commas.
    """
    chosen = plugins.configured(AttackSettings(), **({"protocol": "benchmark"} if adversarial else {}) | settings)
    judged, groups, victims = _victims(models, surrogates, transfer)
    first = victims[judged[0]]
    whole = open_labelled(Path(dataset), split, up, first)
    data = limited(whole, per_class)
    given = _adversarial(Path(adversarial), whole, up, first, chosen, methods) if adversarial else {}
    if data.is_open_scans and not chosen.asked_conditions:
        chosen = replace(chosen, conditions=POINT_CONDITIONS)
    default = "knn" if data.is_open_scans or not chosen.wants_solids else "surface"
    attacks = (
        [Method(Path(adversarial).name, Given())]
        if adversarial
        else _methods(default if methods is None else methods, steps)
    )
    rules = _targets(targets, [*given.values()] or data.items, chosen, first)
    if min_robust_accuracy is not None and not (attacks and 0 <= min_robust_accuracy <= 1):
        raise InputError("--min-robust-accuracy is a fraction from 0 to 1, and needs an attack.")
    for victim in victims.values():
        check_module(victim, needs_gradient=any(attack.traits.needs_gradient for attack in attacks))
        if attacks:
            tolerates_turns(victim)

    plan = Plan(judged, [attack.name for attack in attacks], rules, adaptive and not adversarial, transfer, groups)
    all_methods = {method.name: method for method in (*filter(None, map(noise_like, attacks)), *attacks)}
    bench = Bench(victims, {d.name: d for d in load_defenses(defenses)}, all_methods, chosen, data.is_shuffled)
    with Run(bench, Path(out), workers, scheduler, progress) as run:
        run.adversarial = given
        begin(run, data, {"plan": asdict(plan), "up": up}, overwrite, bool(attacks), allow_low_accuracy)
        for model in victims:
            run.calibrate(model, list(bench.defenses), evenly(whole.items, CALIBRATION_OBJECTS))
        clean = [row for model in judged for row in run.clean(model, list(bench.defenses), data.items)]
        rows = run.attack([(step, _aimable(data.items, step.target)) for step in dict.fromkeys(plan.steps(bench))])
    summary = summary_of(run, data, clean, rows)
    if min_robust_accuracy is not None:
        summary["gate"] = gate(
            rows, list(bench.defenses), min_robust_accuracy, is_whole=not (data.left_out or summary["failures"])
        )
    tables = run_tables(summary)
    return write_run(
        run, summary, clean, rows, tables, run_page(summary, tables, rows, lambda row: run.folder.arrays(row.key))
    )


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


def begin(
    run: Run, data: Dataset, plan: dict[str, Any], overwrite: bool, will_attack: bool, allow_low_accuracy: bool
) -> None:
    """Nothing is written until the checks have passed, so a corrected call finds the folder free."""
    description = {**run.signatures, **plan, "objects": digest([item[:2] for item in data.items])}
    run.folder.check(description, overwrite)
    preflight.check_axis(run, data)
    for model in () if allow_low_accuracy else run.bench.victims:
        preflight.check_accuracy(run, model, data.items, will_attack)
    run.folder.claim(description)
    run.is_saving = True


def _victims(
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


def _methods(specs: Any, steps: int | None) -> list[Method]:
    return list(
        {method.name: method for method in (load_method(s, steps) for s in plugins.listed(specs) if s != NONE)}.values()
    )


def _targets(targets: Any, items: Sequence[Item], settings: AttackSettings, victim: Victim) -> list[str]:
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


def _aimable(items: Sequence[Item], target: str) -> list[Item]:
    return [item for item in items if item.label != target]


def _adversarial(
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
