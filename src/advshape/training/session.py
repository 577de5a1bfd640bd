"""From a data set to a model file. State is saved after every epoch, so that an interrupted run resumes."""

import hashlib
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from advshape import __version__
from advshape.errors import InputError
from advshape.models.checkpoints import write_tensors
from advshape.models.classifier import Classifier
from advshape.models.export import save_trained
from advshape.models.model_file import halved
from advshape.models.victim import Victim
from advshape.models.zoo.layouts import network_from
from advshape.progress import bar
from advshape.training.data import LabelledClouds, hold_out, score
from advshape.training.learners import UP
from advshape.training.settings import TrainingSettings
from advshape.training.trainer import Trainer

log = logging.getLogger(__name__)
_RESUME_FORMAT = 1


def train_and_save(
    splits: dict[str, LabelledClouds],
    dataset: str,
    out: Path,
    start: Classifier | None,
    settings: TrainingSettings,
    device: torch.device,
    progress: bool,
) -> dict[str, Any]:
    """Returns the model's card."""
    source = start.victim if start else None
    if source and (settings.harden or not source.network):
        splits = {name: split.relabelled(source.classes) for name, split in splits.items()}
    if "train" not in splits or len(np.unique(splits["train"].labels)) < 2:
        raise InputError(f"{dataset}: training needs shapes of at least two classes outside its test split.")
    if settings.validation_share is None:
        settings = replace(settings, validation_share=0.04 if "test" in splits else 0.2)
    training, validation = hold_out(splits["train"], settings.validation_share or 0, settings.seed)
    held_out = {name: split for name, split in (("validation", validation), ("test", splits.get("test"))) if split}

    trainer = Trainer(training, settings, device, start)
    resume_file = out.with_name(f"{out.name}.resume")
    _run_epochs(trainer, validation, resume_file, start, progress)
    trained = _as_saved(trainer, start)
    architecture = type(trained.module).__name__.lower()
    card = {
        "architecture": architecture,
        **{key: getattr(trained, key) for key in ("points", "up", "any_heading")},
        "classes": list(trained.classes),
        "preprocessing": "unit_sphere",
        "neighbours": trained.network and trained.network.neighbours,
        "starts_at_random": bool(source and source.network and source.network.starts_at_random),
        "dataset": dataset,
        "started_from": Path(source.name).name if source else None,
        "training": asdict(settings) | {"architecture": architecture},
        "held_out": sorted(validation.names.tolist()),
        "accuracy": {name: score(trained, split) for name, split in held_out.items()},
        "version": __version__,
    }
    save_trained(out, trainer.learner.weights(), card, source)
    resume_file.unlink()
    return card


def _run_epochs(
    trainer: Trainer, validation: LabelledClouds, resume_file: Path, start: Classifier | None, progress: bool
) -> None:
    run = {
        "format": _RESUME_FORMAT,
        "settings": asdict(trainer.settings),
        "data": hashlib.sha256(trainer.clouds.points.tobytes() + trainer.clouds.labels.tobytes()).hexdigest(),
        "start": start and start.sha256,
    }
    if resume_file.exists():
        trainer.restore(_saved_state(resume_file, run))
        log.info("resuming after epoch %d", trainer.epoch)
    epochs = trainer.settings.epochs
    with bar(sum(map(trainer.cost, range(trainer.epoch, epochs))), "training", progress) as meter:
        while trainer.epoch < epochs:
            losses = []
            for loss in trainer.run_epoch():
                losses.append(loss)
                meter.update(trainer.cost(trainer.epoch) // trainer.steps_per_epoch)
            write_tensors(resume_file, {"run": run, **trainer.state()})
            if log.isEnabledFor(logging.INFO):
                rate = score(_as_saved(trainer, start), validation)["rate"] if len(validation) else None
                held_out = "" if rate is None else f", validation {rate:.1%}"
                log.info("epoch %d of %d: loss %.3f%s", trainer.epoch, epochs, torch.stack(losses).mean(), held_out)


def _saved_state(path: Path, run: dict[str, Any]) -> dict[str, Any]:
    try:
        saved = torch.load(path, weights_only=True, map_location="cpu")
        saved_run = saved["run"]
    except Exception as error:  # A damaged file can fail anywhere in the unpickler.
        raise InputError(f"{path} is damaged or cut short. Delete it to train from the start.") from error
    if saved_run != run:
        raise InputError(f"{path} is from a run with other data or settings. Repeat those, or delete it.")
    return saved


def _as_saved(trainer: Trainer, start: Classifier | None) -> Victim:
    if start and not start.victim.network:
        return start.victim.with_module(trainer.learner.module)
    network = network_from(halved(trainer.learner.weights())).to(trainer.device)
    network.neighbours = getattr(trainer.learner.module, "neighbours", None)
    up, any_heading = (start.victim.up, start.findings.any_heading) if start else (UP, True)
    return Victim(network, trainer.clouds.classes, trainer.settings.points, up, any_heading=any_heading)
