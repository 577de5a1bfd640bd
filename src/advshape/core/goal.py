"""What an attack wants the model to say."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from advshape.core.model import Output

ALARM_ROOM = 0.3
"""An alarm that is this far below zero is quiet."""
_ALARM_WEIGHT = 5.0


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

    def margin(self, output: Output, smooth: bool = False) -> Tensor:
        """[batch], below 0 where the goal is met. `smooth` weighs all rival classes, by log-sum-exp."""
        own = torch.full((output.logits.shape[-2], 1), self.own, device=output.logits.device)
        return margins(output, own, self.sign, smooth)

    def is_met(self, answers: NDArray[np.int64]) -> NDArray[np.bool_]:
        return answers != self.label if self.target is None else answers == self.target

    def is_correct(self, answers: NDArray[np.int64]) -> NDArray[np.bool_]:
        return answers == self.label


def margins(output: Output, own: Tensor, sign: Tensor | int, smooth: bool) -> Tensor:
    """`Goal.margin`, for a goal of its own in each row. Every member of an ensemble must be fooled, and no detector."""
    logits = output.logits
    own = own.expand(*logits.shape[:-1], 1)
    if smooth:
        found = sign * (logits.gather(-1, own)[..., 0] - logits.scatter(-1, own, -torch.inf).logsumexp(-1))
    else:
        rival = logits.detach().scatter(-1, own, -torch.inf).argmax(-1, keepdim=True)
        found = sign * logits.gather(-1, torch.cat([rival, own], -1)).diff()[..., 0]
    if found.ndim == 2:
        found = found.amax(0)
    if output.alarms is None:
        return found
    # The margin rises as an alarm nears. Once it rings, fooling the model further counts for nothing.
    found = torch.where(output.alarms > 0, found.relu(), found)
    return found + _ALARM_WEIGHT * (output.alarms + ALARM_ROOM).relu()
