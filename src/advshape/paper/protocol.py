"""The paper's experiments, with the surface attack beside them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

from advshape import plugins
from advshape.catalogue import NONE
from advshape.defenses.defense import load_defense
from advshape.errors import InputError
from advshape.formats.items import Item, first_of_each_class
from advshape.metrics.rows import Row, grouped
from advshape.models.loading import as_victim
from advshape.models.probes import probe
from advshape.options import PaperOptions, RunOptions, TrialOptions
from advshape.paper import figures as paper
from advshape.paper.tables import PaperTables
from advshape.report.answers import answers
from advshape.report.page import Card, page
from advshape.report.pages import row_card
from advshape.runs.choices import model_names, open_labelled
from advshape.runs.jobs import AttackStep, Experiment, Judging
from advshape.runs.outputs import Evaluation, summary_of, write_run
from advshape.runs.preflight import begin
from advshape.runs.run import Run
from advshape.sensing.conditions import DRAWS
from advshape.trials.methods import load_method
from advshape.trials.setup import Check, check_alike


@dataclass(frozen=True)
class _Effort:
    per_class: int
    others_per_class: int
    """For the models after the first, and for the surface attack."""
    knn: str = "knn"
    surface: str = "surface:minimise=distance"
    draws: int = 8
    """For a defence at its strongest setting. The rest of its grid gets a quarter of that."""
    is_quick: bool = False
    """Each object gets one target, and the grids are left out."""


_QUICK = _Effort(1, 1, "knn:steps=400,rate=0.004", "surface:minimise=distance,steps=100", draws=4, is_quick=True)


def run_protocol(
    path: Path, out: Path, models: Any, asked: PaperOptions, options: TrialOptions, running: RunOptions, progress: bool
) -> Evaluation:
    victims = [as_victim(model) for model in plugins.distinct(models)]
    classifiers = dict(zip(model_names(victims), map(probe, victims), strict=True))
    check_alike(list(classifiers.values()), same_order=False)
    main = next(iter(classifiers))
    count = asked.per_class or paper.OBJECTS_PER_CLASS
    effort = (
        _QUICK if asked.quick else _Effort(count, count if asked.others_per_class is None else asked.others_per_class)
    )

    data = open_labelled(path, "test", options, victims[0])
    candidates = [item for item in data.items if item.label in paper.CLASSES] or data.items
    splits = {"test": data.items}
    if asked.quick:
        splits["test"] = candidates = first_of_each_class(candidates, 5)
    elif data.items[0].is_test:
        with suppress(InputError):
            splits["train"] = open_labelled(path, "train", options, victims[0]).items

    checks = _checks(effort, "closest")
    defenses = {check.defense: load_defense(check.defense) for check in checks if check.defense != NONE}
    methods = {spec: load_method(spec) for spec in (effort.knn, effort.surface)}
    experiment = Experiment(classifiers, defenses, methods, options, data.is_shuffled, data.is_final)
    with Run(experiment, out, running, progress) as run:
        begin(run, replace(data, items=candidates), {"reproduce": asdict(effort)}, list(methods), [path], False)
        clean = {
            split: [row for model in classifiers for row in run.clean(model, (), items)]
            for split, items in splits.items()
        }
        run.calibrate(main, splits["test"])
        right = {(row.model, row.object) for row in clean["test"] if row.answers.get(NONE) == row.label}
        chosen = {model: [item for item in candidates if (model, item.name) in right] for model in classifiers}
        rows = run.attack(list(_work(effort, chosen)))
        summary = summary_of(run, data, clean["test"], rows) | {"quick": asked.quick}
        tables = PaperTables(clean, rows).all()
        report = page(
            "paper.html",
            title=f"Tsai et al. (AAAI 2020), reproduced on {data.name}",
            about="The paper's tables and figures, with its numbers beside ours. Scans are simulated.",
            answers=answers(summary),
            tables=tables,
            galleries=_galleries(run, [row for row in rows if row.setting.model == main and row.probabilities]),
        )
        return write_run(run, summary, clean["test"], rows, tables, report)


def _work(effort: _Effort, right: dict[str, list[Item]]) -> Iterator[tuple[AttackStep, Sequence[Item]]]:
    main, *others = right
    attacks = [
        (main, effort.knn, "closest"),
        (main, effort.surface, "uniform"),
        *((m, effort.knn, None) for m in others),
    ]
    for (number, (model, method, defended)), (turn, target) in product(enumerate(attacks), enumerate(paper.TARGETS)):
        items = first_of_each_class(right[model], effort.others_per_class if number else effort.per_class)
        if effort.is_quick:
            items = items[turn :: len(paper.TARGETS)][: 1 if number else 2]
        checks = _checks(effort, defended)
        judging = Judging(model, tuple(dict.fromkeys(c.defense for c in checks if c.defense != NONE)), checks)
        heading: Literal["fixed"] | None = None if method == effort.surface else "fixed"
        if items:
            yield AttackStep((model,), method, None if target == NONE else target, (judging,), heading=heading), items


def _checks(effort: _Effort, defended: str | None) -> tuple[Check, ...]:
    """`defended` is the condition under which the defences are met, if they are."""
    conditions = ("points", "uniform", "any_heading") if defended == "uniform" else ("points", "closest", "uniform")
    checks = {(condition, NONE): DRAWS for condition in ((*conditions, "scan") if defended else conditions)}
    if defended == "closest" and not effort.is_quick:
        filters = [paper.sor(k, alpha) for k, alpha in product(paper.SOR_KS, paper.SOR_ALPHAS)]
        detectors = [paper.siv(alarms, variance) for alarms, variance in product(paper.SIV, paper.SIV_VARIANCES)]
        grid = [
            *product(["closest"], [*map(paper.voting, paper.VOTES), *filters, *detectors]),
            *product(["points"], filters),
        ]
        checks |= dict.fromkeys(grid, effort.draws // 4)
    if defended:
        strongest = [*product([defended, "scan"], paper.PHYSICAL), ("points", paper.sor())]
        checks |= dict.fromkeys(strongest, effort.draws)
    return tuple(Check(condition, name, draws) for (condition, name), draws in checks.items())


def _galleries(run: Run, rows: Sequence[Row]) -> dict[str, list[Card]]:
    """The first object of each class, whatever became of it."""
    firsts = [group[0] for group in grouped(rows, lambda row: (row.setting, row.label)).values()]
    paper_attack = [row for row in firsts if row.setting.method.startswith("knn")]
    figures = {
        "Like Figure 1. Adversarial solids": (firsts, ("clean", "solid"), "uniform"),
        "Like Figure 2. Adversarial point clouds": (paper_attack, ("clean", "points"), None),
        "Like Figure 3. Solids and their simulated scans": (firsts, ("solid", "scan"), "scan"),
    }
    return {
        title: [row_card(row, run.folder.arrays(row.key), views, condition) for row in shown]
        for title, (shown, views, condition) in figures.items()
    }
