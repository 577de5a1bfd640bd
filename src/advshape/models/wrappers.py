"""Models that are made of other models."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Self

import numpy as np
import torch
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.core.model import ACCESS, Description, Inputs, Model, Output, Wrapper
from advshape.kernels.backend import Backend


@dataclass(eq=False)
class Ensemble(Model):
    """Gives each member's logits. A goal counts as met only when all are fooled."""

    members: Sequence[Model]

    def __post_init__(self) -> None:
        each = [member.about for member in self.members]
        points, normals, whole = zip(*(about.inputs for about in each), strict=True)
        self.about = Description(
            classes=each[0].classes,
            inputs=Inputs(max(points), any(normals), any(whole)),
            access=min((about.access for about in each), key=ACCESS.index),
            is_random=any(about.is_random for about in each),
            device=each[0].device,
        )

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        outputs = [member(self._for(member, clouds), rng, backend) for member in self.members]
        logits = torch.stack([output.logits.to(self.about.device) for output in outputs])
        alarms = [output.alarms.to(self.about.device) for output in outputs if output.alarms is not None]
        return Output(logits, torch.stack(alarms).amax(0) if alarms else None)

    def sampled(self) -> Self:
        return replace(self, members=[member.sampled() for member in self.members])

    def _for(self, member: Model, clouds: Clouds) -> Clouds:
        points = member.about.inputs.points
        if clouds.is_whole or points == self.about.inputs.points:
            return clouds
        return Clouds.from_channels(clouds.channels[:, :points])


@dataclass(eq=False)
class Rescaled(Wrapper):
    """Logits at the scale that attacks' settings are meant for. Models differ in that by factors of thousands."""

    factor: float

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        output = self.inner(clouds, rng, backend)
        return output._replace(logits=self.factor * output.logits)


@dataclass(eq=False)
class Remembered(Wrapper):
    """Answers each cloud once, without gradients. Related defences ask about many of the same clouds."""

    known: dict[bytes, Tensor] = field(default_factory=dict)

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        if self.about.is_random or clouds.is_whole:
            return self.inner(clouds, rng, backend)
        channels = clouds.channels.cpu().contiguous()
        keys = [hashlib.sha1(cloud.data, usedforsecurity=False).digest() for cloud in channels.numpy()]
        if new := {key: row for row, key in enumerate(keys) if key not in self.known}:
            output = self.inner(Clouds.from_channels(channels[list(new.values())]), rng, backend)
            self.known.update(zip(new, output.logits, strict=True))
        return Output(torch.stack([self.known[key] for key in keys]))


@dataclass(eq=False)
class Locked(Wrapper):
    """For threads that share a model, since a user's code may keep state."""

    lock: Lock = field(default_factory=Lock)

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        with self.lock:
            return self.inner(clouds, rng, backend)


class OutOfQueriesError(Exception):
    """The model was not asked, since that would have gone past the limit."""


@dataclass(eq=False)
class Counted(Wrapper):
    """Counts every cloud that the model is shown."""

    limit: float = math.inf
    queries: int = 0

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        if self.queries + len(clouds) > self.limit:
            raise OutOfQueriesError
        self.queries += len(clouds)
        return self.inner(clouds, rng, backend)
