"""A model behind a vote, and behind a detector."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.core.goal import ALARM_ROOM
from advshape.core.model import Output, Wrapper
from advshape.kernels.backend import Backend
from advshape.models.classifier import seeded

Classify = Callable[[Tensor], Tensor]
FALSE_ALARMS = 0.05
_QUIET_CALLS, _QUIET_CALLS_ONCE_CAUGHT = 10, 2


def is_random(part: Any) -> bool:
    """A part is taken to be random unless it says otherwise, since one lucky draw must not decide a verdict."""
    return bool(getattr(part, "is_random", True))


@dataclass(eq=False)
class _Defended(Wrapper):
    part: Any

    def __post_init__(self) -> None:
        self.about = self.inner.about._replace(is_random=self.inner.about.is_random or is_random(self.part))

    def _classify(self, rng: np.random.Generator, backend: Backend) -> Classify:
        return lambda channels: self.inner(Clouds.from_channels(channels), rng, backend).logits

    def _subsets(self, clouds: Clouds, rng: np.random.Generator) -> Clouds:
        return clouds.subsets(self.about.inputs.points, rng) if clouds.is_whole else clouds


@dataclass(eq=False)
class Voted(_Defended):
    one_vote: bool = False
    """Each cloud meets one random vote, if the part can say what that sees."""

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        channels = self._subsets(clouds, rng).channels
        classify = self._classify(rng, backend)
        if self.one_vote:
            return Output(classify(self.part.sampled(channels, rng)))
        with seeded(rng) if is_random(self.part) else nullcontext():
            return Output(self.part.vote(channels, classify=classify))

    def sampled(self) -> Self:
        return replace(super().sampled(), one_vote=hasattr(self.part, "sampled"))


@dataclass(eq=False)
class Screened(_Defended):
    threshold: float

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        clouds = self._subsets(clouds, rng)
        output = self.inner(clouds, rng, backend)
        alarms = self._alarms(clouds, rng, backend).to(output.logits.device)
        return Output(output.logits, alarms.maximum(output.alarms_or_silence))

    def sampled(self) -> "SpotChecked":
        return SpotChecked(self.inner.sampled(), self.part, self.threshold)

    def _alarms(self, clouds: Clouds, rng: np.random.Generator, backend: Backend) -> Tensor:
        suspicions = torch.as_tensor(self.part.suspicion(clouds.channels, self._classify(rng, backend), rng))
        return ((suspicions.float().clamp(min=0) + 1e-30) / (self.threshold + 1e-30)).log()


@dataclass(eq=False)
class SpotChecked(Screened):
    """Asks the detector about the first cloud only, and seldom while it is quiet: it costs many passes."""

    quiet_calls: int = 0
    catches: int = 0
    """In a row, until there are two: one may be a false alarm."""

    def _alarms(self, clouds: Clouds, rng: np.random.Generator, backend: Backend) -> Tensor:
        silence = torch.full((len(clouds),), -torch.inf)
        self.quiet_calls -= 1
        if self.quiet_calls > 0:
            return silence
        alarm = super()._alarms(clouds[:1], rng, backend).cpu()
        if self.catches < 2:
            self.catches = self.catches + 1 if alarm > 0 else 0
        if alarm < -ALARM_ROOM:
            self.quiet_calls = _QUIET_CALLS_ONCE_CAUGHT if self.catches == 2 else _QUIET_CALLS
        return torch.cat([alarm, silence[1:]])
