"""Carrying points through a smooth velocity field."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import flow as cpu


def carry(places: Tensor, field: Tensor, steps: int, backend: Backend) -> Tensor:
    """Where [points, 3] end after `steps` Euler steps; differentiable in `field`.

    `field` is [x, y, z, 3]: the control points of a cubic B-spline. Both are in cells, and places
    must stay more than a cell inside the grid.
    """
    if backend.is_compiled_for(places):
        return _Compiled.apply(places, field / steps, steps)
    taps = torch.arange(-1, 3, device=places.device)
    for _ in range(steps):
        nodes = places.detach().long()[..., None] + taps
        gap = (places[..., None] - nodes).abs()
        weights = ((2 - gap) ** 3 - 4 * (1 - gap).relu() ** 3) / 6
        nearby = field[nodes[:, 0, :, None, None], nodes[:, 1, None, :, None], nodes[:, 2, None, None, :]]
        places = places + torch.einsum("pa,pb,pc,pabcd->pd", *weights.unbind(1), nearby) / steps
    return places


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, places: Tensor, field: Tensor, steps: int) -> Tensor:
        path = np.empty((steps + 1, *places.shape), np.float32)
        path[0] = places.numpy()
        ctx.arguments = field.detach().numpy().ravel(), tuple(field.shape[:3]), path
        cpu.advance(*ctx.arguments)
        return torch.from_numpy(path[-1])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor, None]:
        field, shape, path = ctx.arguments
        d_field = np.zeros_like(field)
        cpu.pull_back(field, shape, path, upstream.contiguous().numpy(), d_field)
        return None, torch.from_numpy(d_field).view(*shape, 3), None
