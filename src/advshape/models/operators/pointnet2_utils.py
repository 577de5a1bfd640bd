"""`pointnet2_ops.pointnet2_utils`. Features are [batch, channels, points], and indices are int32."""

import torch
from torch import Tensor, nn

from advshape.models.operators import searches

_PADDING = 1e-3
"""The original never samples a point whose squared length is no more than this."""


def furthest_point_sample(xyz: Tensor, npoint: int) -> Tensor:
    is_padding = xyz.detach().square().sum(-1, keepdim=True) <= _PADDING
    # A copy of the starting point is never the furthest.
    return searches.farthest(torch.where(is_padding, xyz[:, :1], xyz), npoint).int()


def gather_operation(features: Tensor, idx: Tensor) -> Tensor:
    batch, channels, _ = features.shape
    flat = idx.long().reshape(batch, 1, -1).expand(-1, channels, -1)
    # A copy, because callers change it in place, which autograd forbids for a view made in a Function.
    return features.gather(2, flat).view(batch, channels, *idx.shape[1:]).clone()


grouping_operation = gather_operation


def ball_query(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    return searches.in_ball(xyz, new_xyz, radius, nsample).int()


def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    squares, index = searches.nearest(unknown, known, 3)
    return squares.clamp(min=1e-30).sqrt(), index.int()


def three_interpolate(features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    return (gather_operation(features, idx) * weight[:, None]).sum(-1)


class GroupAll(nn.Module):
    def __init__(self, use_xyz: bool = True) -> None:
        super().__init__()
        self.use_xyz = use_xyz

    def forward(self, xyz: Tensor, new_xyz: Tensor | None, features: Tensor | None = None) -> Tensor:
        return _stacked(xyz.mT[:, :, None], None if features is None else features[:, :, None], self.use_xyz)


class QueryAndGroup(nn.Module):
    def __init__(self, radius: float, nsample: int, use_xyz: bool = True) -> None:
        super().__init__()
        self.radius = radius
        self.nsample = nsample
        self.use_xyz = use_xyz

    def forward(self, xyz: Tensor, new_xyz: Tensor, features: Tensor | None = None) -> Tensor:
        members = ball_query(self.radius, self.nsample, xyz, new_xyz)
        offsets = gather_operation(xyz.mT, members) - new_xyz.mT[..., None]
        return _stacked(offsets, None if features is None else gather_operation(features, members), self.use_xyz)


def _stacked(positions: Tensor, features: Tensor | None, use_xyz: bool) -> Tensor:
    if features is None:
        return positions
    return torch.cat([positions, features], 1) if use_xyz else features
