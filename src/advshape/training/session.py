"""From a data set to a model file."""

import hashlib
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from advshape import __version__
from advshape.errors import InputError
from advshape.models.classifier import Classifier
from advshape.models.export import save_trained
from advshape.models.model_file import halved
from advshape.models.victim import Victim
from advshape.models.zoo.layouts import network_from
from advshape.progress import bar
from advshape.training.data import LabelledClouds, hold_out, score
from advshape.training.learners import UP
from advshape.training.resuming import ResumeFile
from advshape.training.settings import TrainingSettings
from advshape.training.trainer import Trainer

log = logging.getLogger(__name__)
_MOST_LOST_ACCURACY = 0.1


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
    resume_file = ResumeFile(out)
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
    if source and held_out and trained.classes == source.classes:
        _warn_of_lost_accuracy(source, *next(iter(held_out.items())), card)
    save_trained(out, trainer.learner.weights(), card, source)
    resume_file.path.unlink()
    return card


def _warn_of_lost_accuracy(source: Victim, name: str, split: LabelledClouds, card: dict[str, Any]) -> None:
    before, after = score(source, split)["rate"], card["accuracy"][name]["rate"]
    if before - after > _MOST_LOST_ACCURACY:
        log.warning(
            "training cost accuracy: from %.0f%% to %.0f%% on %d held-out clouds.",
            100 * before,
            100 * after,
            len(split),
        )


def _run_epochs(
    trainer: Trainer, validation: LabelledClouds, resume_file: ResumeFile, start: Classifier | None, progress: bool
) -> None:
    run = {
        "settings": asdict(trainer.settings),
        "data": hashlib.sha256(trainer.clouds.points.tobytes() + trainer.clouds.labels.tobytes()).hexdigest(),
        "start": start and start.sha256,
    }
    if saved := resume_file.state_of(run):
        run = saved["run"]
        trainer.restore(saved)
        log.info("resuming after epoch %d", trainer.epoch)
    epochs = trainer.settings.epochs
    with bar(sum(map(trainer.cost, range(trainer.epoch, epochs))), "training", progress) as meter:
        while trainer.epoch < epochs:
            losses = []
            for loss in trainer.run_epoch():
                losses.append(loss)
                meter.update(trainer.cost(trainer.epoch) // trainer.steps_per_epoch)
            resume_file.save(run, trainer.state())
            if log.isEnabledFor(logging.INFO):
                rate = score(_as_saved(trainer, start), validation)["rate"] if len(validation) else None
                held_out = "" if rate is None else f", validation {rate:.1%}"
                log.info("epoch %d of %d: loss %.3f%s", trainer.epoch, epochs, torch.stack(losses).mean(), held_out)


def _as_saved(trainer: Trainer, start: Classifier | None) -> Victim:
    if start and not start.victim.network:
        return start.victim.with_module(trainer.learner.module)
    network = network_from(halved(trainer.learner.weights())).to(trainer.device)
    network.neighbours = getattr(trainer.learner.module, "neighbours", None)
    up, any_heading = (start.victim.up, start.findings.any_heading) if start else (UP, True)
    return Victim(network, trainer.clouds.classes, trainer.settings.points, up, any_heading=any_heading)
