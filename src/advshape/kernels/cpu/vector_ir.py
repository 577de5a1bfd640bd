"""What this CPU offers, and the LLVM types and instructions that vector operations are written in."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES
HAS_FIXED_POINT = "+avx2" in _FEATURES and not HAS_BFLOAT16
HAS_BYTES = "+avx2" in _FEATURES
HAS_VNNI = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES
WIDTH = 64 if HAS_BFLOAT16 else 16


class BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BFloat)

    def __hash__(self) -> int:
        return hash(BFloat)


F32, I32 = ir.FloatType(), ir.IntType(32)
FLOATS, PAIRS, HALVES = (ir.VectorType(element, WIDTH) for element in (F32, I32, BFloat()))
SHORTS = ir.VectorType(ir.IntType(16), 2 * WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def call(builder: Any, name: str, returns: Any, *values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **options)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(picks)), picks))


def repeat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined), scalar, I32(0))
    return shuffle(builder, single, single, [0] * WIDTH)


def by_register(builder: Any, name: str, returns: Any, takes: list[Any], *vectors: Any) -> Any:
    """An instruction on each register of the vectors, whose bits it `takes` as those types. `returns` is its own."""
    lanes = [builder.bitcast(vector, FLOATS) for vector in vectors]
    size = 16 if name.endswith(".512") else 8
    parts = []
    for start in range(0, WIDTH, size):
        registers = (shuffle(builder, whole, whole, list(range(start, start + size))) for whole in lanes)
        parts.append(call(builder, name, returns, *map(builder.bitcast, registers, takes)))
    while len(parts) > 1:
        picks = list(range(2 * parts[0].type.count))
        parts = [shuffle(builder, low, high, picks) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return builder.bitcast(parts[0], FLOATS)


def address_of(context: Any, builder: Any, kind: Any, place: Any, element: Any) -> Any:
    """Of `place`: a matrix, a row, and a column that is counted in values of type `element`."""
    if kind.dtype not in (types.float32, types.int32) or (kind.ndim, kind.layout) != (2, "C"):
        raise TypeError(f"the kernels need C-ordered matrices of float32, not {kind}")
    matrix, row, column = place
    array = context.make_array(kind)(context, builder, matrix)
    start = builder.gep(array.data, [builder.mul(row, builder.extract_value(array.shape, 1))])
    return builder.gep(builder.bitcast(start, element.as_pointer()), [column])


def read(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=2)


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{WIDTH}f32", FLOATS, a, b, c)


def operation(returns: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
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
