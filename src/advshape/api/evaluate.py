"""`evaluate` and `reproduce`: runs on a data set, which resume."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from advshape.api.inputs import AnyPath
from advshape.catalogue import DEFAULT_MODEL, PAPER_MODELS
from advshape.options import Axis, EvaluationOptions, PaperOptions, RunOptions, SearchOptions, TrialOptions
from advshape.paper.protocol import run_protocol
from advshape.runs.evaluation import run_evaluation
from advshape.runs.outputs import Evaluation


def evaluate(
    dataset: Any = None,
    out: AnyPath = "out",
    *,
    models: Any = DEFAULT_MODEL,
    methods: Any = None,
    targets: Any = None,
    defenses: Any = None,
    corruptions: AnyPath | Sequence[AnyPath] | None = None,
    adaptive: bool = True,
    transfer: bool = False,
    surrogates: Any = None,
    adversarial: AnyPath | None = None,
    keep_solids: bool = False,
    baseline: AnyPath | None = None,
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
    closed: bool | None = None,
    draws: int | None = None,
    columns: str | Sequence[int | str] | None = None,
    split: Literal["test", "train", "all"] = "test",
    per_class: int | None = None,
    only: str | Sequence[str] | None = None,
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
    The data set is a path, a tuple of clouds and their labels, or a PyTorch `Dataset`. It may be left out if
    `adversarial` is a run with kept solids; for a file of clouds, that gives just the accuracy on them.
    `corruptions` is "all" or some of ModelNet40-C's kinds, which are made from the objects. The folder of its
    published files may be named there too, or as the data set.
    """
    protocol = protocol or ("benchmark" if adversarial and not Path(adversarial).is_dir() else "physical")
    arguments = locals()
    return run_evaluation(
        dataset,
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
