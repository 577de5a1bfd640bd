"""What an attack wants the victim to say."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def margin(logits: Tensor, own: Tensor, sign: Tensor | int, smooth: bool) -> Tensor:
    """[batch] from [batch, classes], negative once the goal is met. `smooth` weighs all rivals by log-sum-exp."""
    rivals = (logits if smooth else logits.detach()).scatter(1, own, -torch.inf)
    if smooth:
        return sign * (logits.gather(1, own)[:, 0] - rivals.logsumexp(1))
    return sign * logits.gather(1, torch.cat([rivals.argmax(1, keepdim=True), own], 1)).diff()[:, 0]


@dataclass(frozen=True)
class Goal:
    label: int
    target: int | None = None
    """None for any class but the label."""

    @property
    def own(self) -> int:
        """The class that is weighed against the others."""
        return self.label if self.target is None else self.target

    @property
    def sign(self) -> int:
        return 1 if self.target is None else -1

    def margin(self, logits: Tensor, smooth: bool = False) -> Tensor:
        return margin(logits, torch.full((len(logits), 1), self.own, device=logits.device), self.sign, smooth)

    def is_met(self, answers: NDArray[np.int64]) -> NDArray[np.bool_]:
        return answers != self.label if self.target is None else answers == self.target
