"""Putting clouds in the unit sphere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import scaling as cpu


def in_unit_sphere(clouds: Tensor, turn: Tensor, backend: Backend) -> Tensor:
    """Centre each of [batch, points, 3] on its mean, scale its furthest point to 1, and multiply it by `turn`."""
    if backend.is_compiled_for(clouds):
        return _Compiled.apply(clouds, turn.numpy())
    clouds = clouds - clouds.mean(1, keepdim=True)
    return clouds / clouds.norm(dim=-1, keepdim=True).max(1, keepdim=True).values.clamp(min=1e-12) @ turn


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, clouds: Tensor, turn: np.ndarray) -> Tensor:
        given, ctx.turn = np.ascontiguousarray(clouds.detach().numpy()), np.ascontiguousarray(turn)
        scaled = np.empty_like(given)
        ctx.found = [(cloud, *cpu.forward(cloud, ctx.turn, out)) for cloud, out in zip(given, scaled, strict=True)]
        return torch.from_numpy(scaled)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        gradients = upstream.numpy().copy()
        for (cloud, centre, furthest, radius), gradient in zip(ctx.found, gradients, strict=True):
            cpu.backward(cloud, centre, furthest, radius, ctx.turn, gradient)
        return torch.from_numpy(gradients), None
