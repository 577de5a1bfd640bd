"""Puts clouds to the float32 model, behind a defence."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from advshape.defenses.pipeline import Defense
from advshape.geometry.cloud import Cloud
from advshape.judge.verdict import Answers
from advshape.models.victim import Victim


class Examiner:
    """It remembers its answers, since related defences ask about many of the same clouds."""

    def __init__(self, victim: Victim) -> None:
        self.victim, self._known = victim, dict[bytes, np.ndarray]()

    def subsets(self, wholes: Sequence[Cloud], defense: Defense, draws: int, rng: np.random.Generator) -> np.ndarray:
        """[draws, points, 6] from what the defence leaves of each whole cloud in turn."""
        kept = [defense.purified(cloud.points, rng).of(cloud) for cloud in wholes[:draws]]
        return np.concatenate([kept[draw % len(kept)].subsets(1, self.victim.points, rng) for draw in range(draws)])

    @torch.no_grad()
    def answers(self, clouds: Sequence[np.ndarray] | np.ndarray, defense: Defense, rng: np.random.Generator) -> Answers:
        """For [points, 6] inputs, which may differ in size."""
        batches = [np.stack(list(clouds))] if len(set(map(len, clouds))) == 1 else [cloud[None] for cloud in clouds]
        tensors = [torch.from_numpy(batch).float() for batch in batches]
        logits = torch.cat([defense.logits(batch, self._classify, rng) for batch in tensors])
        alarms = torch.cat([defense.alarms(batch, self._classify, rng) for batch in tensors])
        return Answers(logits.numpy(), alarms.numpy() > 0)

    @torch.no_grad()
    def suspicions(self, cloud: np.ndarray, defense: Defense, rng: np.random.Generator) -> list[float]:
        return [float(s[0]) for s in defense.suspicions(torch.from_numpy(cloud[None]).float(), self._classify, rng)]

    def _classify(self, clouds: Tensor) -> Tensor:
        arrays = clouds.cpu().contiguous().numpy()
        if self.victim.is_random:
            return torch.from_numpy(self.victim.scores(arrays))
        keys = [hashlib.sha1(cloud.data, usedforsecurity=False).digest() for cloud in arrays]
        if new := {key: row for row, key in enumerate(keys) if key not in self._known}:
            self._known.update(zip(new, self.victim.scores(arrays[list(new.values())]), strict=True))
        return torch.from_numpy(np.stack([self._known[key] for key in keys]))
