"""Models × attacks × targets × defences × conditions, on a data set."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from advshape import plugins
from advshape.catalogue import NONE
from advshape.defenses.defense import load_defenses
from advshape.errors import InputError
from advshape.formats.items import Dataset, Item
from advshape.formats.modelnet_c import ORIGINAL
from advshape.metrics.rows import CleanRow, Row
from advshape.models.classifier import Classifier
from advshape.models.loading import as_victim
from advshape.models.probes import probe
from advshape.options import EvaluationOptions, RunOptions, SearchOptions, TrialOptions
from advshape.report.pages import run_page
from advshape.report.run_tables import csv_rows
from advshape.runs.choices import Choices, choose, chosen_targets, model_names
from advshape.runs.corruptions import add_corruptions, choose_corruptions, is_published, objects_for
from advshape.runs.gate import check_comparable, gate, regression
from advshape.runs.jobs import FILE_TARGET, AttackStep, Experiment
from advshape.runs.outputs import Evaluation, load_evaluation, summary_of, tables_of, write_run
from advshape.runs.plan import Plan, noise_like, standard_like
from advshape.runs.preflight import begin
from advshape.runs.run import Run
from advshape.trials.calibration import waiting_for_calibration
from advshape.trials.prepare import TARGET_RULES
from advshape.trials.setup import check_alike


def run_evaluation(
    source: Any,
    out: Path,
    models: Any,
    asked: EvaluationOptions,
    search: SearchOptions,
    options: TrialOptions,
    running: RunOptions,
    progress: bool,
) -> Evaluation:
    corruptions = choose_corruptions(asked.corruptions, source, options.up)
    if corruptions and source is None and not asked.adversarial:
        source = corruptions.folder
    if is_published(source) and asked.methods is None and not (asked.adversarial or asked.has_gate):
        asked = replace(asked, methods=NONE)
    classifiers, judged, groups = load_models(models, asked, search)
    chosen = choose(source, classifiers[judged[0]], asked, search, options)
    data = chosen.data
    plan = _plan(chosen, classifiers[judged[0]], judged, groups, asked, search)
    for_gate = [standard_like(method, chosen.options) for method in chosen.methods if asked.has_gate]
    methods = *filter(None, map(noise_like, chosen.methods)), *for_gate, *chosen.methods
    experiment = Experiment(
        models=classifiers,
        defenses={defense.name: defense for defense in load_defenses(search.defenses)},
        methods={method.name: method for method in methods},
        options=chosen.options,
        is_shuffled=data.is_shuffled,
        is_final=data.is_final,
        keeps_solids=asked.keep_solids,
    )
    steps = plan.steps(experiment, [method.name for method in for_gate])
    if not data.has_clean and (steps or not corruptions or waiting_for_calibration(experiment.defenses.values())):
        raise InputError(f"{source} has no {ORIGINAL}, whose clean clouds attacks and detectors' thresholds need.")
    classes = classifiers[judged[0]].about.classes
    to_corrupt = objects_for(corruptions, chosen.whole, data.items, classes) if corruptions else []
    baseline = load_evaluation(asked.baseline) if asked.baseline else None
    if baseline:
        check_comparable(baseline, judged, [step.method for step in steps], [item.name for item in data.items])
    inputs = [
        source,
        asked.adversarial,
        *(Path(run, "summary.json") for run in (asked.adversarial, asked.baseline) if run),
    ]

    with Run(experiment, out, running, progress) as run:
        run.given = chosen.given
        description = {"plan": asdict(plan), "corruptions": corruptions and corruptions.description}
        begin(run, data, description, plan.methods, inputs, asked.allow_low_accuracy)
        for model in classifiers:
            run.calibrate(model, chosen.whole.items)
        clean = [row for model in judged for row in _clean(run, model, data)]
        rows = run.attack([(step, _attackable(step, data.items)) for step in steps])
        summary = summary_of(run, data, clean, rows)
        is_whole = not (data.left_out or summary["failures"])
        if asked.min_robust_accuracy is not None:
            summary["gate"] = gate(rows, list(experiment.defenses), asked.min_robust_accuracy, is_whole)
        if baseline:
            now = Evaluation(out, summary, list(csv_rows(summary["protocol"], clean, rows)), [])
            summary["baseline"] = regression(now, baseline, is_whole)
        if corruptions:
            add_corruptions(summary, run, corruptions, judged, to_corrupt)
        return finish(run, summary, clean, rows)


def finish(run: Run, summary: dict[str, Any], clean: Sequence[CleanRow], rows: Sequence[Row]) -> Evaluation:
    tables = tables_of(summary)
    page = run_page(summary, tables, rows, lambda row: run.folder.arrays(row.key))
    return write_run(run, summary, clean, rows, tables, page)


def _clean(run: Run, model: str, data: Dataset) -> list[CleanRow]:
    if not data.has_clean:
        return [CleanRow(item.name, item.label, model, {}) for item in data.items]
    return run.clean(model, list(run.experiment.defenses), data.items)


def load_models(
    models: Any, asked: EvaluationOptions, search: SearchOptions
) -> tuple[dict[str, Classifier], list[str], list[tuple[str, ...]]]:
    """All of them by name, the names of those that are judged, and those of each group of surrogates."""
    judged = plugins.distinct(models)
    groups = [plugins.joined(group) for group in plugins.listed(search.surrogates)]
    if not judged:
        raise InputError("name at least one model.")
    if asked.transfer and len(judged) < 2:
        raise InputError("--transfer needs at least two models.")
    victims = {model: as_victim(model) for model in (*judged, *(model for group in groups for model in group))}
    names = dict(zip(victims, model_names(list(victims.values())), strict=True))
    classifiers = {
        names[model]: probe(victim, for_attacks=asked.methods != "none") for model, victim in victims.items()
    }
    check_alike(list(classifiers.values()), same_order=asked.transfer or bool(groups))
    return classifiers, [names[model] for model in judged], [tuple(names[model] for model in g) for g in groups]


def _plan(
    chosen: Choices,
    first: Classifier,
    judged: list[str],
    groups: list[tuple[str, ...]],
    asked: EvaluationOptions,
    search: SearchOptions,
) -> Plan:
    given = [item for attack in chosen.given.values() for item in attack.values()]
    has_own_targets = any(item.target for item in given or chosen.data.items)
    return Plan(
        models=judged,
        methods=[method.name for method in chosen.methods],
        targets=chosen_targets(asked.targets, has_own_targets, first.victim),
        has_own_targets=has_own_targets and (chosen.options.is_benchmark or bool(given)),
        adaptive=search.adaptive and not given,
        transfer=asked.transfer,
        surrogates=groups,
    )


def _attackable(step: AttackStep, items: Sequence[Item]) -> list[Item]:
    """All but those that already are of the target's class."""
    return [item for item in items if item.label != step.target or step.target in (*TARGET_RULES, FILE_TARGET)]
