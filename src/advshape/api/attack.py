"""`attack`: from shapes to judged results."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Any

from advshape import plugins
from advshape.attacks.base import Attack
from advshape.defenses.loading import load_defenses
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.shape import Shape
from advshape.models.probes import check_module, tolerates_turns
from advshape.models.victim import Victim
from advshape.trials.batches import Report, as_batch, run_each
from advshape.trials.goals import check_names
from advshape.trials.lineup import as_victim, check_alike, guarded
from advshape.trials.methods import load_method
from advshape.trials.pipeline import batch_size, run_trials
from advshape.trials.result import Result
from advshape.trials.settings import AttackSettings
from advshape.trials.trial import Trial
from advshape.trials.up_axis import check_up_axis

log = logging.getLogger(__name__)
_SHAPES_TO_CHECK = 20


def attack(victim: Victim, shapes: Any, *, up: str | None = None, **options: Any) -> Any:
    """A `Result` for one shape, or a list of them for several. Options are those of `attack_each`.

    All shapes are read before the first is attacked, and the first bad one raises `InputError`.
    """
    sources, single = as_batch(shapes)
    results = {}
    with closing(attack_each(victim, [load_shape(source, up) for source in sources], **options)) as outcomes:
        for index, outcome in outcomes:
            if isinstance(outcome, InputError):
                raise outcome
            results[index] = outcome
    return results[0] if single else [results[index] for index in range(len(sources))]


def attack_each(
    victim: Victim,
    shapes: Sequence[Any],
    *,
    method: str | Attack | None = None,
    steps: int | None = None,
    defenses: Any = None,
    adaptive: bool = True,
    calibration: str | PathLike[str] | None = None,
    surrogates: Any = None,
    up: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Generator[tuple[int, Result | InputError], None, None]:
    """Yield each shape's index with its result, or with the error that it caused, as they finish.

    `method` is "surface" by default, or "knn" for an open scan. An `adaptive` attack knows the `defenses`.
    `surrogates` are attacked in the victim's place. `settings` are `AttackSettings` fields.
    """
    chosen, known = plugins.configured(AttackSettings(), **settings), load_defenses(defenses)
    method_for = cache(lambda is_solid: load_method(method or ("surface" if is_solid else "knn"), steps))
    models = [
        as_victim(model, str(victim.device))
        for group in plugins.listed(surrogates)
        for model in (plugins.joined(group) if isinstance(group, str) else [group])
    ] or [victim]
    check_names(victim, chosen)
    check_alike([victim, *models])
    for model in dict.fromkeys([victim, *models]):
        check_module(model, needs_gradient=model in models and method_for(True).traits.needs_gradient)
    turns = all([tolerates_turns(model) for model in (victim, *models)])  # noqa: C419 (each must be probed)
    chosen = replace(chosen, heading=chosen.heading or ("any" if turns else "fixed"))
    if chosen.label and up is None:
        sampled = _readable(shapes[:: len(shapes) // _SHAPES_TO_CHECK + 1])
        check_up_axis(victim, [(shape, chosen.label) for shape in sampled])
    judge = guarded(victim, known, calibration, chosen.seed)
    attacked = [
        judge if model is victim and adaptive else guarded(model, known * adaptive, calibration, chosen.seed)
        for model in models
    ]

    def start(source: Any) -> Trial:
        trial = Trial(load_shape(source, up), victim, attacked, method_for, chosen)
        log.info("%s", trial.opening)
        return trial

    def work(sources: Sequence[Any], report: Report) -> list[Result | InputError]:
        outcomes = run_trials(sources, start, lambda trial, made: trial.judged(made, judge), report)
        return [
            _named(o, source) if isinstance(o, InputError) else o for o, source in zip(outcomes, sources, strict=True)
        ]

    size = batch_size(victim, method_for(True), chosen.wants_solids)
    bundles = [shapes[first : first + size] for first in range(0, len(shapes), size)]
    side_by_side = all(model.runs_compiled or (size == 1 and model.runs_fused) for model in (victim, *models))
    for number, outcomes in run_each(work, bundles, side_by_side, "attacking", progress):
        yield from enumerate(outcomes, number * size)


def _named(error: InputError, source: Any) -> InputError:
    name = (
        (source.file or source.name)
        if isinstance(source, Shape)
        else source
        if isinstance(source, str | PathLike)
        else "the given shape"
    )
    named = error if str(error).startswith(f"{name}: ") else InputError(f"{name}: {error}")
    named.__cause__ = error.__cause__
    return named


def _readable(sources: Sequence[Any]) -> Iterator[Shape]:
    """A file that can't be read is reported when its turn comes."""
    for source in sources:
        with suppress(InputError):
            yield load_shape(source)
