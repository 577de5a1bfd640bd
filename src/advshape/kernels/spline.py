"""A smooth field of vectors, given by control points on a grid."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu.spline import transfer


def spline_at(places: Tensor, controls: Tensor, backend: Backend) -> Tensor:
    """The cubic B-spline with [x, y, z, 3] `controls` at [points, 3] places; differentiable in the controls.

    Places are in cells, and lie more than a cell inside the grid.
    """
    if backend.is_compiled_for(places):
        return _Compiled.apply(places, controls)
    nodes = places.long()[..., None] + torch.arange(-1, 3, device=places.device)
    gap = (places[..., None] - nodes).abs()
    weights = ((2 - gap) ** 3 - 4 * (1 - gap).relu() ** 3) / 6
    nearby = controls[nodes[:, 0, :, None, None], nodes[:, 1, None, :, None], nodes[:, 2, None, None, :]]
    return torch.einsum("pa,pb,pc,pabcd->pd", *weights.unbind(1), nearby)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, places: Tensor, controls: Tensor) -> Tensor:
        ctx.places, ctx.size, values = places.contiguous().numpy(), tuple(controls.shape[:3]), torch.zeros(places.shape)
        transfer(ctx.places, ctx.size, controls.detach().numpy().ravel(), values.numpy(), False)
        return values

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor]:
        d_controls = torch.zeros(*ctx.size, 3)
        transfer(ctx.places, ctx.size, d_controls.numpy().ravel(), upstream.contiguous().numpy(), True)
        return None, d_controls
