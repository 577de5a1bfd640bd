"""A vector of WIDTH floats for Numba code, which LLVM maps onto the CPU's own registers.

Numba's automatic vectoriser can't keep a tile of a matrix product in registers, nor use bfloat16.
A matrix here is a C-ordered 2D array of float32, or of int32 holding two bfloat16 values each.
Nothing checks bounds: callers pad columns to a multiple of WIDTH.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES
WIDTH = 64 if "+avx512f" in _FEATURES else 16


class _BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloat)

    def __hash__(self) -> int:
        return hash(_BFloat)


_F32, _I32 = ir.FloatType(), ir.IntType(32)
_FLOATS, _PAIRS, _HALVES = (ir.VectorType(element, WIDTH) for element in (_F32, _I32, _BFloat()))


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _call(builder: Any, name: str, returns: Any, *values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **options)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _repeat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined), scalar, _I32(0))
    return _shuffle(builder, single, single, [0] * WIDTH)


def _address(context: Any, builder: Any, kind: Any, place: Any, element: Any) -> Any:
    """Of `place`: a matrix, a row, and a column that is counted in values of type `element`."""
    if kind.dtype not in (types.float32, types.int32) or (kind.ndim, kind.layout) != (2, "C"):
        raise TypeError(f"the kernels need C-ordered matrices of float32, not {kind}")
    matrix, row, column = place
    array = context.make_array(kind)(context, builder, matrix)
    start = builder.gep(array.data, [builder.mul(row, builder.extract_value(array.shape, 1))])
    return builder.gep(builder.bitcast(start, element.as_pointer()), [column])


def _read(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=2)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOATS, a, b, c)


def _operation(returns: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba function of fixed types from `emit(builder, *values)`."""

    def define(emit: Callable[..., Any]) -> Any:
        typed = returns(*arguments), lambda context, builder, signature, values: emit(builder, *values)
        by_arity = {
            1: lambda typing, a: typed,
            2: lambda typing, a, b: typed,
            3: lambda typing, a, b, c: typed,
            4: lambda typing, a, b, c, d: typed,
        }
        return intrinsic(by_arity[len(arguments)])

    return define


splat = _operation(_LANES, types.float32)(_repeat)
fma = _operation(_LANES, _LANES, _LANES, _LANES)(_fma)


@_operation(_LANES, _LANES, _LANES, _LANES, _LANES)
def where_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_operation(types.uint64, _LANES, _LANES)
def greater_bits(builder: Any, a: Any, b: Any) -> Any:
    """Bit i is set where a[i] > b[i]."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(WIDTH)), ir.IntType(64))


@_operation(_LANES, types.uint64, _LANES)
def where_set(builder: Any, bits: Any, a: Any) -> Any:
    """a[i] where bit i is set, and zero elsewhere."""
    mask = builder.bitcast(builder.trunc(bits, ir.IntType(WIDTH)), ir.VectorType(ir.IntType(1), WIDTH))
    return builder.select(mask, a, _FLOATS(None))


@_operation(types.int64, types.uint64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(types.float32, _LANES)
def largest(builder: Any, a: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fmax.v{WIDTH}f32", _F32, a, fastmath=("nnan",))


@_operation(types.float32, _LANES)
def total(builder: Any, a: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fadd.v{WIDTH}f32", _F32, _F32(0), a, fastmath=("reassoc",))


def _define_operator(python_operator: Any, instruction: str) -> None:
    apply = _operation(_LANES, _LANES, _LANES)(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(python_operator)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + WIDTH]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if matrix.dtype == types.float32:
            return _read(builder, _address(context, builder, matrix, values, _F32), _FLOATS)
        return builder.fpext(_read(builder, _address(context, builder, matrix, values, _BFloat()), _HALVES), _FLOATS)

    return _LANES(matrix, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """matrix[row, column : column + WIDTH] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *place, vector = values
        if matrix.dtype != types.float32:
            vector = builder.fptrunc(vector, _HALVES)
        address = _address(context, builder, matrix, place, vector.type.element)
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=2)

    return types.none(matrix, types.intp, types.intp, _LANES), emit


def _dot_pairs(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """sums + left · right for each pair of bfloat16 values, in four 512-bit instructions."""
    parts = []
    for start in range(0, WIDTH, 16):
        part, *pairs = (_shuffle(builder, v, v, list(range(start, start + 16))) for v in (sums, left, right))
        halves = [builder.bitcast(pair, ir.VectorType(_BFloat(), 32)) for pair in pairs]
        parts.append(_call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", part.type, part, *halves))
    low, high = (_shuffle(builder, parts[i], parts[i + 1], list(range(32))) for i in (0, 2))
    return _shuffle(builder, low, high, list(range(64)))


@intrinsic
def multiply_add(typing: Any, sums: Any, left: Any, row: Any, step: Any, right: Any, line: Any) -> Any:
    """sums + left[row, step] * right[line, :], where an int32 entry stands for two terms of the sum."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, combine = (_FLOATS, None) if left.dtype == types.float32 else (_PAIRS, _dot_pairs)
        scalar = builder.load(_address(context, builder, left, values[1:4], vector.element))
        start = context.get_constant(types.intp, 0)
        weights = _read(builder, _address(context, builder, right, (*values[4:], start), vector.element), vector)
        if combine is None:
            return _fma(builder, _repeat(builder, scalar), weights, values[0])
        return combine(builder, values[0], _repeat(builder, scalar), weights)

    return _LANES(_LANES, left, types.intp, types.intp, right, types.intp), emit
