"""`train`: from a data set to a model file."""

import hashlib
import logging
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from advshape import __version__
from advshape.atomic import replacing
from advshape.catalogue import DEFAULT_MODEL
from advshape.errors import InputError
from advshape.formats import class_folders, hdf5
from advshape.formats.labelled import LabelledClouds
from advshape.models.device import resolve_device
from advshape.models.export import save_trained
from advshape.models.loading import load_victim
from advshape.models.model_file import halved
from advshape.models.probes import check_module, tolerates_turns
from advshape.models.victim import Victim
from advshape.models.zoo.layouts import network_from
from advshape.models.zoo.network import Network
from advshape.plugins import configured
from advshape.progress import bar
from advshape.training.learners import UP
from advshape.training.scoring import score
from advshape.training.settings import TrainingSettings
from advshape.training.splits import hold_out
from advshape.training.trainer import Trainer

log = logging.getLogger(__name__)
_RESUME_FORMAT = 1


def train(
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    *,
    start_from: str | PathLike[str] | Victim | None = None,
    harden: bool = False,
    up: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model, write it to `out`, and return its card. `settings` are `TrainingSettings` fields.

    State is saved beside `out` after every epoch, so the same call resumes an interrupted run.
    `start_from` is a model to fine-tune; to `harden` one is to fine-tune it on deformations that it misreads.
    """
    folder, out, start_from = Path(dataset), Path(out), start_from or (DEFAULT_MODEL if harden else None)
    start = start_from if isinstance(start_from, Victim | None) else load_victim(start_from)
    chosen = configured(_defaults(start, harden), **settings)
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} exists. Choose another file name, or pass --overwrite to replace a model.")
    held_out = load_splits(folder, up, 2 * chosen.points, out.parent / ".advshape-samples", progress)
    if start and (harden or not isinstance(start.module, Network)):
        held_out = {name: split.relabelled(start.classes) for name, split in held_out.items()}
    if chosen.validation_share is None:
        chosen = replace(chosen, validation_share=0.04 if "test" in held_out else 0.2)
    training, validation = hold_out(held_out.pop("train"), chosen.validation_share or 0, chosen.seed)
    if len(np.unique(training.labels)) < 2:
        raise InputError(f"{folder}: training needs shapes of at least two classes outside its test split.")
    held_out = {"validation": validation, **held_out} if len(validation) else held_out

    trainer = Trainer(training, chosen, resolve_device(device), start)
    resume_file = out.with_name(f"{out.name}.resume")
    _run_epochs(trainer, validation, resume_file, start, progress)
    trained = _as_saved(trainer, start)
    card = {
        "architecture": type(trained.module).__name__.lower(),
        **{key: getattr(trained, key) for key in ("points", "up", "any_heading")},
        "classes": list(trained.classes),
        "preprocessing": "unit_sphere",
        "dataset": folder.resolve().name,
        "started_from": Path(start.name).name if start else None,
        "training": asdict(chosen),
        "held_out": sorted(validation.names.tolist()),
        "accuracy": {name: score(trained, split) for name, split in held_out.items()},
        "version": __version__,
    }
    save_trained(out, trainer.learner.weights(), card, start)
    resume_file.unlink()
    return card


def _defaults(start: Victim | None, harden: bool) -> TrainingSettings:
    if start is None:
        return TrainingSettings()
    check_module(start, needs_gradient=True)
    tolerates_turns(start)
    defaults = TrainingSettings.for_hardening() if harden else TrainingSettings.for_fine_tuning()
    return replace(
        defaults, points=start.points, coarse_share=defaults.coarse_share * isinstance(start.module, Network)
    )


def load_splits(folder: Path, up: str | None, points: int, cache: Path, progress: bool) -> dict[str, LabelledClouds]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    if hdf5.files_of(folder, "train"):
        return {
            split: hdf5.load_split(folder, split, up) for split in ("train", "test") if hdf5.files_of(folder, split)
        }
    if up is None:
        log.info("Z up assumed for files that don't give their up axis; --up says otherwise.")
    return class_folders.load_splits(folder, up, points, cache, progress)


def _run_epochs(
    trainer: Trainer, validation: LabelledClouds, resume_file: Path, start: Victim | None, progress: bool
) -> None:
    data = hashlib.sha256(trainer.clouds.points.tobytes() + trainer.clouds.labels.tobytes()).hexdigest()
    run = {
        "format": _RESUME_FORMAT,
        "settings": asdict(trainer.settings),
        "data": data,
        "start": start and start.sha256,
    }
    if resume_file.exists():
        saved = torch.load(resume_file, weights_only=True, map_location="cpu")
        if saved["run"] != run:
            raise InputError(f"{resume_file} is from a run with other data or settings. Repeat those, or delete it.")
        trainer.restore(saved)
        log.info("resuming after epoch %d", trainer.epoch)
    epochs = trainer.settings.epochs
    with bar(sum(map(trainer.cost, range(trainer.epoch, epochs))), "training", progress) as meter:
        while trainer.epoch < epochs:
            losses = []
            for loss in trainer.run_epoch():
                losses.append(loss)
                meter.update(trainer.cost(trainer.epoch) // trainer.steps_per_epoch)
            with replacing(resume_file) as draft:
                torch.save({"run": run, **trainer.state()}, draft)
            if log.isEnabledFor(logging.INFO):
                rate = score(_as_saved(trainer, start), validation)["rate"] if len(validation) else None
                held_out = "" if rate is None else f", validation {rate:.1%}"
                log.info("epoch %d of %d: loss %.3f%s", trainer.epoch, epochs, torch.stack(losses).mean(), held_out)


def _as_saved(trainer: Trainer, start: Victim | None) -> Victim:
    if start and not isinstance(start.module, Network):
        return start.with_module(trainer.learner.module)
    network = network_from(halved(trainer.learner.weights())).to(trainer.device)
    up, any_heading = (start.up, start.any_heading) if start else (UP, True)
    return Victim(network, trainer.clouds.classes, trainer.settings.points, up, any_heading=any_heading)
