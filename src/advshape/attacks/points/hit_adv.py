"""Smooth bumps, hidden where the surface is already intricate (Lou et al., "Hide in Thicket: Generating Imperceptible
and Rational Adversarial Perturbations on 3D Point Clouds", CVPR 2024)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.batch import Batch
from advshape.attacks.points.drop import saliency
from advshape.attacks.points.losses import curvature, squared_to_nearest
from advshape.attacks.points.penalty_search import PenaltySearch, Space
from advshape.core.constraints import COORDINATE, Constraint
from advshape.core.model import Output
from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import farthest_points, take
from advshape.kernels.neighbours import nearest

_NEIGHBOURS = 16
_SALIENCY_WEIGHT = 0.001
_REGIONS_PER_CENTRE = 4 / 3
_NARROWEST, _WIDEST = 0.1, 1.2
_WIDTH_PACE = 0.6
"""A width is so many times its parameter, and so moves at that share of the rate."""


@dataclass(frozen=True)
class HiTADV(PenaltySearch):
    """Each centre has a shift and a width. A point takes the mean of the shifts, weighted by the centres' kernels."""

    steps: int = 100
    rate: float = 0.05
    aim: float = 30.0
    """κ: the margin that the loss asks for. As published, any cloud that meets the goal counts."""
    centres: int = 192
    hide_weight: float = 1.0
    chamfer_weight: float = 0.0001

    constraint: ClassVar[Constraint] = COORDINATE._replace(default=lambda _: 0.55)
    is_untargeted: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        numbers = self.aim, self.hide_weight, self.chamfer_weight
        if self.centres < 1 or not all(0 <= number < torch.inf for number in numbers):
            raise InputError("hit-adv needs at least 1 centre, and a finite aim and weights of 0 or more.")

    def weights(self) -> tuple[float, float]:
        return 10, 80

    def failure(self, batch: Batch, output: Output) -> Tensor:
        return (batch.margin_of(output) + max(self.aim, 2 * batch.least_lead(self.confidence))).relu()

    def fresh_start(self, batch: Batch, space: Space) -> Tensor:
        low = [0, 0, 0, _NARROWEST / _WIDTH_PACE]
        high = [batch.budget] * 3 + [_WIDEST / _WIDTH_PACE]
        return batch.each(lambda task: task.rng.uniform(low, high, space.start.shape[1:]))

    def space(self, batch: Batch) -> Space:
        clean = batch.clean
        intricacy = _intricacy(batch)
        rows = _centres(batch, intricacy, self.centres)
        distances = torch.cdist(clean, take(clean, rows))
        centres_intricacy = _from_0_to_1(intricacy.gather(1, rows))

        def cloud(parameters: Tensor) -> Tensor:
            shifts, widths = _split(parameters)
            # The authors' kernel falls off with the distance, and not with its square.
            field = (distances * (-0.5 / widths.square())[:, None]).softmax(2) @ shifts
            # Unlike theirs, the cloud stays centred. Otherwise it wins by moving as a whole, and is no other shape.
            field = field - field.mean(1, keepdim=True)
            return clean + field * batch.budget / field.abs().amax((1, 2), keepdim=True).clamp(min=batch.budget)

        def distance(parameters: Tensor) -> Tensor:
            shifts, widths = _split(parameters)
            return (shifts.norm(dim=(1, 2)) + (1 - widths).norm(dim=1)) / rows.shape[1]

        def conspicuousness(parameters: Tensor, moved: Tensor) -> Tensor:
            """Narrow bumps belong where the surface is intricate, and wide ones where it is plain."""
            mismatch = F.cosine_similarity(centres_intricacy, _split(parameters)[1] - _NARROWEST)
            return self.hide_weight * mismatch + self.chamfer_weight * squared_to_nearest(moved, clean).mean(1)

        def project(parameters: Tensor) -> Tensor:
            shifts, widths = _split(parameters)
            return _joined(shifts.clamp(-batch.budget, batch.budget), widths.clamp(_NARROWEST, _WIDEST))

        start = _joined(clean.new_zeros(*rows.shape, 3), clean.new_ones(rows.shape))
        return Space(start, cloud, distance, project, conspicuousness)


def _split(parameters: Tensor) -> tuple[Tensor, Tensor]:
    return parameters[..., :3], parameters[..., 3] * _WIDTH_PACE


def _joined(shifts: Tensor, widths: Tensor) -> Tensor:
    return torch.cat([shifts, widths[..., None] / _WIDTH_PACE], 2)


def _intricacy(batch: Batch) -> Tensor:
    """[batch, points]: how much the curvature varies around each point."""
    neighbours = nearest(batch.clean, batch.clean, _NEIGHBOURS + 1, Backend.EXACT)[..., 1:]
    return take(curvature(batch.clean, batch.normals, _NEIGHBOURS)[..., None], neighbours)[..., 0].std(2)


def _centres(batch: Batch, intricacy: Tensor, count: int) -> Tensor:
    """[batch, count] rows: the best point of each of many evenly spread regions, and of those the best."""
    clean = batch.clean
    scores = _from_0_to_1(intricacy) + _SALIENCY_WEIGHT * _from_0_to_1(saliency(clean, batch.gradient(clean)[1]))
    seeds = farthest_points(clean, min(round(_REGIONS_PER_CENTRE * count), clean.shape[1]), Backend.EXACT)
    regions = nearest(take(clean, seeds), clean, _NEIGHBOURS + 1, Backend.EXACT)
    best, places = take(scores[..., None], regions)[..., 0].max(2)
    winners = regions.gather(2, places[..., None])[..., 0]
    return winners.gather(1, best.topk(min(count, best.shape[1])).indices)


def _from_0_to_1(values: Tensor) -> Tensor:
    values = values - values.amin(1, keepdim=True)
    return values / values.amax(1, keepdim=True).clamp(min=1e-30)
