"""A batch of rows through a layer in fixed point, skipping zero inputs.

A row is scaled to the length FULL_SCALE and each output's weights to the length 1, so no sum can overflow.
The result is more precise than with bfloat16.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from advshape.compiled import helper, inlined
from advshape.kernels.cpu.fixed_point import (
    ONE,
    doubled,
    fixed_add,
    fixed_fma,
    high_halves,
    low_halves,
    where_fixed_greater,
)
from advshape.kernels.cpu.lanes import fma, load, load_bits, lowest_bit, maximum, splat, store, total, where_greater
from advshape.kernels.cpu.matrices import BLOCK, ROWS, Matrix, nonzero_in_block, on_stack
from advshape.kernels.cpu.vector_ir import WIDTH

FULL_SCALE = 32_000.0
_LINE = BLOCK // 2
"""Lanes in a line of 64 outputs. A vector's low halves hold 16 outputs, and its high halves the next 16."""


def packed(blocks: Tensor) -> Tensor:
    """[input blocks, output blocks, 64, 64] weights as lines of pairs, followed by the outputs' scales."""
    scales = blocks.norm(dim=(0, 2), keepdim=True).clamp(min=1e-30) * (ONE / (ONE - 1))
    shorts = (blocks / scales * ONE).round().to(torch.int16).unflatten(-1, (-1, 2, WIDTH)).mT.contiguous()
    return torch.cat([part.flatten().view(torch.int32).view(-1, _LINE) for part in (shorts, scales)])


@helper
def _sums(
    panels: Matrix, rows: Matrix, count: int, outputs: int, one_scale: bool, scales: Matrix, sums: Matrix
) -> None:
    """Fills the first half of each row of `sums` with pairs, and `scales` with what a row's sums are in units of."""
    nonzero, rounded, largest = on_stack(np.uint64, 1, ROWS)[0], on_stack(np.float32, ROWS, BLOCK), np.float32(0)
    for row in range(count):
        squares = splat(0)
        for column in range(0, rows.shape[1], WIDTH):
            squares = fma(load(rows, row, column), load(rows, row, column), squares)
        scales[row] = np.sqrt(total(squares) + np.float32(1e-36)) * np.float32(1 / FULL_SCALE)
        largest = max(largest, scales[row])
    for row in range(count * one_scale):
        scales[row] = largest
    for start in range(0, rows.shape[1], BLOCK):
        for row in range(count):
            nonzero[row], inverse = nonzero_in_block(rows, row, start), splat(np.float32(1) / scales[row])
            for offset in range(0, BLOCK, WIDTH):
                store(rounded, row, offset, doubled(load(rows, row, start + offset) * inverse))
        for column in range(0, outputs, 2 * BLOCK):
            block, both, lane = panels[start // BLOCK * outputs + column :], column + BLOCK < outputs, column // 2
            for row in range(count):
                a = b = c = d = splat(0)
                if start:
                    a, b = load(sums, row, lane), load(sums, row, lane + 16)
                    c, d = load(sums, row, lane + 32), load(sums, row, lane + 48)
                bits, values = nonzero[row], rounded[row]
                while bits:
                    line = lowest_bit(bits)
                    value, at = splat(values[line]), line * _LINE
                    a, b = (
                        fixed_fma(value, load_bits(block, 0, at), a),
                        fixed_fma(value, load_bits(block, 0, at + 16), b),
                    )
                    if both:
                        c = fixed_fma(value, load_bits(block, 0, BLOCK * _LINE + at), c)
                        d = fixed_fma(value, load_bits(block, 0, BLOCK * _LINE + at + 16), d)
                    bits &= bits - np.uint64(1)
                store(sums, row, lane, a)
                store(sums, row, lane + 16, b)
                if both:
                    store(sums, row, lane + 32, c)
                    store(sums, row, lane + 48, d)


def dense_batch(panels: Matrix, rows: Matrix, count: int, bias: Matrix, floor: float, out: Matrix) -> None:
    scales, outputs, least = on_stack(np.float32, 1, ROWS)[0], bias.shape[1], splat(floor)
    _sums(panels, rows, count, outputs, False, scales, out)
    lengths = panels[len(panels) - outputs // _LINE :]
    # From the right, since each vector of pairs widens into two, in place.
    for column in range(outputs - 2 * WIDTH, -1, -2 * WIDTH):
        low_length, high_length = load_bits(lengths, 0, column), load_bits(lengths, 0, column + WIDTH)
        low_bias, high_bias = load(bias, 0, column), load(bias, 0, column + WIDTH)
        for row in range(count):
            pairs, scale = load(out, row, column // 2), splat(scales[row])
            store(out, row, column, maximum(fma(low_halves(pairs) * scale, low_length, low_bias), least))
            store(out, row, column + WIDTH, maximum(fma(high_halves(pairs) * scale, high_length, high_bias), least))


@inlined
def _keep_larger(value: Any, winner: Any, column: int, pooled: Matrix, winners: Matrix) -> None:
    best = load(pooled, 0, column)
    store(winners, 0, column, where_greater(value, best, winner, load(winners, 0, column)))
    store(pooled, 0, column, maximum(value, best))


def pooled_batch(
    panels: Matrix, rows: Matrix, count: int, first: int, spare: Matrix, pooled: Matrix, winners: Matrix
) -> None:
    """The rows share one scale, so that they can be compared before they are widened."""
    scales, outputs = on_stack(np.float32, 1, ROWS)[0], pooled.shape[1]
    _sums(panels, rows, count, outputs, True, scales, spare)
    lengths, scale, one = panels[len(panels) - outputs // _LINE :], splat(scales[0]), doubled(splat(1))
    for column in range(0, outputs, 2 * WIDTH):
        best, winner, place = load(spare, 0, column // 2), splat(0), splat(0)
        for row in range(1, count):
            value, place = load(spare, row, column // 2), fixed_add(place, one)
            winner, best = (
                where_fixed_greater(value, best, place, winner),
                where_fixed_greater(value, best, value, best),
            )
        low, high = (
            low_halves(best) * load_bits(lengths, 0, column),
            high_halves(best) * load_bits(lengths, 0, column + WIDTH),
        )
        _keep_larger(low * scale, low_halves(winner) + splat(first), column, pooled, winners)
        _keep_larger(high * scale, high_halves(winner) + splat(first), column + WIDTH, pooled, winners)
