"""`reproduce`: the paper's experiments, with the surface attack beside them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from advshape import plugins
from advshape.defenses.loading import load_defense
from advshape.errors import InputError
from advshape.formats.items import Item, evenly, first_of_each_class
from advshape.metrics.rows import NONE, Row, grouped
from advshape.models.probes import check_module, tolerates_turns
from advshape.paper import figures as paper
from advshape.paper.tables import PaperTables
from advshape.report.pages import Card, page, row_card
from advshape.report.wording import paper_verdicts
from advshape.runs.choices import open_labelled
from advshape.runs.jobs import AttackStep, Bench, Judging
from advshape.runs.outputs import Evaluation, summary_of, write_run
from advshape.runs.preflight import begin
from advshape.runs.run import Run
from advshape.trials.lineup import CALIBRATION_OBJECTS, as_victim, by_name, check_alike
from advshape.trials.methods import load_method
from advshape.trials.settings import AttackSettings
from advshape.trials.trial import Check


@dataclass(frozen=True)
class _Effort:
    per_class: int
    others_per_class: int
    """For the models after the first, and for the surface attack."""
    knn: str = "knn"
    surface: str = "surface"
    draws: int = 8
    """For a defence at its strongest setting. The rest of its grid gets a quarter of that."""
    is_quick: bool = False
    """Each object gets one target, and the grids are left out."""

    def __post_init__(self) -> None:
        if self.per_class < 1 or self.others_per_class < 0:
            raise InputError("reproduce needs at least 1 object of each class.")


_QUICK = _Effort(1, 1, "knn:steps=400,rate=0.004", "surface:steps=100", draws=4, is_quick=True)


def reproduce(
    dataset: str | PathLike[str],
    out: str | PathLike[str] = "out",
    *,
    models: Any = tuple(paper.ACCURACY),
    per_class: int = paper.OBJECTS_PER_CLASS,
    others_per_class: int | None = None,
    quick: bool = False,
    up: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Attack the first objects of the paper's classes that each model gets right. It resumes like `evaluate`."""
    victims = by_name([as_victim(model) for model in plugins.listed(models)])
    check_alike(list(victims.values()), same_order=False)
    for victim in victims.values():
        check_module(victim, needs_gradient=True)
        tolerates_turns(victim)
    effort = _QUICK if quick else _Effort(per_class, per_class if others_per_class is None else others_per_class)
    main, first = next(iter(victims.items()))
    data = open_labelled(Path(dataset), "test", up, first)
    splits = {"test": data.items}
    with suppress(InputError):
        training = open_labelled(Path(dataset), "train", up, first).items
        splits |= {} if quick or training[0].name == data.items[0].name else {"train": training}
    candidates = [item for item in data.items if item.label in paper.CLASSES] or data.items
    if quick:
        splits["test"] = candidates = first_of_each_class(candidates, 5)

    names = dict.fromkeys(check.defense for check in _checks(effort, "closest") if check.defense != NONE)
    methods = {spec: load_method(spec) for spec in (effort.knn, effort.surface)}
    bench = Bench(
        victims, {name: load_defense(name) for name in names}, methods, AttackSettings(seed=seed), data.is_shuffled
    )
    with Run(bench, Path(out), workers, scheduler, progress) as run:
        begin(run, replace(data, items=candidates), {"reproduce": asdict(effort), "up": up}, overwrite, True, False)
        clean = {
            split: [row for model in victims for row in run.clean(model, (), items)] for split, items in splits.items()
        }
        run.calibrate(main, list(names), evenly(splits["test"], CALIBRATION_OBJECTS))
        right = {(row.model, row.object) for row in clean["test"] if row.answers.get(NONE) == row.label}
        rows = run.attack(
            list(_work(bench, effort, {m: [i for i in candidates if (m, i.name) in right] for m in victims}))
        )

    summary, tables = summary_of(run, data, clean["test"], rows) | {"quick": quick}, PaperTables(clean, rows).all()
    report = page(
        title=f"Tsai et al. (AAAI 2020), reproduced on {data.name}",
        verdicts=list(paper_verdicts(summary)),
        tables=tables,
        galleries=_galleries(run, [row for row in rows if row.setting.model == main and row.probabilities]),
    )
    return write_run(run, summary, clean["test"], rows, tables, report)


def _work(bench: Bench, effort: _Effort, right: dict[str, list[Item]]) -> Iterator[tuple[AttackStep, Sequence[Item]]]:
    main, *others = bench.victims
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
        heading = "any" if method == effort.surface and bench.victims[model].any_heading else "fixed"
        if items:
            yield AttackStep((model,), method, target, heading, (judging,)), items


def _checks(effort: _Effort, defended: str | None) -> tuple[Check, ...]:
    """`defended` is the condition under which the defences are met, if they are."""
    conditions = ("points", "uniform", "any_heading") if defended == "uniform" else ("points", "closest", "uniform")
    checks = {(condition, NONE): 16 for condition in conditions + ("scan",) * bool(defended)}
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
        "Like Figure 1. Adversarial solids": (firsts, ("clean", "solid")),
        "Like Figure 2. Adversarial point clouds": (paper_attack, ("clean", "points")),
        "Like Figure 3. Solids and their simulated scans": (firsts, ("solid", "scan")),
    }
    return {
        title: [
            row_card(
                row,
                run.folder.arrays(row.key),
                views,
                "scan" if "scan" in views else "uniform" if "solid" in views else None,
            )
            for row in shown
        ]
        for title, (shown, views) in figures.items()
    }
