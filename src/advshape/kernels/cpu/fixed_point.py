"""16-bit fixed-point numbers, two in each lane, which AVX2 multiplies twice as fast as floats."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from advshape.kernels.cpu.vector_ir import F32, FLOATS, LANES, PAIRS, WIDTH, address_of, call, operation, read, shuffle

ONE = 32_768
_SHORTS = ir.VectorType(ir.IntType(16), 2 * WIDTH)


@intrinsic
def load_bits(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return read(builder, address_of(context, builder, matrix, values, F32), FLOATS)

    return LANES(matrix, types.intp, types.intp), emit


def _by_register(builder: Any, name: str, returns: Any, *vectors: Any) -> Any:
    """An AVX2 instruction on both halves of the vectors."""
    size = vectors[0].type.count // 2
    low, high = (
        call(builder, name, returns, *(shuffle(builder, v, v, list(range(start, start + size))) for v in vectors))
        for start in (0, size)
    )
    return shuffle(builder, low, high, list(range(2 * returns.count)))


@operation(LANES, LANES)
def doubled(builder: Any, a: Any) -> Any:
    """Each float rounded to 16 bits, in both halves of its lane."""
    whole = _by_register(builder, "llvm.x86.avx.cvt.ps2dq.256", ir.VectorType(ir.IntType(32), 8), a)
    shorts = builder.bitcast(whole, _SHORTS)
    return builder.bitcast(shuffle(builder, shorts, shorts, [i // 2 * 2 for i in range(2 * WIDTH)]), FLOATS)


@operation(LANES, LANES, LANES, LANES)
def fixed_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    a, b, c = (builder.bitcast(vector, _SHORTS) for vector in (a, b, c))
    products = _by_register(builder, "llvm.x86.avx2.pmul.hr.sw", ir.VectorType(ir.IntType(16), 16), a, b)
    return builder.bitcast(builder.add(products, c), FLOATS)


@operation(LANES, LANES, LANES)
def fixed_add(builder: Any, a: Any, b: Any) -> Any:
    return builder.bitcast(builder.add(builder.bitcast(a, _SHORTS), builder.bitcast(b, _SHORTS)), FLOATS)


@operation(LANES, LANES, LANES, LANES, LANES)
def where_fixed_greater(builder: Any, *vectors: Any) -> Any:
    a, b, then, otherwise = (builder.bitcast(vector, _SHORTS) for vector in vectors)
    return builder.bitcast(builder.select(builder.icmp_signed(">", a, b), then, otherwise), FLOATS)


@operation(LANES, LANES)
def low_halves(builder: Any, a: Any) -> Any:
    sixteen = PAIRS([16] * WIDTH)
    return builder.sitofp(builder.ashr(builder.shl(builder.bitcast(a, PAIRS), sixteen), sixteen), FLOATS)


@operation(LANES, LANES)
def high_halves(builder: Any, a: Any) -> Any:
    return builder.sitofp(builder.ashr(builder.bitcast(a, PAIRS), PAIRS([16] * WIDTH)), FLOATS)
