"""8-bit products, four to a lane. The sums are integers, kept in the bits of a vector of floats."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from advshape.kernels.cpu.vector_ir import (
    FLOATS,
    HAS_VNNI,
    I32,
    LANES,
    PAIRS,
    SHORTS,
    WIDTH,
    address_of,
    by_register,
    call,
    operation,
    repeat,
)

TAGS = 64
"""How many different tags the last bits of a float can hold."""
_BYTE = ir.IntType(8)


@intrinsic
def store_bytes(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Floats from 0 to 255, rounded down. The column is counted in bytes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *place, vector = values
        whole = builder.fptosi(vector, PAIRS)
        if WIDTH == 16:  # AVX2 narrows quickly only with saturation.
            for order, limit in (">", PAIRS([0] * WIDTH)), ("<", PAIRS([255] * WIDTH)):
                whole = builder.select(builder.icmp_signed(order, whole, limit), whole, limit)
        narrow = builder.trunc(whole, ir.VectorType(_BYTE, WIDTH))
        address = address_of(context, builder, matrix, place, _BYTE)
        builder.store(narrow, builder.bitcast(address, narrow.type.as_pointer()), align=1)

    return types.none(matrix, types.intp, types.intp, LANES), emit


def _add_products(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    if HAS_VNNI:
        bits = 512 if WIDTH == 64 else 256
        words = ir.VectorType(I32, bits // 32)
        return by_register(builder, f"llvm.x86.avx512.vpdpbusd.{bits}", words, [words] * 3, sums, inputs, weights)
    shorts, octets = ir.VectorType(SHORTS.element, 16), ir.VectorType(_BYTE, 32)
    products = by_register(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, [octets] * 2, inputs, weights)
    return builder.bitcast(builder.add(builder.bitcast(products, SHORTS), builder.bitcast(sums, SHORTS)), FLOATS)


@intrinsic
def add_products(typing: Any, sums: Any, matrix: Any, row: Any, word: Any, weights: Any) -> Any:
    """Adds the four unsigned bytes of matrix[row, word] times each lane's four signed weights.

    With VNNI a lane holds one sum. Without, it holds two of 16 bits, each for two of the bytes.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        inputs = builder.load(address_of(context, builder, matrix, values[1:4], I32))
        return _add_products(builder, values[0], repeat(builder, inputs), values[4])

    return LANES(LANES, matrix, types.intp, types.intp, LANES), emit


@operation(LANES, LANES)
def sums_as_floats(builder: Any, sums: Any) -> Any:
    if not HAS_VNNI:
        kinds, ones = [ir.VectorType(SHORTS.element, 16)] * 2, SHORTS([1] * SHORTS.count)
        sums = by_register(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(I32, 8), kinds, sums, ones)
    return builder.sitofp(builder.bitcast(sums, PAIRS), FLOATS)


@operation(LANES, LANES, types.int32)
def tagged(builder: Any, a: Any, tag: Any) -> Any:
    """With `tag` in place of their last bits, so that a maximum also says where it came from."""
    kept = builder.and_(builder.bitcast(a, PAIRS), PAIRS([-TAGS] * WIDTH))
    return builder.bitcast(builder.or_(kept, repeat(builder, tag)), FLOATS)


@operation(LANES, LANES, LANES)
def larger(builder: Any, a: Any, b: Any) -> Any:
    """`maximum` for numbers that can't be NaN, which is one instruction whatever comes before it."""
    return call(builder, f"llvm.maxnum.v{WIDTH}f32", FLOATS, a, b, fastmath=("nnan", "nsz"))


@operation(LANES, LANES)
def tag_of(builder: Any, a: Any) -> Any:
    return builder.sitofp(builder.and_(builder.bitcast(a, PAIRS), PAIRS([TAGS - 1] * WIDTH)), FLOATS)
