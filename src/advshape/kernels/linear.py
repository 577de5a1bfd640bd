"""One layer applied to every point."""

from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu.matrices import TILE, Matrix, as_matrix, padded
from advshape.kernels.cpu.products import as_panels, product
from advshape.kernels.packing import PackCache
from advshape.kernels.threads import for_each


class _Packed:
    def __init__(self, weight: Tensor, half: bool) -> None:
        self.weight, self.half, self.forward = weight, half, as_panels(weight, half)

    @cached_property
    def backward(self) -> Matrix:
        return as_panels(self.weight.T, self.half)


class PointwiseProduct:
    def __init__(self) -> None:
        self._cache: PackCache[_Packed] = PackCache()

    def __call__(self, rows: Tensor, weight: Tensor, backend: Backend) -> Tensor:
        """[batch, points, inputs] @ weight.T"""
        # Three coordinates are too few to be worth it, and too coarse in 16 bits.
        if not backend.is_compiled_for(rows) or rows.shape[-1] < 16:
            return F.linear(rows, weight)
        return _Compiled.apply(rows, weight, self._cache.get([weight], backend, lambda half: _Packed(weight, half)))


def _multiply(rows: Tensor, panels: Matrix, outputs: int, half: bool) -> Tensor:
    batch, points, _ = rows.shape
    whole_tiles = as_matrix(F.pad(rows, (0, 0, 0, -points % TILE)) if points % TILE else rows, half)
    out, no_bias = torch.empty(batch, padded(points, TILE), padded(outputs)), torch.zeros(1, padded(outputs)).numpy()
    for_each(lambda i: product(whole_tiles[i], panels, no_bias, out.numpy()[i]), batch)
    return out[:, :points, :outputs]


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, packed: _Packed) -> Tensor:
        ctx.packed = packed
        ctx.save_for_backward(rows)
        return _multiply(rows, packed.forward, len(weight), packed.half)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (rows,), packed = ctx.saved_tensors, ctx.packed
        d_weight = upstream.flatten(0, 1).T @ rows.flatten(0, 1) if ctx.needs_input_grad[1] else None
        return _multiply(upstream, packed.backward, rows.shape[-1], packed.half), d_weight, None
