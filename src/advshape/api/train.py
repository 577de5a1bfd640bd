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
from advshape.errors import InputError
from advshape.formats import class_folders, hdf5
from advshape.formats.labelled import LabelledClouds
from advshape.models.device import resolve_device
from advshape.models.layouts import network_from, public_state
from advshape.models.loading import load_victim
from advshape.models.model_file import halved, save_model
from advshape.models.victim import Victim
from advshape.plugins import configured
from advshape.progress import bar
from advshape.training.scoring import score
from advshape.training.settings import TrainingSettings
from advshape.training.splits import hold_out
from advshape.training.trainer import UP, Trainer

log = logging.getLogger(__name__)
_RESUME_FORMAT = 1


def train(
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    *,
    start_from: str | PathLike[str] | None = None,
    up: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model, write it to `out`, and return its card. `settings` are `TrainingSettings` fields.

    State is saved beside `out` after every epoch, so the same call resumes an interrupted run.
    `start_from` is a model to fine-tune.
    """
    folder, out = Path(dataset), Path(out)
    start = None if start_from is None else load_victim(start_from)
    chosen = configured(TrainingSettings.for_fine_tuning() if start else TrainingSettings(), **settings)
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} exists. Choose another file name, or pass --overwrite to replace a model.")
    held_out = load_splits(folder, up, 2 * chosen.points, out.parent / ".advshape-samples", progress)
    if chosen.validation_share is None:
        chosen = replace(chosen, validation_share=0.04 if "test" in held_out else 0.2)
    training, validation = hold_out(held_out.pop("train"), chosen.validation_share or 0, chosen.seed)
    if len(np.unique(training.labels)) < 2:
        raise InputError(f"{folder}: training needs shapes of at least two classes outside its test split.")
    held_out = {"validation": validation, **held_out} if len(validation) else held_out

    trainer = Trainer(training, chosen, resolve_device(device), start)
    resume_file = out.with_name(f"{out.name}.resume")
    _run_epochs(trainer, validation, resume_file, start.sha256 if start else None, progress)
    card = {
        "architecture": type(trainer.network).__name__.lower(),
        "classes": list(training.classes),
        "points": chosen.points,
        "up": UP,
        "any_heading": True,
        "preprocessing": "unit_sphere",
        "dataset": folder.resolve().name,
        "started_from": None if start_from is None else Path(start_from).name,
        "training": asdict(chosen),
        "held_out": sorted(validation.names.tolist()),
        "accuracy": {name: score(_as_saved(trainer), split) for name, split in held_out.items()},
        "version": __version__,
    }
    save_model(out, halved(public_state(trainer.network)), card)
    resume_file.unlink()
    return card


def load_splits(folder: Path, up: str | None, points: int, cache: Path, progress: bool) -> dict[str, LabelledClouds]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    if hdf5.has_split(folder, "train"):
        return {
            split: hdf5.load_split(folder, split, up) for split in ("train", "test") if hdf5.has_split(folder, split)
        }
    if up is None:
        log.info("Z up assumed for files that don't give their up axis; --up says otherwise.")
    return class_folders.load_splits(folder, up, points, cache, progress)


def _run_epochs(
    trainer: Trainer, validation: LabelledClouds, resume_file: Path, start: str | None, progress: bool
) -> None:
    data = hashlib.sha256(trainer.clouds.points.tobytes() + trainer.clouds.labels.tobytes()).hexdigest()
    run = {"format": _RESUME_FORMAT, "settings": asdict(trainer.settings), "data": data, "start": start}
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
                held_out = (
                    f", validation {score(_as_saved(trainer), validation)['rate']:.1%}" if len(validation) else ""
                )
                log.info("epoch %d of %d: loss %.3f%s", trainer.epoch, epochs, torch.stack(losses).mean(), held_out)


def _as_saved(trainer: Trainer) -> Victim:
    network = network_from(halved(public_state(trainer.network))).to(trainer.device)
    return Victim(network, trainer.clouds.classes, trainer.settings.points, UP)
