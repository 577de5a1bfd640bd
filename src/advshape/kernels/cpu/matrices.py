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

from advshape.compiled import helper, inlined
from advshape.kernels.cpu.lanes import load, nonzero_bits, store
from advshape.kernels.cpu.vector_ir import HAS_BFLOAT16, WIDTH

Matrix = NDArray[Any]
BLOCK, TILE, ROWS = 64, 4, 32
_CACHE_LINE = 64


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


def in_blocks(values: Matrix) -> Matrix:
    """`as_matrix` for the small arrays of every step, for which PyTorch's padding is slow."""
    out = np.zeros((*values.shape[:-1], padded(values.shape[-1])), np.float32)
    out[..., : values.shape[-1]] = values
    return out


def aligned(values: Matrix) -> Matrix:
    """A copy that starts on a cache line, as PyTorch's memory does and NumPy's need not."""
    return torch.from_numpy(values).clone(memory_format=torch.contiguous_format).numpy()


def _matrix(context: Any, builder: Any, kind: Any, memory: Any, shape: Any, owner: Any = None) -> Any:
    matrix, element = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    size = cgutils.intp_t(context.get_abi_sizeof(element))
    start, strides = builder.bitcast(memory, element.as_pointer()), [builder.mul(shape[1], size), size]
    context.populate_array(matrix, data=start, shape=list(shape), strides=strides, itemsize=size, meminfo=owner)
    return matrix._getvalue()


def _zeros(context: Any, builder: Any, signature: Any, shape: Any) -> Any:
    size = builder.mul(builder.mul(*shape), cgutils.intp_t(signature.return_type.dtype.bitwidth // 8))
    owner = context.nrt.meminfo_alloc_aligned(builder, size, _CACHE_LINE)
    memory = context.nrt.meminfo_data(builder, owner)
    cgutils.memset(builder, memory, size, 0)
    return _matrix(context, builder, signature.return_type, memory, shape, owner)


@intrinsic
def zeros(typing: Any, kind: Any, rows: Any, columns: Any) -> Any:
    """A matrix that starts on a cache line. Unlike `np.zeros`, this takes no time to compile."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _zeros(context, builder, signature, values[1:])

    return types.Array(kind.dtype, 2, "C")(kind, types.intp, types.intp), emit


@intrinsic
def scratch(typing: Any, rows: Any, columns: Any, like: Any) -> Any:
    """`zeros` with room for whole tiles: in bfloat16 if the weights `like` are, and otherwise in float32."""
    is_half = HAS_BFLOAT16 and isinstance(like, types.Array) and like.dtype == types.int32

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.sdiv(values[1], cgutils.intp_t(2 if is_half else 1))
        return _zeros(context, builder, signature, (builder.add(values[0], cgutils.intp_t(TILE)), words))

    return types.Array(types.int32 if is_half else types.float32, 2, "C")(types.intp, types.intp, like), emit


@intrinsic
def on_stack(typing: Any, kind: Any, rows: Any, columns: Any) -> Any:
    """A small, uninitialised matrix for helpers, which can't allocate. Not for use inside a loop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = builder.alloca(context.get_data_type(kind.dtype), builder.mul(*values[1:]))
        memory.align = _CACHE_LINE
        return _matrix(context, builder, signature.return_type, memory, values[1:])

    return types.Array(kind.dtype, 2, "C")(kind, types.intp, types.intp), emit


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
