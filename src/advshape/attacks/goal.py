"""What an attack wants the victim to say."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class Goal:
    label: int
    target: int | None = None
    """None for any class but the label."""

    def margin(self, logits: Tensor, smooth: bool = False) -> Tensor:
        """[batch] from [batch, classes], negative once the goal is met. `smooth` weighs all rivals by log-sum-exp."""
        own = self.label if self.target is None else self.target
        rivals = torch.cat([logits[:, :own], logits[:, own + 1 :]], 1)
        lead = logits[:, own] - (rivals.logsumexp(1) if smooth else rivals.amax(1))
        return lead if self.target is None else -lead

    def is_met(self, answers: NDArray[np.int64]) -> NDArray[np.bool_]:
        return answers != self.label if self.target is None else answers == self.target
