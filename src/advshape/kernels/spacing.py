"""Sums of squared distances to neighbours."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import spacing as cpu
from advshape.kernels.grouping import take


def spacing_sum(points: Tensor, others: Tensor, partners: Tensor, sigmas: float | None, backend: Backend) -> Tensor:
    """[batch] sums of each point's mean squared distance to its [batch, points, count] `partners` among `others`.

    With `sigmas`, only points that are so many standard deviations above the mean count.
    """
    if backend.is_compiled_for(points):
        return _Compiled.apply(points, others, partners, -np.inf if sigmas is None else sigmas)
    spacing = (take(others, partners) - points[:, :, None]).square().flatten(2).sum(2) / partners.shape[2]
    if sigmas is None:
        return spacing.sum(1)
    fixed = spacing.detach()
    return (spacing * (fixed > fixed.mean(1, keepdim=True) + sigmas * fixed.std(1, keepdim=True))).sum(1)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, points: Tensor, others: Tensor, partners: Tensor, sigmas: float) -> Tensor:
        arrays = [np.ascontiguousarray(part.detach().numpy()) for part in (points, others, partners)]
        ctx.gradients = [np.zeros_like(part) for part in arrays[:2]]
        sums = [cpu.spacing_sum(sigmas, *cloud) for cloud in zip(*arrays, *ctx.gradients, strict=True)]
        return torch.from_numpy(np.array(sums, np.float32))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        scale, needed = upstream.numpy()[:, None, None], ctx.needs_input_grad
        return *(torch.from_numpy(ctx.gradients[i] * scale) if needed[i] else None for i in (0, 1)), None, None
