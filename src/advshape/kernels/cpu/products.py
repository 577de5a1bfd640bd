"""Matrix products, in the form that suits this CPU and the weights' number format."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from advshape.compiled import INTERNAL, helper, kernel
from advshape.kernels.cpu import eight_bit, skipping, tiled
from advshape.kernels.cpu.lanes import fma, load, splat, store
from advshape.kernels.cpu.matrices import TILE, Matrix
from advshape.kernels.cpu.vector_ir import HAS_BFLOAT16, WIDTH

_layers = tiled if HAS_BFLOAT16 else skipping
as_panels = _layers.as_panels
Panels = Matrix | eight_bit.BytePanels


def _by_panels(name: str) -> Any:
    """A Numba function that is the one of that name in the module that made its panels."""

    def function(*arguments: Any) -> None: ...

    def choose(*kinds: Any) -> Any:
        return getattr(_layers if isinstance(kinds[2], types.Array) else eight_bit, name).py_func

    overload(function, jit_options=INTERNAL, strict=False)(choose)
    return function


dense_layer, pooled_layer = _by_panels("dense_layer"), _by_panels("pooled_layer")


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
