"""Sums of squared distances to neighbours."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.cpu import neighbours
from advshape.kernels.cpu import spacing as cpu
from advshape.kernels.cpu.grouping import add_to_rows
from advshape.kernels.cpu.matrices import Matrix
from advshape.kernels.grouping import take
from advshape.kernels.threads import for_each


def spacing_sum(points: Tensor, others: Tensor, partners: Tensor, sigmas: float | None) -> Tensor:
    """[batch] sums of each point's mean squared distance to its [batch, points, count] `partners` among `others`.

    With `sigmas`, only points that are so many standard deviations above the mean count.
    """
    spacing = (take(others, partners) - points[:, :, None]).square().flatten(2).sum(2) / partners.shape[2]
    if sigmas is None:
        return spacing.sum(1)
    fixed = spacing.detach()
    return (spacing * (fixed > fixed.mean(1, keepdim=True) + sigmas * fixed.std(1, keepdim=True))).sum(1)


class Penalties(NamedTuple):
    chamfer_weight: float
    smoothing_weight: float
    neighbours: int
    sigmas: float


def subset_and_penalty(moved: Tensor, clean: Tensor, rows: Tensor, penalties: Penalties) -> tuple[Tensor, Tensor]:
    """`take(moved, rows)`, and for each cloud the weighted sum of the kNN attack's two penalties on that subset.

    For float32 on the CPU, where the twenty small operations of the plain version take a tenth of a step.
    """
    return _Compiled.apply(moved, clean, rows, penalties)


def _nearest(queries: Matrix, points: Matrix, count: int) -> Matrix:
    found = np.empty((len(queries), count), np.int64)
    neighbours.nearest(queries, points, found)
    return found


def _penalty(
    chosen: Matrix, moved: Matrix, clean: Matrix, penalties: Penalties, gradients: tuple[Matrix, Matrix]
) -> float:
    """Adds to the `gradients` of `chosen` and `moved`."""
    searches = (clean, 1), (moved, penalties.neighbours + 1)
    partners, others = for_each(lambda i: _nearest(chosen, *searches[i]), 2)
    d_chosen, d_moved = gradients
    chamfer = cpu.spacing_sum(penalties.chamfer_weight, -np.inf, chosen, clean, partners, 0, d_chosen, d_moved[:0])
    return chamfer + cpu.spacing_sum(penalties.smoothing_weight, penalties.sigmas, chosen, moved, others, 1, *gradients)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, moved: Tensor, clean: Tensor, rows: Tensor, penalties: Penalties) -> tuple[Tensor, Tensor]:
        clouds, originals, ctx.rows = (np.ascontiguousarray(part.detach().numpy()) for part in (moved, clean, rows))
        chosen, sums = np.empty((*rows.shape, 3), np.float32), np.empty(len(clouds), np.float32)
        ctx.gradients = d_chosen, d_moved = np.zeros(chosen.shape, np.float32), np.zeros(clouds.shape, np.float32)
        for i, cloud in enumerate(clouds):
            cloud.take(ctx.rows[i], 0, chosen[i])
            sums[i] = _penalty(chosen[i], cloud, originals[i], penalties, (d_chosen[i], d_moved[i]))
        return torch.from_numpy(chosen), torch.from_numpy(sums)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor, d_sums: Tensor) -> tuple[Tensor, None, None, None]:
        scale = d_sums.numpy()[:, None, None]
        d_chosen, d_moved = (gradient * scale for gradient in ctx.gradients)
        d_chosen += upstream.numpy()
        for i, rows in enumerate(ctx.rows):
            add_to_rows(d_chosen[i], rows, d_moved[i])
        return torch.from_numpy(d_moved), None, None, None
