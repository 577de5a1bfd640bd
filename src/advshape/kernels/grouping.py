"""Choosing centres and the points around them, as PointNet++ does."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import grouping as cpu
from advshape.kernels.threads import for_each


class Groups(NamedTuple):
    members: Tensor
    """[batch, groups, size] point indices. A short group repeats its first."""
    counts: Tensor
    """[batch, groups] members before the repeats."""
    radius: float = 0.0
    """Of the balls; 0 if the groups are not balls."""


def take(rows: Tensor, index: Tensor) -> Tensor:
    """rows[b, index[b, ...]] for [batch, points, channels] rows."""
    flat = index.reshape(len(rows), -1, 1).expand(-1, -1, rows.shape[-1])
    taken = _RepeatableGather.apply(rows, flat) if rows.is_cuda and rows.requires_grad else rows.gather(1, flat)
    return taken.view(*index.shape, rows.shape[-1])


class _RepeatableGather(torch.autograd.Function):
    """A GPU adds up a row's gradients in any order. Summed in double precision, they round to the same float."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor) -> Tensor:
        ctx.shape, ctx.index = rows.shape, index
        return rows.gather(1, index)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        sums = upstream.new_zeros(ctx.shape, dtype=torch.float64)
        return sums.scatter_add_(1, ctx.index, upstream.double()).to(upstream.dtype), None


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """[batch, m, 3] and [batch, n, 3] to [batch, m, n]."""
    return torch.baddbmm(a.square().sum(-1)[..., None] + b.square().sum(-1)[:, None], a, b.mT, alpha=-2)


def farthest_points(xyz: Tensor, count: int, backend: Backend, starts: Tensor | None = None) -> Tensor:
    """[batch, count] indices into [batch, points, 3]. `starts` from 0 to 1 choose the first; by default it is 0."""
    xyz = xyz.detach()
    chosen = torch.zeros(len(xyz), count, dtype=torch.long, device=xyz.device)
    if starts is not None:
        chosen[:, 0] = (starts * xyz.shape[1]).long()
    if backend.is_compiled_for(xyz):
        clouds, out = xyz.contiguous().numpy(), chosen.numpy()
        for_each(lambda i: cpu.farthest_points(clouds[i], out[i]), len(xyz))
        return chosen
    if backend.uses_triton_for(xyz):
        from advshape.kernels.cuda import searches

        searches.farthest_points(xyz, chosen)
        return chosen
    rows, nearest = xyz.mT.contiguous(), torch.full_like(xyz[..., 0], torch.inf)
    for slot in range(1, count):
        latest = rows.gather(2, chosen[:, None, slot - 1 : slot].expand(-1, 3, -1))
        nearest = nearest.minimum((rows - latest).square().sum(1))
        chosen[:, slot] = nearest.argmax(1)
    return chosen


def ball_query(xyz: Tensor, centres: Tensor, radius: float, size: int, backend: Backend) -> Groups:
    """The first `size` points, by index, within `radius` of each centre."""
    xyz, centres, points = xyz.detach(), centres.detach(), xyz.shape[1]
    size = min(size, points)
    if backend.is_compiled_for(xyz):
        found = [torch.empty(*centres.shape[:2], *tail, dtype=torch.long) for tail in ([size], [])]
        clouds, middles, members, counts = (part.contiguous().numpy() for part in (xyz, centres, *found))
        for_each(lambda i: cpu.ball_query(clouds[i], middles[i], radius, members[i], counts[i]), len(xyz))
        return Groups(found[0], found[1], radius)
    if backend.uses_triton_for(xyz):
        from advshape.kernels.cuda import searches

        return Groups(*searches.ball_query(xyz, centres, radius, size), radius)
    inside = squared_distances(centres, xyz) <= radius**2
    first = torch.where(inside, torch.arange(points, device=xyz.device), points).topk(size, largest=False).values
    filled = first < points
    return Groups(torch.where(filled, first, first[..., :1] % points), filled.sum(-1).clamp(min=1), radius)


def whole_cloud(xyz: Tensor) -> tuple[Tensor, Groups]:
    """One centre, at the origin, and its group, which holds every point."""
    batch, points, _ = xyz.shape
    members = torch.arange(points, device=xyz.device).expand(batch, 1, points)
    return xyz.new_zeros(batch, 1, 3), Groups(members, torch.full((batch, 1), points, device=xyz.device))
