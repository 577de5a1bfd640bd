"""`evaluate` and `reproduce`: runs on a data set, which resume."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from advshape.api.inputs import AnyPath
from advshape.catalogue import DEFAULT_MODEL, PAPER_MODELS
from advshape.errors import InputError
from advshape.options import Axis, EvaluationOptions, PaperOptions, RunOptions, SearchOptions, TrialOptions
from advshape.paper.protocol import run_protocol
from advshape.runs.evaluation import run_evaluation
from advshape.runs.outputs import Evaluation


def evaluate(
    dataset: AnyPath | None = None,
    out: AnyPath = "out",
    *,
    models: Any = DEFAULT_MODEL,
    methods: Any = None,
    targets: Any = None,
    defenses: Any = None,
    adaptive: bool = True,
    transfer: bool = False,
    surrogates: Any = None,
    adversarial: AnyPath | None = None,
    budget: float | None = None,
    steps: int | None = None,
    heading: Literal["any", "fixed"] | None = None,
    tilt: float | None = None,
    sensor: Literal["turntable", "view"] = "turntable",
    conditions: str | Sequence[str] = (),
    points_only: bool = False,
    protocol: Literal["physical", "benchmark"] | None = None,
    size_mm: float | None = None,
    printable: bool = True,
    split: Literal["test", "train", "all"] = "test",
    per_class: int | None = None,
    min_robust_accuracy: float | None = None,
    allow_low_accuracy: bool = False,
    up: Axis | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Run the jobs that `out` doesn't hold yet, and write its tables.

    Models, methods, targets, defences and surrogates are each a list, or names between commas.
    With `adversarial` and no data set, this is just the accuracy on those clouds.
    """
    protocol = protocol or ("benchmark" if adversarial else "physical")
    arguments = locals()
    if (source := dataset or adversarial) is None:
        raise InputError("name a data set.")
    return run_evaluation(
        Path(source),
        Path(out),
        models,
        EvaluationOptions.of(arguments),
        SearchOptions.of(arguments),
        TrialOptions.of(arguments),
        RunOptions.of(arguments),
        progress,
    )


def reproduce(
    dataset: AnyPath,
    out: AnyPath = "out",
    *,
    models: Any = PAPER_MODELS,
    per_class: int | None = None,
    others_per_class: int | None = None,
    quick: bool = False,
    up: Axis | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Evaluation:
    """The paper's experiments, on the first objects of its classes that each model gets right."""
    arguments = locals()
    options = PaperOptions.of(arguments), TrialOptions.of(arguments), RunOptions.of(arguments)
    return run_protocol(Path(dataset), Path(out), models, *options, progress)
