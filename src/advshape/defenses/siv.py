"""The noise detector of Tsai et al. (2020): an adversarial cloud's answer should change more under noise."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.defenses.wrappers import FALSE_ALARMS, Classify
from advshape.errors import InputError


@dataclass(frozen=True)
class SIV:
    variance: float = 0.01
    """σ² of the noise."""
    copies: int = 10
    false_alarms: float = FALSE_ALARMS
    """The share of correctly classified clean objects that calibration lets it reject."""
    threshold: float | None = None
    """By default it is calibrated."""

    def __post_init__(self) -> None:
        if self.variance <= 0 or self.copies < 2 or not 0 < self.false_alarms < 1 or (self.threshold or 0) < 0:
            raise InputError("siv needs a positive variance and threshold, 2 or more copies, and false_alarms below 1.")

    def suspicion(self, clouds: Tensor, classify: Classify, rng: np.random.Generator) -> Tensor:
        """The mean over classes of the variance of their probability."""
        scores = []
        for cloud in clouds:
            noise = self.variance**0.5 * torch.from_numpy(rng.standard_normal((self.copies, len(cloud), 3), np.float32))
            noisy = cloud + F.pad(noise, (0, cloud.shape[1] - 3)).to(cloud)
            scores.append(classify(noisy).softmax(1).var(0, correction=0).mean())
        return torch.stack(scores)
