"""`train`: from a data set to a model file."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from advshape import plugins
from advshape.api.inputs import AnyModel, AnyPath
from advshape.atomic import check_not_inputs, owning
from advshape.catalogue import DEFAULT_MODEL
from advshape.errors import InputError, for_caller
from advshape.formats.datasets import open_dataset
from advshape.models.classifier import Classifier
from advshape.models.loading import as_victim, resolve_device
from advshape.models.probes import probe
from advshape.options import Axis, RunOptions, TrialOptions
from advshape.training.data import load_splits
from advshape.training.resuming import ResumeFile
from advshape.training.session import train_and_save
from advshape.training.settings import TrainingSettings

log = logging.getLogger(__name__)


def train(
    dataset: AnyPath,
    out: AnyPath,
    *,
    start_from: AnyModel | None = None,
    harden: bool = False,
    architecture: Literal["ssg", "msg", "pointnet", "dgcnn"] | None = None,
    epochs: int | None = None,
    points: int | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
    weight_decay: float | None = None,
    dropout: float | None = None,
    outer_share: float | None = None,
    mixed_share: float | None = None,
    corrupted_share: float | None = None,
    deformed_share: float | None = None,
    smoothing: float | None = None,
    coarse_share: float | None = None,
    validation_share: float | None = None,
    reach: float | None = None,
    cell: float | None = None,
    search_steps: int | None = None,
    up: Axis | None = None,
    columns: str | Sequence[int | str] | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """Train a model, write it to `out`, and return its card. The same call resumes an interrupted run.

    `start_from` is a model to fine-tune; to `harden` one is to fine-tune it on deformations that it misreads.
    A setting that is None gets the default for that kind of training.
    """
    arguments = locals()
    TrialOptions.of(arguments), RunOptions.of(arguments)
    out = Path(out)
    start = probe(as_victim(start_from or DEFAULT_MODEL)) if start_from or harden else None
    given = {name: arguments[name] for name in plugins.setting_names(TrainingSettings) if arguments[name] is not None}
    if start and architecture:
        if architecture != (start.victim.network and start.victim.network.architecture):
            raise InputError(f"{start.victim.name} keeps its own architecture, so --architecture can't change it.")
        del given["architecture"]
    settings = plugins.configured(ResumeFile(out).defaults(_defaults(start, harden)), **given)
    check_not_inputs([out], [dataset, start and start.victim.name])
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} exists. Choose another file name, or pass --overwrite to replace a model.")
    data = open_dataset(Path(dataset), "all", up, columns=columns)
    if not data.has_known_up:
        log.info(for_caller("Z up assumed for files that don't give their up axis; --up says otherwise."))
    cache = out.parent / ".advshape-samples"
    with owning(cache / f"{out.name}.lock", out):
        splits = load_splits(data, 2 * settings.points, cache, progress)
        return train_and_save(splits, data.name, out, start, settings, resolve_device(device), progress)


def _defaults(start: Classifier | None, harden: bool) -> TrainingSettings:
    if start is None:
        return TrainingSettings()
    if not start.gives("gradient"):
        raise InputError(f"{start.victim.name} gives no gradient for its input, so it can't be fine-tuned.")
    defaults = TrainingSettings.for_hardening() if harden else TrainingSettings.for_fine_tuning()
    coarse_share = defaults.coarse_share if start.victim.network else 0.0
    return plugins.configured(defaults, points=start.victim.points, coarse_share=coarse_share)
