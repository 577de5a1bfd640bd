"""Trades distance against success while a search runs."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.surface.tuning import Tuning

_REMEMBERED_STEPS = 12


class Balance:
    """Raises the weight on distance while margins are safely negative, and lowers it otherwise.

    Safety is counted in standard deviations of the margin between clouds. That is far less noisy than
    counting rare failures, and means the same for any scale of logits.
    """

    def __init__(self, safety: float, tuning: Tuning) -> None:
        self.safety = safety
        self.weight = tuning.first_weight
        self.shortfall = np.inf
        self.steps_since_safe = 0
        self._spread = 1.0
        self._tuning = tuning
        self._recent: deque[np.ndarray] = deque(maxlen=_REMEMBERED_STEPS)

    @property
    def is_struggling(self) -> bool:
        """The goal has never been held, though distance now counts for little."""
        return not self.steps_since_safe and self.weight < self._tuning.first_weight / 8

    def observe(self, margins: Tensor, distance: float) -> None:
        self._recent.append(margins.detach().numpy())
        recent = np.array(self._recent)
        # A model that ignores the sampling has no spread at all.
        self._spread = float(np.sqrt(recent.var(1, ddof=1).mean()) + 1e-3 * np.abs(recent).max()) + 1e-30
        self.shortfall = float(recent[-_REMEMBERED_STEPS // 2 :].mean()) / self._spread + self.safety
        if self.steps_since_safe or self.shortfall < 0:
            self.steps_since_safe += 1
        pace = self._tuning.tracking if self.steps_since_safe else self._tuning.easing
        self.weight = max(self._tuning.least_weight, self.weight * np.exp(-pace * np.clip(self.shortfall, -1, 1)))

    def shares(self, margins: Tensor) -> Tensor:
        """Each cloud's share in the loss: from 1 for one that fails to 0 for one that is safe."""
        shares = torch.sigmoid(2 * (margins.detach() / self._spread + self.safety - 1))
        return shares.where(shares > self._tuning.least_share, 0)
