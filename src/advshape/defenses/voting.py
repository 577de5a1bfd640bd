"""Voting over turns about the up axis, as PointNet++ is often tested."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from advshape.defenses.wrappers import Classify
from advshape.errors import InputError
from advshape.geometry.axes import turns


@dataclass(frozen=True)
class Voting:
    votes: int = 10

    is_random: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not 1 <= self.votes <= 360:
            raise InputError("voting needs 1 to 360 votes.")

    def vote(self, clouds: Tensor, classify: Classify) -> Tensor:
        """The mean of the logits, which ranks classes as the paper's sum does, and keeps their scale."""
        return torch.stack([classify(self._turned(clouds, vote)) for vote in range(self.votes)]).mean(0)

    def sampled(self, clouds: Tensor, rng: np.random.Generator) -> Tensor:
        """The clouds as one random vote sees each: enough for an attack that averages over many steps."""
        return torch.cat([self._turned(cloud[None], int(rng.integers(self.votes))) for cloud in clouds])

    def _turned(self, clouds: Tensor, vote: int) -> Tensor:
        turn = torch.from_numpy(turns(2 * np.pi * (vote / self.votes))).to(clouds.device)
        return (clouds.reshape(len(clouds), -1, 3) @ turn).view_as(clouds)
