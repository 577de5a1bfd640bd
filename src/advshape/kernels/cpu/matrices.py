"""The kernels' matrices: C-ordered, with columns padded to whole blocks."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from advshape.compiled import helper, inlined, kernel
from advshape.kernels.cpu.lanes import load, nonzero_bits, store
from advshape.kernels.cpu.vector_ir import HAS_BFLOAT16, WIDTH

Matrix = NDArray[Any]
BLOCK, TILE, ROWS = 64, 4, 32


def padded(size: int, multiple: int = BLOCK) -> int:
    return -(-size // multiple) * multiple


def as_matrix(values: Tensor, half: bool = False) -> Matrix:
    """[..., columns] with zero columns added. `half` asks for bfloat16, if the CPU has it."""
    values, bfloat16 = values.detach(), half and HAS_BFLOAT16
    if missing := -values.shape[-1] % BLOCK:
        values = F.pad(values, (0, missing))
    if bfloat16 and values.numel():
        return values.bfloat16().contiguous().view(torch.int32).numpy()
    return values.contiguous().view(torch.int32 if bfloat16 else torch.float32).numpy()


@kernel
def scratch(rows: int, columns: int, like: Matrix) -> Matrix:
    """Zeros with room for whole tiles, starting on a cache line; in bfloat16 if `like` is."""
    words = columns // 2 if HAS_BFLOAT16 and like.dtype.kind == "i" else columns
    size = (rows + TILE) * words
    memory = np.zeros(size + 16, like.dtype if HAS_BFLOAT16 else np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + size].reshape(rows + TILE, words)


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, kind: Any, rows: Any, columns: Any) -> Any:
    """An uninitialised matrix of constant size, for helpers, which can't allocate."""
    result, shape = types.Array(kind.dtype, 2, "C"), (rows.literal_value, columns.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element, matrix = context.get_data_type(kind.dtype), context.make_array(result)(context, builder)
        memory, size = cgutils.alloca_once(builder, element, shape[0] * shape[1]), context.get_abi_sizeof(element)
        memory.align = 64
        sizes, strides = ([cgutils.intp_t(n) for n in pair] for pair in (shape, (shape[1] * size, size)))
        context.populate_array(matrix, data=memory, shape=sizes, strides=strides, itemsize=size, meminfo=None)
        return matrix._getvalue()

    return result(kind, rows, columns), emit


@inlined
def nonzero_in_block(rows: Matrix, row: int, start: int) -> np.uint64:
    """Bit i is set where rows[row, start + i] is not zero."""
    bits = np.uint64(0)
    for offset in range(0, BLOCK, WIDTH):
        bits |= nonzero_bits(load(rows, row, start + offset)) << np.uint64(offset)
    return bits


@helper
def copy_rows(source: Matrix, count: int, columns: int, out: Matrix) -> None:
    """Copy between matrices, rounding if `out` holds bfloat16."""
    for row in range(count):
        for column in range(0, columns, WIDTH):
            store(out, row, column, load(source, row, column))
