"""Stand-ins for a victim that gives no gradient, or that must not be asked."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.base import Task
from advshape.core.clouds import Clouds
from advshape.core.goal import Goal
from advshape.core.model import Description, Inputs, Model, Output
from advshape.formats.items import plain_name
from advshape.geometry.axes import turns
from advshape.kernels.backend import Backend
from advshape.models.classifier import Classifier
from advshape.models.loading import load_victim
from advshape.models.probes import probe

BUNDLED = "ssg-1024", "ssg-1024-hardened", "pointnet", "pointnet-hardened", "dgcnn"
"""What transfers best is a variety of architectures."""
AWAY = Goal(0)
"""The goal to pursue on `Surrogates`."""
_STRETCH = 0.1
_CONSENSUS_MEMORY = 0.95


@cache
def bundled_models(device: torch.device) -> list[Classifier]:
    return [probe(load_victim(name, device=str(device))) for name in BUNDLED]


class Surrogates(Model):
    """Shows each cloud to one member in turn, turned and stretched at random, since what survives that transfers.

    Its two logits are the member's margin and zero. Half of the margin is toward the classes that the members agree on.
    For an object of a class that they lack, it is instead the likeness of their scores to those of the clean object.
    """

    def __init__(self, members: Sequence[Model], task: Task, is_varied: bool = True) -> None:
        self._members = members
        self._is_varied = is_varied
        self._calls = 0
        inputs = Inputs(
            max(member.about.inputs.points for member in members),
            any(member.about.inputs.normals for member in members),
        )
        self.about = Description(("not yet", "fooled"), inputs, "gradient", is_varied, task.model.about.device)
        own = {plain_name(name): index for index, name in enumerate(members[0].about.classes)}
        self._places = [own.get(plain_name(name)) for name in task.model.about.classes]
        self._label = self._places[task.goal.label]
        with torch.no_grad():
            clean = Clouds.from_channels(torch.from_numpy(task.cloud.channels).float()[None]).subsets(
                inputs.points, task.rng
            )
            self._clean = [self._scores(member, clean, task.rng, Backend.FAST) for member in members]
        self._consensus = torch.cat(self._clean).mean(0)
        self._follows_consensus = True
        self.aim_at([task.goal.target] if task.goal.target is not None else range(len(self._places)))

    def aim_at(self, classes: Sequence[int]) -> None:
        """Only these of the victim's classes count as rivals, as far as the members have them."""
        places = (self._places[index] for index in classes)
        self._rivals = [place for place in places if place is not None and place != self._label]

    def follow(self, victims_logits: Tensor) -> None:
        """Let the victim's own [classes] scores say which rivals are the likeliest."""
        self._follows_consensus = False
        scaled = victims_logits / (victims_logits.std() + 1e-30) * self._clean[0].std()
        for place, score in zip(self._places, scaled.tolist(), strict=True):
            if place is not None:
                self._consensus[place] = score

    def likeliest(self) -> list[int]:
        """The victim's classes among the rivals, as the members or the victim have lately ranked them."""
        scores = self._consensus
        return [self._places.index(place) for place in sorted(self._rivals, key=lambda place: -scores[place])]

    def __len__(self) -> int:
        return len(self._members)

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        margins = []
        for row in range(len(clouds)):
            number = self._calls % len(self._members)
            self._calls += 1
            cloud = _varied(clouds[row : row + 1], rng) if self._is_varied else clouds[row : row + 1]
            margins.append(self._margin(self._scores(self._members[number], cloud, rng, backend)[0], number))
        return Output(F.pad(torch.stack(margins)[:, None], (0, 1)))

    def _scores(self, member: Model, cloud: Clouds, rng: np.random.Generator, backend: Backend) -> Tensor:
        if cloud.size >= 2 * member.about.inputs.points:
            cloud = cloud.subsets(member.about.inputs.points, rng)
        logits = member(cloud, rng, backend).logits.to(self.about.device)
        return logits - logits.mean(1, keepdim=True)

    def _margin(self, scores: Tensor, member: int) -> Tensor:
        if self._label is None or not self._rivals:
            clean = self._clean[member][0]
            return scores @ clean / clean.norm()
        if self._follows_consensus:
            self._consensus = self._consensus.lerp(scores.detach(), 1 - _CONSENSUS_MEMORY)
        rivals = scores[self._rivals]
        agreed = rivals @ self._consensus[self._rivals].softmax(0)
        return scores[self._label] - (rivals.logsumexp(0) + agreed) / 2


def _varied(cloud: Clouds, rng: np.random.Generator) -> Clouds:
    turn = torch.from_numpy(turns(rng.uniform(0, 2 * np.pi))).to(cloud.points)
    stretch = torch.from_numpy(np.exp(rng.uniform(-_STRETCH, _STRETCH, 3))).to(cloud.points)
    normals = None if cloud.normals is None else F.normalize(cloud.normals @ turn / stretch, dim=2)
    return Clouds(cloud.points @ turn * stretch, normals)
