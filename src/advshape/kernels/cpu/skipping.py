"""Layers for CPUs without bfloat16: products that skip zero inputs, of which a ReLU leaves about half.

Weights are read in blocks of 64 inputs, which stay in the first-level cache while a batch of rows passes.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import types
from numba.extending import overload
from torch import Tensor

from advshape.compiled import INTERNAL, helper, inlined
from advshape.kernels.cpu.fixed_point import (
    FULL_SCALE,
    doubled,
    fixed_fma,
    high_halves,
    load_bits,
    low_halves,
    packed_block,
)
from advshape.kernels.cpu.lanes import fma, load, lowest_bit, maximum, nonzero_bits, splat, store, total, where_greater
from advshape.kernels.cpu.matrices import BLOCK, Matrix, on_stack
from advshape.kernels.cpu.vector_ir import HAS_FIXED_POINT, WIDTH

ROWS = 32
_FIXED_LINES = BLOCK + 2


def as_panels(weight: Tensor, half: bool) -> Matrix:
    """An [outputs, inputs] weight as blocks, each with a line of 64 outputs for each of 64 inputs."""
    weight = F.pad(weight.detach(), (0, -weight.shape[1] % BLOCK, 0, -len(weight) % BLOCK))
    blocks = weight.view(len(weight) // BLOCK, BLOCK, weight.shape[1] // BLOCK, BLOCK).permute(2, 0, 3, 1).contiguous()
    if half and not weight.numel():
        return torch.empty(0, BLOCK // 2, dtype=torch.int32).numpy()
    return (packed_block(blocks) if half and HAS_FIXED_POINT else blocks).flatten(0, 2).numpy()


@inlined
def _nonzero(rows: Matrix, row: int, start: int) -> np.uint64:
    bits = np.uint64(0)
    for offset in range(0, BLOCK, WIDTH):
        bits |= nonzero_bits(load(rows, row, start + offset)) << np.uint64(offset)
    return bits


def _float_block(
    rows: Matrix, count: int, start: int, panels: Matrix, sums: Matrix, step: int, floor: float, out: Matrix
) -> None:
    nonzero, least, outputs = on_stack(np.uint64, 1, ROWS)[0], splat(floor), sums.shape[1]
    for row in range(count):
        nonzero[row] = _nonzero(rows, row, start)
    for column in range(0, outputs, BLOCK):
        block = panels[start // BLOCK * outputs + column :]
        for row in range(count):
            a, b = load(sums, step * row, column), load(sums, step * row, column + 16)
            c, d = load(sums, step * row, column + 32), load(sums, step * row, column + 48)
            bits, values = nonzero[row], rows[row, start:]
            while bits:
                line = lowest_bit(bits)
                value, at = splat(values[line]), line * BLOCK
                a, b = fma(value, load(block, 0, at), a), fma(value, load(block, 0, at + 16), b)
                c, d = fma(value, load(block, 0, at + 32), c), fma(value, load(block, 0, at + 48), d)
                bits &= bits - np.uint64(1)
            store(out, row, column, maximum(a, least))
            store(out, row, column + 16, maximum(b, least))
            store(out, row, column + 32, maximum(c, least))
            store(out, row, column + 48, maximum(d, least))


@inlined
def _widen(
    pairs: Any,
    block: Matrix,
    at: int,
    scale: Any,
    sums: Matrix,
    source: int,
    least: Any,
    out: Matrix,
    row: int,
    column: int,
) -> None:
    low = fma(low_halves(pairs) * scale, load_bits(block, 0, at), load(sums, source, column))
    high = fma(high_halves(pairs) * scale, load_bits(block, 0, at + 16), load(sums, source, column + 16))
    store(out, row, column, maximum(low, least))
    store(out, row, column + 16, maximum(high, least))


def _fixed_block(
    rows: Matrix, count: int, start: int, panels: Matrix, sums: Matrix, step: int, floor: float, out: Matrix
) -> None:
    nonzero, scales = on_stack(np.uint64, 1, ROWS)[0], on_stack(np.float32, 1, ROWS)[0]
    rounded, least, outputs = on_stack(np.float32, ROWS, BLOCK), splat(floor), sums.shape[1]
    for row in range(count):
        squares = splat(0)
        for offset in range(0, BLOCK, WIDTH):
            squares = fma(load(rows, row, start + offset), load(rows, row, start + offset), squares)
        scales[row] = np.sqrt(total(squares) + np.float32(1e-36)) * np.float32(1 / FULL_SCALE)
        nonzero[row] = _nonzero(rows, row, start)
    for row in range(count):
        inverse = splat(np.float32(1) / scales[row])
        for offset in range(0, BLOCK, WIDTH):
            store(rounded, row, offset, doubled(load(rows, row, start + offset) * inverse))
    size, tail = _FIXED_LINES * BLOCK // 2, BLOCK * BLOCK // 2
    for column in range(0, outputs, 2 * BLOCK):
        block, both = panels[(start // BLOCK * outputs + column) // BLOCK * _FIXED_LINES :], column + BLOCK < outputs
        for row in range(count):
            a = b = c = d = splat(0)
            bits, values = nonzero[row], rounded[row]
            while bits:
                line = lowest_bit(bits)
                value, at = splat(values[line]), line * (BLOCK // 2)
                a, b = fixed_fma(value, load_bits(block, 0, at), a), fixed_fma(value, load_bits(block, 0, at + 16), b)
                if both:
                    c = fixed_fma(value, load_bits(block, 0, size + at), c)
                    d = fixed_fma(value, load_bits(block, 0, size + at + 16), d)
                bits &= bits - np.uint64(1)
            scale = splat(scales[row])
            _widen(a, block, tail, scale, sums, step * row, least, out, row, column)
            _widen(b, block, tail + 32, scale, sums, step * row, least, out, row, column + 32)
            if both:
                _widen(c, block, size + tail, scale, sums, step * row, least, out, row, column + 64)
                _widen(d, block, size + tail + 32, scale, sums, step * row, least, out, row, column + 96)


def _add_block(
    rows: Matrix, count: int, start: int, panels: Matrix, sums: Matrix, step: int, floor: float, out: Matrix
) -> None:
    """out[row] = max(sums[step * row] + rows[row, start : start + 64] @ weight.T[start : start + 64], floor)"""


@overload(_add_block, jit_options=INTERNAL, strict=False)
def _by_number_format(*kinds: Any) -> Any:
    return _float_block if kinds[3].dtype == types.float32 else _fixed_block


@helper
def dense_layer(rows: Matrix, count: int, panels: Matrix, bias: Matrix, floor: float, out: Matrix) -> None:
    """out[:count] = max(rows @ weight.T + bias, floor); bias is [1, outputs]."""
    inputs = rows.shape[1]
    for row in range(0 if inputs else count):
        for column in range(0, bias.shape[1], WIDTH):
            store(out, row, column, maximum(load(bias, 0, column), splat(floor)))
    for first in range(0, count, ROWS):
        for start in range(0, inputs, BLOCK):
            sums, least = out[first:] if start else bias, floor if start + BLOCK == inputs else -np.inf
            _add_block(rows[first:], min(count - first, ROWS), start, panels, sums, min(start, 1), least, out[first:])


@helper
def pooled_layer(
    rows: Matrix, count: int, panels: Matrix, spare: Matrix, group: int, pooled: Matrix, winners: Matrix
) -> None:
    """Row `group` of `pooled` gets the maxima of rows[:count] @ weight.T, and that of `winners` their rows.

    `spare` is [more than ROWS, outputs], and ends with zeros.
    """
    for first in range(0, count, ROWS):
        dense_layer(rows[first:], min(count - first, ROWS), panels, spare[ROWS:], -np.inf, spare)
        for column in range(0, pooled.shape[1], WIDTH):
            best, winner = (
                load(pooled, group, column) if first else splat(-np.inf),
                load(winners, group, column) if first else splat(0),
            )
            place = splat(first)
            for row in range(min(count - first, ROWS)):
                value = load(spare, row, column)
                winner, best = where_greater(value, best, place, winner), maximum(value, best)
                place = place + splat(1)
            store(pooled, group, column, best)
            store(winners, group, column, winner)
