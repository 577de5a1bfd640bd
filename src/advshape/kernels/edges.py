"""Neighbours in feature space, and maxima over them."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import edges as cpu
from advshape.kernels.cpu.matrices import TILE, as_matrix, padded
from advshape.kernels.cpu.products import as_panels, product
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest
from advshape.kernels.threads import for_each


def feature_neighbours(features: Tensor, count: int, backend: Backend) -> Tensor:
    """[batch, points, count] indices of each point's nearest in [batch, points, channels], itself included."""
    batch, points, channels = features.shape
    if not backend.is_compiled_for(features) or channels == 3:
        return nearest(features, features, count, backend)
    features, found = features.detach(), torch.empty(batch, points, count, dtype=torch.long)

    def search(i: int) -> None:
        # The nearest b to a has the highest a·b - |b|²/2.
        bias = F.pad(features[i].square().sum(1)[None] / -2, (0, padded(points) - points), value=-torch.inf)
        rows = as_matrix(F.pad(features[i], (0, 0, 0, -points % TILE)))
        scores = torch.empty(len(rows), padded(points)).numpy()
        product(rows, as_panels(features[i], half=False), bias.numpy(), scores)
        cpu.highest_in_rows(scores, found[i].numpy())

    for_each(search, batch)
    return found


def max_over_neighbours(values: Tensor, neighbours: Tensor, backend: Backend) -> Tensor:
    """[batch, groups, channels] maxima of [batch, points, channels] over [batch, groups, count] indices."""
    if not backend.is_compiled_for(values):
        return take(values, neighbours).max(2).values
    return _Compiled.apply(values, neighbours)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, neighbours: Tensor) -> Tensor:
        rows, graph = as_matrix(values), neighbours.contiguous().numpy()
        pooled, ctx.winners = (torch.empty(*graph.shape[:2], rows.shape[-1]).numpy() for _ in range(2))
        ctx.shape = values.shape
        for_each(lambda i: cpu.max_over_neighbours(rows[i], graph[i], pooled[i], ctx.winners[i]), len(rows))
        return torch.from_numpy(pooled[..., : values.shape[-1]])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        rows, d_values = upstream.contiguous().numpy(), torch.zeros(ctx.shape)
        for_each(lambda i: cpu.add_to_winners(rows[i], ctx.winners[i], d_values.numpy()[i]), len(rows))
        return d_values, None
