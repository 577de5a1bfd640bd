"""A model in training, with all the state that resuming needs."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.models.classifier import Classifier
from advshape.training.augment import Points, augmented, corrupted, mixed
from advshape.training.data import LabelledClouds
from advshape.training.deformations import deformed
from advshape.training.learners import make_learner
from advshape.training.settings import TrainingSettings

_WARM_UP_SHARE = 0.02


class Trainer:
    def __init__(
        self, clouds: LabelledClouds, settings: TrainingSettings, device: torch.device, start: Classifier | None = None
    ) -> None:
        self.clouds = clouds
        self.settings = settings
        self.device = device
        self.epoch = 0
        self.backend = Backend.FAST
        self.steps_per_epoch = max(1, len(clouds) // settings.batch_size, min(len(clouds) // 8, 8))
        self._turning = start is None or start.findings.any_heading
        typical = cache(lambda: self._typical(np.random.default_rng(settings.seed)))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            self.learner = make_learner(clouds.classes, settings, start, typical)

    def run_epoch(self) -> Iterator[Tensor]:
        """Yield each step's loss. An epoch's randomness depends only on the seed and its number."""
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, self.epoch])
        batches = np.array_split(rng.permutation(len(self.clouds)), self.steps_per_epoch)
        thinning = self._thinning(self.epoch)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**63)))
            for index, rows in enumerate(batches):
                points, targets = self._examples(rows, thinning, rng)
                logits = self.learner.logits(points, self.backend, thinning)
                loss = F.cross_entropy(logits, targets, label_smoothing=settings.smoothing)
                self.learner.module.zero_grad()
                loss.backward()
                self._update((self.epoch + (index + 0.5) / len(batches)) / settings.epochs)
                yield loss.detach()
        self.epoch += 1

    def cost(self, epoch: int) -> int:
        """The epoch's length, in steps of a coarse epoch."""
        return self.steps_per_epoch * (1 if self._thinning(epoch) > 1 else 3)

    def _thinning(self, epoch: int) -> int:
        return 2 if epoch + 1 <= self.settings.coarse_share * self.settings.epochs else 1

    def _examples(self, rows: np.ndarray, thinning: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Clouds, and each class's share in them. A batch holds mixed, plain, corrupted and deformed ones, in turn."""
        settings = self.settings
        count = settings.points // thinning
        first_deformed = int((1 - settings.deformed_share) * len(rows)) if settings.harden else len(rows)
        first_corrupted = first_deformed - int(settings.corrupted_share * len(rows))
        size = 2 * count if settings.harden else count  # The search takes half of them.
        clouds = [self._augmented(row, size, rng) for row in rows[:first_corrupted]]
        for row in rows[first_corrupted:first_deformed]:
            clouds.append(corrupted(self._augmented(row, settings.points, rng), size, rng))
        clouds += [self._augmented(row, size, rng) for row in rows[first_deformed:]]
        points = torch.from_numpy(np.stack(clouds)).to(self.device)
        labels = torch.from_numpy(self.clouds.labels[rows]).to(self.device)
        if first_deformed < len(rows):
            frozen = partial(self.learner.logits, backend=Backend.SURFACE, thinning=thinning, learning=False)
            chosen = points[first_deformed:], labels[first_deformed:]
            moved = deformed(*chosen, frozen, settings.reach, settings.cell, settings.search_steps, rng)
            points = torch.cat([points[:first_deformed, :count], moved])
        targets = F.one_hot(labels, len(self.clouds.classes)).float()
        return mixed(points[:, :count], targets, int(settings.mixed_share * len(rows)), rng)

    def _typical(self, rng: np.random.Generator) -> Tensor:
        rows = rng.permutation(len(self.clouds))[:256]
        clouds = [self._augmented(row, self.settings.points, rng) for row in rows]
        return torch.from_numpy(np.stack(clouds)).to(self.device)

    def _augmented(self, row: int, count: int, rng: np.random.Generator) -> Points:
        return augmented(self.clouds.points[row], count, self.settings.outer_share, rng, self._turning)

    def _update(self, progress: float) -> None:
        for optimiser in self.learner.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group.setdefault("peak", group["lr"]) * min(progress / _WARM_UP_SHARE, 1 - progress)
            optimiser.step()
        self.learner.after_step()

    def state(self) -> dict[str, Any]:
        optimisers = [optimiser.state_dict() for optimiser in self.learner.optimisers]
        return {"epoch": self.epoch, "network": self.learner.module.state_dict(), "optimisers": optimisers}

    def restore(self, state: dict[str, Any]) -> None:
        self.epoch = state["epoch"]
        self.learner.module.load_state_dict(state["network"])
        for optimiser, saved in zip(self.learner.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
