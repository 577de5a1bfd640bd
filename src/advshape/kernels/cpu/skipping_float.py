"""A batch of rows through a layer in float32, skipping zero inputs."""

import numpy as np

from advshape.compiled import helper
from advshape.kernels.cpu.lanes import fma, load, lowest_bit, maximum, splat, store, where_greater
from advshape.kernels.cpu.matrices import BLOCK, ROWS, Matrix, nonzero_in_block, on_stack
from advshape.kernels.cpu.vector_ir import WIDTH


@helper
def _products(panels: Matrix, rows: Matrix, count: int, bias: Matrix, floor: float, out: Matrix) -> None:
    nonzero, inputs, outputs = on_stack(np.uint64, 1, ROWS)[0], rows.shape[1], bias.shape[1]
    for start in range(0, inputs, BLOCK):
        sums, step, least = out if start else bias, min(start, 1), splat(floor if start + BLOCK == inputs else -np.inf)
        for row in range(count):
            nonzero[row] = nonzero_in_block(rows, row, start)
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


def dense_batch(panels: Matrix, rows: Matrix, count: int, bias: Matrix, floor: float, out: Matrix) -> None:
    _products(panels, rows, count, bias, floor, out)


def pooled_batch(
    panels: Matrix, rows: Matrix, count: int, first: int, spare: Matrix, pooled: Matrix, winners: Matrix
) -> None:
    _products(panels, rows, count, spare[ROWS:], -np.inf, spare)
    for column in range(0, pooled.shape[1], WIDTH):
        best, winner, place = load(pooled, 0, column), load(winners, 0, column), splat(first)
        for row in range(count):
            value = load(spare, row, column)
            winner, best, place = where_greater(value, best, place, winner), maximum(value, best), place + splat(1)
        store(pooled, 0, column, best)
        store(winners, 0, column, winner)
