"""`evaluate`: models × attacks × targets × defences × conditions, on a data set."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from advshape import plugins
from advshape.catalogue import DEFAULT_MODEL, POINT_CONDITIONS
from advshape.defenses.loading import load_defenses
from advshape.errors import InputError
from advshape.formats.items import evenly
from advshape.metrics.summary import gate
from advshape.models.probes import check_module, tolerates_turns
from advshape.report.pages import run_page
from advshape.report.run_tables import run_tables
from advshape.runs.choices import (
    chosen_methods,
    chosen_targets,
    chosen_victims,
    limited,
    open_labelled,
    others_clouds,
)
from advshape.runs.jobs import Bench, Given
from advshape.runs.outputs import Evaluation, summary_of, write_run
from advshape.runs.plan import Plan, noise_like
from advshape.runs.preflight import begin
from advshape.runs.run import Run
from advshape.trials.lineup import CALIBRATION_OBJECTS
from advshape.trials.methods import Method
from advshape.trials.settings import AttackSettings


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
    judged, groups, victims = chosen_victims(models, surrogates, transfer)
    first = victims[judged[0]]
    whole = open_labelled(Path(dataset), split, up, first)
    data = limited(whole, per_class)
    given = others_clouds(Path(adversarial), whole, up, first, chosen, methods) if adversarial else {}
    if data.is_open_scans and not chosen.asked_conditions:
        chosen = replace(chosen, conditions=POINT_CONDITIONS)
    default = "knn" if data.is_open_scans or not chosen.wants_solids else "surface"
    attacks = (
        [Method(Path(adversarial).name, Given())]
        if adversarial
        else chosen_methods(default if methods is None else methods, steps)
    )
    rules = chosen_targets(targets, [*given.values()] or data.items, chosen, first)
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
        rows = run.attack(
            [
                (step, [item for item in data.items if item.label != step.target])
                for step in dict.fromkeys(plan.steps(bench))
            ]
        )
    summary = summary_of(run, data, clean, rows)
    if min_robust_accuracy is not None:
        summary["gate"] = gate(
            rows, list(bench.defenses), min_robust_accuracy, is_whole=not (data.left_out or summary["failures"])
        )
    tables = run_tables(summary)
    return write_run(
        run, summary, clean, rows, tables, run_page(summary, tables, rows, lambda row: run.folder.arrays(row.key))
    )
