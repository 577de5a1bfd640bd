"""The kernels' searches, for input that nobody has checked: compiled code would read past a wrong shape."""

import torch
from torch import Tensor

from advshape.kernels import grouping, neighbours
from advshape.kernels.backend import Backend

_JUST_INSIDE = 1 - 1e-6
"""The originals leave out a point on the ball's edge, and our kernel takes it."""


def farthest(xyz: Tensor, count: int, starts: Tensor | None = None) -> Tensor:
    return grouping.farthest_points(_positions(xyz), count, Backend.EXACT, starts)


def in_ball(xyz: Tensor, centres: Tensor, radius: float, size: int) -> Tensor:
    """[batch, centres, size]: the first points inside, filled up with the first of them, or with 0."""
    found = grouping.ball_query(_positions(xyz), _positions(centres), radius * _JUST_INSIDE, size, Backend.EXACT)
    members = found.members
    return torch.cat([members, members[..., :1].expand(-1, -1, size - members.shape[2])], 2)


def nearest(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Differentiable squared distances, and indices, the nearest first, in any number of dimensions."""
    if count > points.shape[1] or queries.shape[::2] != points.shape[::2]:
        raise ValueError(f"can't find {count} neighbours of {list(queries.shape)} among {list(points.shape)}")
    is_spatial = points.shape[2] == 3 and bool(points.isfinite().all() and queries.isfinite().all())
    index = neighbours.nearest(queries.float(), points.float(), count, Backend.EXACT if is_spatial else Backend.PLAIN)
    return (grouping.take(points, index) - queries[:, :, None]).square().sum(-1), index


def _positions(xyz: Tensor) -> Tensor:
    if xyz.ndim != 3 or xyz.shape[2] != 3 or not xyz.shape[1]:
        raise ValueError(f"expected points as [batch, points, 3], not {list(xyz.shape)}")
    return xyz.detach().float().nan_to_num()
