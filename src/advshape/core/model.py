"""A model is something that you call. Defences, ensembles and counters are models that wrap another."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.kernels.backend import Backend

Access = Literal["gradient", "scores", "labels"]
ACCESS: tuple[Access, ...] = ("labels", "scores", "gradient")
"""From the least that a model can give to the most."""


class Inputs(NamedTuple):
    points: int
    normals: bool = False
    whole: bool = False
    """It wants a whole measurement, and draws its `points` itself."""


class Output(NamedTuple):
    logits: Tensor
    """[batch, classes]; from an ensemble, [members, batch, classes]."""
    alarms: Tensor | None = None
    """[batch], from a detector: the logarithm of its suspicion over its threshold, so positive for a rejection."""

    @classmethod
    def joined(cls, parts: list["Output"]) -> "Output":
        """The outputs of several batches as one."""
        logits = torch.cat([part.logits for part in parts], -2)
        if all(part.alarms is None for part in parts):
            return cls(logits)
        return cls(logits, torch.cat([part.alarms_or_silence for part in parts]))

    @property
    def alarms_or_silence(self) -> Tensor:
        return self.logits.new_full(self.logits.shape[-2:-1], -torch.inf) if self.alarms is None else self.alarms

    @property
    def mean_logits(self) -> Tensor:
        """[classes]"""
        return self.logits.detach().flatten(0, -2).mean(0)

    def rows(self, rows: slice) -> "Output":
        return Output(self.logits[..., rows, :], None if self.alarms is None else self.alarms[rows])


class Description(NamedTuple):
    """All that attacks and the judge need to know of a model."""

    classes: tuple[str, ...]
    inputs: Inputs
    access: Access
    is_random: bool
    device: torch.device


class Model:
    about: Description

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        raise NotImplementedError

    def sampled(self) -> Self:
        """For a search that averages over many steps (EOT): a cheaper, noisier model that is the same on average."""
        return self

    def gives(self, needed: Access) -> bool:
        return ACCESS.index(self.about.access) >= ACCESS.index(needed)


@dataclass(eq=False)
class Wrapper(Model):
    inner: Model

    def __post_init__(self) -> None:
        self.about = self.inner.about

    def sampled(self) -> Self:
        return replace(self, inner=self.inner.sampled())
