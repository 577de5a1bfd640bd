"""A victim as a `Model`: fed from the inside frame, as its own code would feed it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.core.fingerprint import Fingerprint, digest, fingerprint
from advshape.core.model import Access, Description, Inputs, Model, Output
from advshape.errors import InputError
from advshape.geometry.frame import Frame
from advshape.kernels.backend import Backend
from advshape.kernels.cuda.support import runs_triton
from advshape.models.victim import BATCH_SIZE, Victim
from advshape.models.zoo.network import FROM_FIRST, Sampling

_SETTINGS = "classes", "points", "up", "channels_first", "normals", "units", "front", "preprocess"


class Findings(NamedTuple):
    """What the probes found."""

    access: Access
    is_random: bool = False
    has_fixed_size: bool = False
    are_probabilities: bool = False
    any_heading: bool = False
    scores: Tensor | None = None
    """What it returned for two of the samples."""
    why_no_gradient: str | None = None
    """A sentence, if the gradient was looked for in vain."""
    depends_on_batch: bool = False


@dataclass(eq=False)
class Classifier(Model):
    victim: Victim
    findings: Findings
    frame: Frame | None = None
    """From the object's own frame to the inside one. Only a victim that works at true size needs it."""
    normalises: bool = True
    """If not, a victim that works in the unit sphere takes clouds as they come."""

    def __post_init__(self) -> None:
        victim, findings = self.victim, self.findings
        inputs = Inputs(victim.points, victim.normals)
        self.about = Description(victim.classes, inputs, findings.access, findings.is_random, victim.device)

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        if clouds.is_whole:
            clouds = clouds.subsets(self.victim.points, rng)
        clouds = self._at_true_size(clouds)
        channels = self._sized(clouds.channels if self.victim.normals else clouds.points)
        # With gradients every part's activations are kept, so parts save no memory.
        size = self.victim.batch_size or (len(clouds) if torch.is_grad_enabled() else BATCH_SIZE)
        if len(clouds) <= size:
            return Output(self._logits(channels, rng, backend))
        return Output(torch.cat([self._logits(part, rng, backend) for part in channels.split(size)]))

    def placed(self, frame: Frame) -> Self:
        """For the clouds of an object that `frame` has brought inside."""
        return replace(self, frame=frame) if self.victim.works_at_true_size else self

    def fingerprint(self) -> Fingerprint:
        settings = [getattr(self.victim, name) for name in _SETTINGS], self.findings.any_heading
        if network := self.victim.network:
            hooks = [[*part._forward_pre_hooks.values(), *part._forward_hooks.values()] for part in network.modules()]
            known = network.architecture, network.starts_at_random, network.neighbours, self.sha256
            return fingerprint(settings, known, list(filter(None, hooks)))
        # Its answers catch what the code's hash can't follow. Their last digits depend on the machine.
        assert self.findings.scores is not None
        answers = [f"{score:.2g}" for score in self.findings.scores.amax(1).tolist()]
        found = fingerprint(settings, self.victim.module)
        return found._replace(digest=digest(found.digest, answers))

    @cached_property
    def sha256(self) -> str:
        return self.victim.sha256

    @property
    def logit_spread(self) -> float:
        """The standard deviation of its logits over the classes, on the samples."""
        scores = self.findings.scores
        if scores is None:
            return 0.0
        return float((as_logits(scores) if self.findings.are_probabilities else scores).std(1).mean().nan_to_num(0))

    @property
    def runs_compiled(self) -> bool:
        """Whether it runs on the CPU kernels, which want threads of their own."""
        return self.victim.network is not None and self.about.device.type == "cpu"

    @property
    def can_be_replayed(self) -> bool:
        """Whether it can be part of a CUDA graph. A user's own code might wait for the GPU, or branch on its values."""
        is_all_ours = self.victim.network is not None and not self.victim.works_at_true_size
        return is_all_ours and self.about.device.type == "cuda"

    @property
    def runs_fused(self) -> bool:
        """Whether a search keeps its activations out of the GPU's memory, so that large batches fit."""
        network = self.victim.network
        return self.can_be_replayed and runs_triton(self.about.device) and bool(network and network.stages())

    def _at_true_size(self, clouds: Clouds) -> Clouds:
        if self.frame is None:
            return clouds
        origin = torch.from_numpy(self.frame.rotation @ self.frame.origin).to(clouds.points)
        return replace(clouds, points=clouds.points / self.frame.scale + origin)

    def _sized(self, channels: Tensor) -> Tensor:
        size, wanted = channels.shape[1], self.victim.points
        if size == wanted or not self.findings.has_fixed_size:
            return channels
        if size > wanted:
            raise InputError(f"{self.victim.name} takes exactly {wanted} points, so none can be added.")
        return channels[:, torch.arange(wanted) % size]

    def _logits(self, channels: Tensor, rng: np.random.Generator, backend: Backend) -> Tensor:
        if network := self.victim.network:
            sampling = FROM_FIRST
            if self.findings.is_random:
                starts = torch.from_numpy(rng.random((len(channels), network.sampling_levels), np.float32))
                sampling = Sampling(starts.to(self.about.device))
            return self.victim.logits(channels, backend, sampling, self.normalises)
        with seeded(rng) if self.findings.is_random else nullcontext():
            scores = self.victim.logits(channels, normalise=self.normalises)
        return as_logits(scores) if self.findings.are_probabilities else scores


def as_logits(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=1e-38).log()


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """For the user's code, which draws from PyTorch's own generator."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield
