"""Layers for CPUs with bfloat16: products on tiles of four rows that stay in registers."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from torch import Tensor

from advshape.compiled import helper, inlined
from advshape.kernels.cpu.lanes import load, maximum, splat, store, where_greater
from advshape.kernels.cpu.matrices import BLOCK, TILE, Matrix, as_matrix
from advshape.kernels.cpu.vector_ir import (
    F32,
    FLOATS,
    LANES,
    PAIRS,
    WIDTH,
    BFloat,
    address_of,
    by_register,
    emit_fma,
    read,
    repeat,
)


def as_panels(weight: Tensor, half: bool) -> Matrix:
    """An [outputs, inputs] weight in the order that `_tile` reads it: WIDTH outputs at a time, input by input."""
    rows = torch.from_numpy(as_matrix(F.pad(weight.detach(), (0, 0, 0, -len(weight) % BLOCK)), half))
    return rows.view(len(rows) // WIDTH, WIDTH, rows.shape[1]).mT.contiguous().view(-1, WIDTH).numpy()


def _dot_pairs(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """sums + left · right for each pair of bfloat16 values, in four 512-bit instructions."""
    floats, halves = ir.VectorType(F32, 16), ir.VectorType(BFloat(), 32)
    name = "llvm.x86.avx512bf16.dpbf16ps.512"
    return by_register(builder, name, floats, [floats, halves, halves], sums, left, right)


@intrinsic
def _multiply_add(typing: Any, sums: Any, left: Any, row: Any, step: Any, right: Any, line: Any) -> Any:
    """sums + left[row, step] * right[line, :], where an int32 entry stands for two terms of the sum."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, combine = (FLOATS, None) if left.dtype == types.float32 else (PAIRS, _dot_pairs)
        scalar = builder.load(address_of(context, builder, left, values[1:4], vector.element))
        start = context.get_constant(types.intp, 0)
        weights = read(builder, address_of(context, builder, right, (*values[4:], start), vector.element), vector)
        if combine is None:
            return emit_fma(builder, repeat(builder, scalar), weights, values[0])
        return combine(builder, values[0], repeat(builder, scalar), weights)

    return LANES(LANES, left, types.intp, types.intp, right, types.intp), emit


@inlined
def _tile(rows: Matrix, first: int, panels: Matrix, column: int, start: Any) -> tuple[Any, Any, Any, Any]:
    """start + (rows @ weight.T)[first : first + 4, column : column + WIDTH]"""
    a = b = c = d = start
    steps = rows.shape[1]
    line = column // WIDTH * steps
    for step in range(steps):
        a = _multiply_add(a, rows, first, step, panels, line + step)
        b = _multiply_add(b, rows, first + 1, step, panels, line + step)
        c = _multiply_add(c, rows, first + 2, step, panels, line + step)
        d = _multiply_add(d, rows, first + 3, step, panels, line + step)
    return a, b, c, d


@helper
def dense_layer(rows: Matrix, count: int, panels: Matrix, bias: Matrix, floor: float, out: Matrix) -> None:
    """out[:count] = max(rows @ weight.T + bias, floor). Both have room for whole tiles; bias is [1, outputs]."""
    least = splat(floor)
    for column in range(0, bias.shape[1], WIDTH):
        for first in range(0, count, TILE):
            a, b, c, d = _tile(rows, first, panels, column, load(bias, 0, column))
            store(out, first, column, maximum(a, least))
            store(out, first + 1, column, maximum(b, least))
            store(out, first + 2, column, maximum(c, least))
            store(out, first + 3, column, maximum(d, least))


@helper
def pooled_layer(
    rows: Matrix, count: int, panels: Matrix, spare: Matrix, group: int, pooled: Matrix, winners: Matrix
) -> None:
    """Row `group` of `pooled` gets the maxima of rows[:count] @ weight.T, and that of `winners` their rows."""
    for column in range(0, pooled.shape[1], WIDTH):
        best, winner = splat(-np.inf), splat(0)
        for first in range(0, count, TILE):
            a, b, c, d = _tile(rows, first, panels, column, splat(0))
            winner, best = where_greater(a, best, splat(first), winner), maximum(a, best)
            winner, best = where_greater(b, best, splat(first + 1), winner), maximum(b, best)
            winner, best = where_greater(c, best, splat(first + 2), winner), maximum(c, best)
            winner, best = where_greater(d, best, splat(first + 3), winner), maximum(d, best)
        store(pooled, group, column, best)
        store(winners, group, column, winner)
