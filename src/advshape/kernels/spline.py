"""A smooth field of vectors, given by control points on a grid."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import spline as cpu
from advshape.kernels.cuda.support import runs_triton


def spline_at(places: Tensor, controls: Tensor, backend: Backend) -> Tensor:
    """The cubic B-spline with [x, y, z, 3] `controls` at [points, 3] places; differentiable in the controls.

    Places are in cells, and lie more than a cell inside the grid.
    """
    if backend.is_compiled_for(places) or (backend.uses_cuda_for(places) and runs_triton(places.device)):
        return _Compiled.apply(places, controls)
    nodes = places.long()[..., None] + torch.arange(-1, 3, device=places.device)
    gap = (places[..., None] - nodes).abs()
    weights = ((2 - gap) ** 3 - 4 * (1 - gap).relu() ** 3) / 6
    nearby = controls[nodes[:, 0, :, None, None], nodes[:, 1, None, :, None], nodes[:, 2, None, None, :]]
    return torch.einsum("pa,pb,pc,pabcd->pd", *weights.unbind(1), nearby)


def splines_at(places: Tensor, controls: Tensor, backend: Backend) -> Tensor:
    """A field for each of [batch, points, 3] places. They are stacked along x, so that one call serves them all."""
    if len(places) > 1:
        places = places.clone()
        places[..., 0] += controls.shape[1] * torch.arange(len(places), device=places.device)[:, None]
    return spline_at(places.flatten(0, 1), controls.flatten(0, 1), backend).view_as(places)


def _transfer(places: Tensor, controls: Tensor, values: Tensor, backward: bool) -> None:
    if places.is_cpu:
        x, y, z, _ = controls.shape
        cpu.transfer(places.numpy(), (x, y, z), controls.numpy().ravel(), values.numpy(), backward)
    else:
        from advshape.kernels.cuda import spline as cuda

        cuda.transfer(places, controls, values, backward)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, places: Tensor, controls: Tensor) -> Tensor:
        ctx.places = places.contiguous()
        ctx.shape = controls.shape
        values = places.new_zeros(places.shape)
        _transfer(ctx.places, controls.detach().contiguous(), values, False)
        return values

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor]:
        d_controls = upstream.new_zeros(ctx.shape)
        _transfer(ctx.places, d_controls, upstream.contiguous(), True)
        return None, d_controls
