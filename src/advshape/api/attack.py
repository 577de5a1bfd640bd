"""`attack`: from shapes to judged results."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from typing import Any

from advshape import plugins
from advshape.api.batches import Report, as_batch, run_each
from advshape.api.goals import check_names
from advshape.api.one_attack import attack_shape
from advshape.api.result import Result
from advshape.api.settings import AttackSettings
from advshape.api.up_axis import check_up_axis
from advshape.attacks.base import Attack
from advshape.catalogue import ATTACKS
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.shape import Shape
from advshape.models.probes import check_module, tolerates_turns
from advshape.models.victim import Victim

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
    up: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Generator[tuple[int, Result | InputError], None, None]:
    """Yield each shape's index with its result, or with the error that it caused, as they finish.

    `method` is "surface" by default, or "knn" for an open scan. `settings` are `AttackSettings` fields.
    """
    chosen = plugins.configured(AttackSettings(), **settings)
    method_for = _method_chooser(method, steps)
    check_names(victim, chosen)
    check_module(victim, needs_gradient=True)
    turns = tolerates_turns(victim)
    chosen = replace(chosen, heading=chosen.heading or ("any" if turns else "fixed"))
    if chosen.label and up is None:
        check_up_axis(victim, _readable(shapes[:: len(shapes) // _SHAPES_TO_CHECK + 1]), chosen.label)

    def work(source: Any, report: Report) -> Result | InputError:
        try:
            shape = load_shape(source, up)
        except InputError as error:
            return error
        try:
            return attack_shape(victim, shape, method_for, chosen, report)
        except InputError as error:
            return InputError(f"{shape.file or shape.name}: {error}")
        except Exception as error:  # Whatever one object sets off must not cost the others their results.
            failure = InputError(f"{shape.file or shape.name}: not evaluated, after an unexpected {error!r}")
            failure.__cause__ = error
            return failure

    yield from run_each(work, shapes, victim.runs_compiled, "attacking", progress)


def _method_chooser(method: str | Attack | None, steps: int | None) -> Callable[[bool], tuple[str, Attack]]:
    changes = {} if steps is None else {"steps": steps}

    @cache
    def method_for(is_solid: bool) -> tuple[str, Attack]:
        spec = method or ("surface" if is_solid else "knn")
        if not isinstance(spec, str):
            return type(spec).__name__.lower(), plugins.configured(spec, **changes)
        built = plugins.build("method", spec, {name: entry.source for name, entry in ATTACKS.items()}, **changes)
        return next((name for name in ATTACKS if spec.startswith(f"{name}:")), spec), built

    method_for(True)
    return method_for


def _readable(sources: Sequence[Any]) -> Iterator[Shape]:
    """A file that can't be read is reported when its turn comes."""
    for source in sources:
        with suppress(InputError):
            yield load_shape(source)
