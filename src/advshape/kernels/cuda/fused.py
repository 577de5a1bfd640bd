"""A pooled MLP with frozen weights, in one kernel each way, so that no activation goes to memory.

A program takes a tile of whole groups. Matrices are [channels, members], and every size is a power of two.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

_CHUNK = tl.constexpr(64)
"""The last layer's outputs are taken so many at a time."""
_MEMBERS_PER_WARP = 16


@triton.jit
def _rows_of(matrix: tl.tensor, first: tl.tensor, count: tl.constexpr, width: tl.constexpr) -> tl.tensor:
    return tl.load(matrix + (first + tl.arange(0, count))[:, None] * width + tl.arange(0, width)[None, :])


@triton.jit
def _times(weight: tl.tensor, columns: tl.tensor) -> tl.tensor:
    """Float32 weights keep their precision, so that tests can compare closely."""
    return tl.dot(weight, columns.to(weight.dtype), input_precision="tf32x3")


@triton.jit
def _hidden(
    inputs: tl.tuple, weights: tl.tuple, rows: tl.tensor, first_width: tl.constexpr, width: tl.constexpr
) -> tl.tuple:
    offsets, terms, members = inputs
    position, first_bias, middle, middle_bias = weights[:4]
    channels = tl.arange(0, first_width)[:, None]
    first = tl.load(first_bias + channels)
    for axis in tl.static_range(3):
        first = first + tl.load(position + 3 * channels + axis) * tl.load(offsets + 3 * rows + axis)[None, :]
    if terms is not None:
        first += tl.load(terms + tl.load(members + rows)[None, :] * first_width + channels)
    first = tl.maximum(first, 0.0)
    second = _times(_rows_of(middle, 0, width, first_width), first) + _rows_of(middle_bias, 0, width, 1)
    return first, tl.maximum(second, 0.0)


@triton.jit
def _tile(count: tl.tensor, size: tl.constexpr, tile: tl.constexpr) -> tl.tuple:
    """This program's groups and members. Those past the end repeat the last, so that they can be read."""
    start = tl.program_id(0).to(tl.int64) * tile
    groups, rows = start // size + tl.arange(0, tile // size), start + tl.arange(0, tile)
    return tl.minimum(groups, count - 1), groups < count, tl.minimum(rows, count * size - 1), rows < count * size


@triton.jit(do_not_specialize=["count"])
def _forward(
    inputs: tl.tuple,
    weights: tl.tuple,
    pooled: tl.tensor,
    winners: tl.tensor,
    count: tl.tensor,
    size: tl.constexpr,
    tile: tl.constexpr,
    first_width: tl.constexpr,
    width: tl.constexpr,
    outputs: tl.constexpr,
) -> None:
    groups, is_group, rows, _ = _tile(count, size, tile)
    second = _hidden(inputs, weights, rows, first_width, width)[1].to(weights[4].dtype.element_ty)
    for chunk in range(0, outputs, _CHUNK):
        values = _times(_rows_of(weights[4], chunk, _CHUNK, width), second).reshape(_CHUNK, tile // size, size)
        best = tl.max(values, 2)
        slots = tl.min(tl.where(values == best[:, :, None], tl.arange(0, size)[None, None, :], size - 1), 2)
        at = groups[None, :] * outputs + (chunk + tl.arange(0, _CHUNK))[:, None]
        tl.store(pooled + at, best, is_group[None, :])
        tl.store(winners + at, slots.to(tl.int8), is_group[None, :])


@triton.jit(do_not_specialize=["count"])
def _backward(
    inputs: tl.tuple,
    weights: tl.tuple,
    d_pooled: tl.tensor,
    winners: tl.tensor,
    d_offsets: tl.tensor,
    d_terms: tl.tensor,
    count: tl.tensor,
    size: tl.constexpr,
    tile: tl.constexpr,
    first_width: tl.constexpr,
    width: tl.constexpr,
    outputs: tl.constexpr,
) -> None:
    groups, _, rows, is_row = _tile(count, size, tile)
    d_second = tl.zeros((width, tile), tl.float32)
    for chunk in range(0, outputs, _CHUNK):
        at = groups[None, :] * outputs + (chunk + tl.arange(0, _CHUNK))[:, None]
        has_won = tl.load(winners + at)[:, :, None] == tl.arange(0, size)[None, None, :]
        d_values = tl.where(has_won, tl.load(d_pooled + at)[:, :, None], 0.0).reshape(_CHUNK, tile)
        d_second += _times(_rows_of(weights[4], chunk, _CHUNK, width).T, d_values)
    first, second = _hidden(inputs, weights, rows, first_width, width)
    d_first = _times(_rows_of(weights[2], 0, width, first_width).T, tl.where(second > 0, d_second, 0.0))
    d_first, channels = tl.where(first > 0, d_first, 0.0), tl.arange(0, first_width)[:, None]
    for axis in tl.static_range(3):
        tl.store(d_offsets + 3 * rows + axis, tl.sum(d_first * tl.load(weights[0] + 3 * channels + axis), 0), is_row)
    if d_terms is not None:
        to = d_terms + tl.load(inputs[2] + rows)[None, :] * first_width + channels
        tl.atomic_add(to, d_first.to(tl.float64), (d_first != 0) & is_row[None, :], sem="relaxed")


def _launch(kernel: Any, inputs: tuple[Any, ...], weights: tuple[Tensor, ...], *others: Tensor | None) -> None:
    count, size = inputs[2].shape
    widths = len(weights[0]), len(weights[2]), len(weights[4])
    tile = max(widths[:2])
    with torch.cuda.device_of(inputs[0]):
        kernel[(triton.cdiv(count * size, tile),)](
            inputs, weights, *others, count, size, tile, *widths, num_warps=tile // _MEMBERS_PER_WARP, num_stages=1
        )


class Fused(torch.autograd.Function):
    """[groups, outputs] from [groups, size, 3] offsets, and [groups, size] members that are rows of `terms`.

    `weights` are the first layer's for positions and its bias, the middle layer's and its bias, and the last layer's.
    """

    @staticmethod
    def forward(ctx: Any, offsets: Tensor, terms: Tensor | None, members: Tensor, *weights: Tensor) -> Tensor:
        pooled = offsets.new_empty(len(members), len(weights[-1]))
        winners = torch.empty_like(pooled, dtype=torch.int8)
        _launch(_forward, (offsets, terms, members), weights, pooled, winners)
        ctx.save_for_backward(offsets, terms, members, winners, *weights)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor | None, ...]:
        offsets, terms, members, winners, *weights = ctx.saved_tensors
        d_offsets = torch.empty_like(offsets)
        # In double precision for the same reason as in `take`.
        d_terms = torch.zeros_like(terms, dtype=torch.float64) if ctx.needs_input_grad[1] else None
        _launch(
            _backward, (offsets, terms, members), tuple(weights), d_pooled.contiguous(), winners, d_offsets, d_terms
        )
        return d_offsets, None if d_terms is None else d_terms.float(), None, *[None] * len(weights)
