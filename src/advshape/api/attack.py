"""`attack`: from shapes to judged results."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, Literal

from advshape.api.inputs import AnyModel, AnyPath, AnyShape, as_batch
from advshape.attacks.base import Attack
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.options import AttackOptions, Axis, SearchOptions, TrialOptions
from advshape.trials.result import Result
from advshape.trials.shapes import attack_shapes


def attack(
    victim: AnyModel,
    shapes: AnyShape,
    *,
    method: str | Attack | None = None,
    target: str | None = None,
    label: str | None = None,
    budget: float | None = None,
    steps: int | None = None,
    heading: Literal["any", "fixed"] | None = None,
    tilt: float | None = None,
    sensor: Literal["turntable", "view"] = "turntable",
    defenses: Any = None,
    adaptive: bool = True,
    calibration: AnyPath | None = None,
    surrogates: Any = None,
    conditions: str | Sequence[str] = (),
    points_only: bool = False,
    protocol: Literal["physical", "benchmark"] = "physical",
    size_mm: float | None = None,
    printable: bool = True,
    closed: bool | None = None,
    draws: int | None = None,
    columns: str | Sequence[int | str] | None = None,
    up: Axis | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Result | list[Result]:
    """A `Result` for one shape, or a list of them for several. The options are those of `attack_each`.

    All shapes are read before the first is attacked, and the first bad one raises `InputError`.
    """
    arguments = locals().copy()
    sources, is_single = as_batch(shapes)
    arguments["shapes"] = [load_shape(source, up, columns) for source in sources]
    results = {}
    with closing(attack_each(**arguments)) as outcomes:
        for index, outcome in outcomes:
            if isinstance(outcome, InputError):
                raise outcome
            results[index] = outcome
    return results[0] if is_single else [results[index] for index in range(len(sources))]


def attack_each(
    victim: AnyModel,
    shapes: Sequence[AnyShape],
    *,
    method: str | Attack | None = None,
    target: str | None = None,
    label: str | None = None,
    budget: float | None = None,
    steps: int | None = None,
    heading: Literal["any", "fixed"] | None = None,
    tilt: float | None = None,
    sensor: Literal["turntable", "view"] = "turntable",
    defenses: Any = None,
    adaptive: bool = True,
    calibration: AnyPath | None = None,
    surrogates: Any = None,
    conditions: str | Sequence[str] = (),
    points_only: bool = False,
    protocol: Literal["physical", "benchmark"] = "physical",
    size_mm: float | None = None,
    printable: bool = True,
    closed: bool | None = None,
    draws: int | None = None,
    columns: str | Sequence[int | str] | None = None,
    up: Axis | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Generator[tuple[int, Result | InputError], None, None]:
    """Yield each shape's index with its result, or with the mistake that stopped it, as they finish.

    `method` is "surface" by default, or "knn" for an open scan. An `adaptive` attack knows the `defenses`.
    `surrogates` are attacked in the victim's place.
    """
    arguments = locals()
    options = AttackOptions.of(arguments), SearchOptions.of(arguments), TrialOptions.of(arguments)
    return attack_shapes(victim, as_batch(shapes)[0], *options, progress)
