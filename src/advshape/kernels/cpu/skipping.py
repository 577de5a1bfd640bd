"""Layers for CPUs without bfloat16: products that skip zero inputs, of which a ReLU leaves about half.

Weights are read in blocks of 64 inputs, which stay in the first-level cache while a batch of ROWS rows passes.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import types
from numba.extending import overload
from torch import Tensor

from advshape.compiled import INTERNAL, helper
from advshape.kernels.cpu import skipping_fixed, skipping_float
from advshape.kernels.cpu.lanes import splat, store
from advshape.kernels.cpu.matrices import BLOCK, ROWS, Matrix
from advshape.kernels.cpu.vector_ir import HAS_FIXED_POINT, WIDTH


def as_panels(weight: Tensor, half: bool) -> Matrix:
    """An [outputs, inputs] weight as blocks, each with a line of 64 outputs for each of 64 inputs."""
    weight = F.pad(weight.detach(), (0, -weight.shape[1] % BLOCK, 0, -len(weight) % BLOCK))
    blocks = weight.view(len(weight) // BLOCK, BLOCK, weight.shape[1] // BLOCK, BLOCK).permute(2, 0, 3, 1).contiguous()
    if not (half and HAS_FIXED_POINT):
        return blocks.flatten(0, 2).numpy()
    return (skipping_fixed.packed(blocks) if weight.numel() else torch.empty(0, BLOCK // 2, dtype=torch.int32)).numpy()


def _by_number_format(name: str) -> Any:
    """A Numba function that is the one of that name for floats or for fixed point, as its panels are."""

    def function(*arguments: Any) -> None: ...

    def choose(*kinds: Any) -> Any:
        return getattr(skipping_float if kinds[0].dtype == types.float32 else skipping_fixed, name)

    overload(function, jit_options=INTERNAL, strict=False)(choose)
    return function


_dense_batch, _pooled_batch = _by_number_format("dense_batch"), _by_number_format("pooled_batch")


@helper
def dense_layer(rows: Matrix, count: int, panels: Matrix, bias: Matrix, floor: float, out: Matrix) -> None:
    """out[:count] = max(rows @ weight.T + bias, floor); bias is [1, outputs]."""
    for first in range(0, count, ROWS):
        _dense_batch(panels, rows[first:], min(count - first, ROWS), bias, floor, out[first:])


@helper
def pooled_layer(
    rows: Matrix, count: int, panels: Matrix, spare: Matrix, group: int, pooled: Matrix, winners: Matrix
) -> None:
    """Row `group` of `pooled` gets the maxima of rows[:count] @ weight.T, and that of `winners` their rows.

    `spare` is [more than ROWS, outputs], and ends with zeros.
    """
    for column in range(0, pooled.shape[1], WIDTH):
        store(pooled, group, column, splat(-np.inf))
        store(winners, group, column, splat(0))
    for first in range(0, count, ROWS):
        _pooled_batch(panels, rows[first:], min(count - first, ROWS), first, spare, pooled[group:], winners[group:])
