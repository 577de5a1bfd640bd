"""A vector of WIDTH floats for Numba code, which LLVM maps onto the CPU's own registers.

Numba's automatic vectoriser can't keep a tile of a matrix product in registers, nor use bfloat16.
A matrix here is a C-ordered 2D array of float32, or of int32 holding two bfloat16 values each.
Nothing checks bounds: callers pad columns to a multiple of WIDTH.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from advshape.kernels.cpu.vector_ir import (
    F32,
    FLOATS,
    HALVES,
    LANES,
    WIDTH,
    BFloat,
    address_of,
    call,
    emit_fma,
    operation,
    read,
    repeat,
)

splat = operation(LANES, types.float32)(repeat)
fma = operation(LANES, LANES, LANES, LANES)(emit_fma)


@operation(LANES, LANES, LANES, LANES, LANES)
def where_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@operation(LANES, LANES, LANES)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN, as in `minimum`."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@operation(LANES, LANES, LANES)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@operation(LANES, LANES)
def absolute(builder: Any, a: Any) -> Any:
    return call(builder, f"llvm.fabs.v{WIDTH}f32", FLOATS, a)


def _as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


@operation(types.uint64, LANES, LANES)
def greater_bits(builder: Any, a: Any, b: Any) -> Any:
    """Bit i is set where a[i] > b[i]."""
    return _as_bits(builder, builder.fcmp_ordered(">", a, b))


@operation(types.uint64, LANES)
def nonzero_bits(builder: Any, a: Any) -> Any:
    return _as_bits(builder, builder.fcmp_unordered("!=", a, FLOATS(None)))


@operation(LANES, types.uint64, LANES)
def where_set(builder: Any, bits: Any, a: Any) -> Any:
    """a[i] where bit i is set, and zero elsewhere."""
    mask = builder.bitcast(builder.trunc(bits, ir.IntType(WIDTH)), ir.VectorType(ir.IntType(1), WIDTH))
    return builder.select(mask, a, FLOATS(None))


@operation(types.int64, types.uint64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@operation(types.float32, LANES)
def largest(builder: Any, a: Any) -> Any:
    return call(builder, f"llvm.vector.reduce.fmax.v{WIDTH}f32", F32, a, fastmath=("nnan",))


@operation(types.float32, LANES)
def smallest(builder: Any, a: Any) -> Any:
    return call(builder, f"llvm.vector.reduce.fmin.v{WIDTH}f32", F32, a, fastmath=("nnan",))


@operation(types.float32, LANES)
def total(builder: Any, a: Any) -> Any:
    return call(builder, f"llvm.vector.reduce.fadd.v{WIDTH}f32", F32, F32(0), a, fastmath=("reassoc",))


def _define_operator(python_operator: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)

    type_callable(python_operator)(lambda context: lambda a, b: LANES if a == b == LANES else None)
    lower_builtin(python_operator, LANES, LANES)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + WIDTH]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if matrix.dtype == types.float32:
            return read(builder, address_of(context, builder, matrix, values, F32), FLOATS)
        return builder.fpext(read(builder, address_of(context, builder, matrix, values, BFloat()), HALVES), FLOATS)

    return LANES(matrix, types.intp, types.intp), emit


@intrinsic
def load_bits(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """WIDTH words as they are, whatever they hold."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return read(builder, address_of(context, builder, matrix, values, F32), FLOATS)

    return LANES(matrix, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """matrix[row, column : column + WIDTH] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *place, vector = values
        if matrix.dtype != types.float32:
            vector = builder.fptrunc(vector, HALVES)
        address = address_of(context, builder, matrix, place, vector.type.element)
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=2)

    return types.none(matrix, types.intp, types.intp, LANES), emit
