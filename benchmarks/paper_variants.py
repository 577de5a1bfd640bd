"""The paper's attack with one thing changed at a time, for `paper_gaps.py`."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F

from advshape.attacks.points.knn import KNN, MovedPoints
from advshape.core.clouds import Clouds
from advshape.core.model import Wrapper
from advshape.kernels.shifts import dots, within_budget


@dataclass(frozen=True)
class ReleasedCode(KNN):
    """Where the paper's released code differs from its text. Each difference can be switched off."""

    chamfer_weight: float = 3.0
    smoothing_weight: float = 5.0
    outlier_sigmas: float = 1.05
    squared_radius: bool = True
    """While attacking, it divides a cloud by the square of its radius."""
    loose_projection: bool = True
    """Every tenth step, it multiplies an inward shift by a unit tangent, element by element."""

    def problem(self, batch):
        if self.squared_radius:
            batch.model = OverSquaredRadius(replace(batch.model, normalises=False))
        return (LooselyProjected if self.loose_projection else MovedPoints)(self, batch)


class LooselyProjected(MovedPoints):
    steps = 0

    def projected(self):
        self.steps += 1
        if self.steps % 10:
            return self.parameters
        shifts, normals = self.parameters, self.batch.normals
        outward = dots(shifts, normals)
        tangents = F.normalize(shifts - outward * normals, dim=-1)
        return within_budget(torch.where(outward >= 0, shifts, shifts * tangents), self.batch.budget)


class OverSquaredRadius(Wrapper):
    def __call__(self, clouds, rng, backend):
        centred = clouds.points - clouds.points.mean(1, keepdim=True)
        return self.inner(Clouds(centred / dots(centred, centred).amax(1, keepdim=True)), rng, backend)


VARIANTS = {
    "ours": KNN(),
    "released": ReleasedCode(),
    "released-projection": ReleasedCode(squared_radius=False),
    "released-radius": ReleasedCode(loose_projection=False),
    "subset": KNN(neighbours_among="subset"),
    "confident": KNN(confidence=30),
    "longer": KNN(steps=5000),
}
