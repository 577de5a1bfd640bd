"""Matrix products on tiles of four rows that stay in registers."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from advshape.compiled import helper, inlined, kernel
from advshape.kernels.cpu.lanes import WIDTH, fma, load, multiply_add, splat, store, where_greater

Matrix = NDArray[Any]
TILE = 4


def padded(size: int, multiple: int = WIDTH) -> int:
    return -(-size // multiple) * multiple


def as_matrix(values: Tensor, bfloat16: bool = False) -> Matrix:
    """[..., columns] with zero columns added up to a multiple of WIDTH."""
    values = values.detach()
    if missing := -values.shape[-1] % WIDTH:
        values = F.pad(values, (0, missing))
    if bfloat16 and values.numel():
        return values.bfloat16().contiguous().view(torch.int32).numpy()
    return values.contiguous().view(torch.int32 if bfloat16 else torch.float32).numpy()


def as_panels(weight: Tensor, bfloat16: bool) -> Matrix:
    """An [outputs, inputs] weight in the order that `tile` reads it: WIDTH outputs at a time, input by input."""
    rows = torch.from_numpy(as_matrix(F.pad(weight.detach(), (0, 0, 0, -len(weight) % WIDTH)), bfloat16))
    return rows.view(len(rows) // WIDTH, WIDTH, rows.shape[1]).mT.contiguous().view(-1, WIDTH).numpy()


@inlined
def maximum(a: Any, b: Any) -> Any:
    return where_greater(a, b, a, b)


@inlined
def tile(rows: Matrix, first: int, panels: Matrix, column: int, start: Any) -> tuple[Any, Any, Any, Any]:
    """start + (rows @ weight.T)[first : first + 4, column : column + WIDTH]"""
    a = b = c = d = start
    steps = rows.shape[1]
    line = column // WIDTH * steps
    for step in range(steps):
        a = multiply_add(a, rows, first, step, panels, line + step)
        b = multiply_add(b, rows, first + 1, step, panels, line + step)
        c = multiply_add(c, rows, first + 2, step, panels, line + step)
        d = multiply_add(d, rows, first + 3, step, panels, line + step)
    return a, b, c, d


@helper
def dense_layer(rows: Matrix, count: int, panels: Matrix, bias: Matrix, floor: float, out: Matrix) -> None:
    """out[:count] = max(rows @ weight.T + bias, floor). Both have room for whole tiles; bias is [1, outputs]."""
    least = splat(floor)
    for column in range(0, bias.shape[1], WIDTH):
        for first in range(0, count, TILE):
            a, b, c, d = tile(rows, first, panels, column, load(bias, 0, column))
            store(out, first, column, maximum(a, least))
            store(out, first + 1, column, maximum(b, least))
            store(out, first + 2, column, maximum(c, least))
            store(out, first + 3, column, maximum(d, least))


@kernel
def product(rows: Matrix, panels: Matrix, bias: Matrix, out: Matrix) -> None:
    """out = rows @ weight.T + bias, for a whole number of tiles, in blocks of rows that stay in the cache."""
    for first in range(0, len(rows), 128):
        dense_layer(rows[first:], min(len(rows) - first, 128), panels, bias, -np.inf, out[first:])


@helper
def add_outer_products(left: NDArray[np.float32], right: Matrix, count: int, out: Matrix) -> None:
    """out += left[:count].T @ right[:count], which is a layer's weight gradient."""
    for column in range(0, out.shape[1], WIDTH):
        for first in range(0, out.shape[0], TILE):
            a, b = load(out, first, column), load(out, first + 1, column)
            c, d = load(out, first + 2, column), load(out, first + 3, column)
            for row in range(count):
                inputs = load(right, row, column)
                a = fma(splat(left[row, first]), inputs, a)
                b = fma(splat(left[row, first + 1]), inputs, b)
                c = fma(splat(left[row, first + 2]), inputs, c)
                d = fma(splat(left[row, first + 3]), inputs, d)
            store(out, first, column, a)
            store(out, first + 1, column, b)
            store(out, first + 2, column, c)
            store(out, first + 3, column, d)


@helper
def copy_rows(source: Matrix, count: int, columns: int, out: Matrix) -> None:
    """Copy between matrices, rounding if `out` holds bfloat16."""
    for row in range(count):
        for column in range(0, columns, WIDTH):
            store(out, row, column, load(source, row, column))
