"""Trades distance against success while a search runs."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

_FIRST_WEIGHT, _LEAST_WEIGHT = 100.0, 3.0
_EASING, _TRACKING = 0.015, 0.05
"""The most that the weight's logarithm changes in a step, before and after the goal is first held."""


class Balance:
    """Raises the weight on distance while margins are safely negative, and lowers it otherwise.

    Safety is counted in standard deviations of the margin between clouds. That is far less noisy than
    counting rare failures, and means the same for any scale of logits.
    """

    def __init__(self, safety: float) -> None:
        self.safety, self.weight, self.steps_since_safe = safety, _FIRST_WEIGHT, 0
        self.shortfall, self.spread = np.inf, 1.0
        self._recent: deque[np.ndarray] = deque(maxlen=12)

    @property
    def is_struggling(self) -> bool:
        """The goal has never been held, though distance now counts for little."""
        return not self.steps_since_safe and self.weight < _FIRST_WEIGHT / 8

    def observe(self, margins: Tensor) -> None:
        self._recent.append(margins.detach().cpu().numpy())
        recent = np.array(self._recent)
        self.spread = float(np.sqrt(recent.var(1, ddof=1).mean())) + 1e-3
        self.shortfall = float(recent[-6:].mean()) / self.spread + self.safety
        self.steps_since_safe += bool(self.steps_since_safe or self.shortfall < 0)
        pace = _TRACKING if self.steps_since_safe else _EASING
        self.weight = max(_LEAST_WEIGHT, self.weight * np.exp(-pace * np.clip(self.shortfall, -1, 1)))

    def urgency(self, margins: Tensor) -> Tensor:
        """From 1 for a cloud that fails to 0 for one that is safe, and which then needs no backward pass."""
        urgency = torch.sigmoid(2 * (margins.detach() / self.spread + self.safety - 1))
        return urgency * (urgency > 0.05)
