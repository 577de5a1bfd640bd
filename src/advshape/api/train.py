"""`train`: from a data set to a model file."""

import hashlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from advshape import __version__
from advshape.atomic import replacing
from advshape.errors import InputError
from advshape.formats.hdf5 import LabelledClouds, has_split, load_split
from advshape.models.device import resolve_device
from advshape.models.model_file import halved, save_model
from advshape.models.ssg_layout import from_public, to_public
from advshape.models.victim import Victim
from advshape.progress import bar, say
from advshape.training.settings import TrainingSettings
from advshape.training.trainer import UP, Trainer

_RESUME_FORMAT = 1


def train(
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    *,
    up: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train PointNet++ SSG, write it to `out`, and return its card. `settings` are `TrainingSettings` fields.

    State is saved beside `out` after every epoch, so the same call resumes an interrupted run.
    """
    folder, out, chosen = Path(dataset), Path(out), TrainingSettings(**settings)
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} exists. Choose another file name, or pass --overwrite to replace a model.")
    clouds = load_split(folder, "train", up)
    order = np.random.default_rng(chosen.seed).permutation(len(clouds))
    validation, training = (clouds[rows] for rows in np.split(order, [int(chosen.validation_share * len(clouds))]))
    if len(training) < 2 or len(clouds.classes) < 2:
        raise InputError(f"{folder}: training needs at least two clouds and two classes.")
    held_out = {"validation": validation} if len(validation) else {}
    if has_split(folder, "test"):
        held_out["test"] = load_split(folder, "test", up)

    trainer, resume_file = Trainer(training, chosen, resolve_device(device)), out.with_name(f"{out.name}.resume")
    _run_epochs(trainer, validation, resume_file, progress)
    card = {
        "architecture": "ssg",
        "classes": list(clouds.classes),
        "points": chosen.points,
        "up": UP,
        "any_heading": True,
        "preprocessing": "unit_sphere",
        "dataset": folder.resolve().name,
        "training": asdict(chosen),
        "accuracy": {name: _accuracy(trainer, split) for name, split in held_out.items()},
        "version": __version__,
    }
    save_model(out, halved(to_public(trainer.network)), card)
    resume_file.unlink()
    return card


def _run_epochs(trainer: Trainer, validation: LabelledClouds, resume_file: Path, progress: bool) -> None:
    data = hashlib.sha256(trainer.clouds.points.tobytes() + trainer.clouds.labels.tobytes()).hexdigest()
    run = {"format": _RESUME_FORMAT, "settings": asdict(trainer.settings), "data": data}
    if resume_file.exists():
        saved = torch.load(resume_file, weights_only=True, map_location="cpu")
        if saved["run"] != run:
            raise InputError(f"{resume_file} is from a run with other data or settings. Repeat those, or delete it.")
        trainer.restore(saved)
    epochs = trainer.settings.epochs
    with bar((epochs - trainer.epoch) * trainer.steps_per_epoch, "training", progress) as meter:
        while trainer.epoch < epochs:
            losses = []
            for loss in trainer.run_epoch():
                losses.append(loss)
                meter.update()
            with replacing(resume_file) as draft:
                torch.save({"run": run, **trainer.state()}, draft)
            if progress:
                held_out = f", validation {_accuracy(trainer, validation)['rate']:.1%}" if len(validation) else ""
                say(f"epoch {trainer.epoch} of {epochs}: loss {np.mean(losses):.3f}{held_out}")


def _accuracy(trainer: Trainer, clouds: LabelledClouds) -> dict[str, float]:
    """One pass over each cloud's first points, with the weights as they will be saved."""
    network = from_public(halved(to_public(trainer.network))).to(trainer.device)
    victim = Victim(network, clouds.classes, trainer.settings.points, UP)
    correct = int((victim.scores(clouds.points[:, : victim.points]).argmax(1) == clouds.labels).sum())
    return {"rate": correct / len(clouds), "correct": correct, "clouds": len(clouds)}
