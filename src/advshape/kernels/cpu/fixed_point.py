"""16-bit fixed-point numbers, two in each lane, which AVX2 multiplies twice as fast as floats."""

from typing import Any

from llvmlite import ir

from advshape.kernels.cpu.vector_ir import (
    F32,
    FLOATS,
    I32,
    LANES,
    PAIRS,
    SHORTS,
    WIDTH,
    by_register,
    operation,
    shuffle,
)

ONE = 32_768


@operation(LANES, LANES)
def doubled(builder: Any, a: Any) -> Any:
    """Each float rounded to 16 bits, in both halves of its lane."""
    whole = by_register(builder, "llvm.x86.avx.cvt.ps2dq.256", ir.VectorType(I32, 8), [ir.VectorType(F32, 8)], a)
    shorts = builder.bitcast(whole, SHORTS)
    return builder.bitcast(shuffle(builder, shorts, shorts, [i // 2 * 2 for i in range(2 * WIDTH)]), FLOATS)


@operation(LANES, LANES, LANES, LANES)
def fixed_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    shorts = ir.VectorType(SHORTS.element, 16)
    products = by_register(builder, "llvm.x86.avx2.pmul.hr.sw", shorts, [shorts] * 2, a, b)
    return builder.bitcast(builder.add(builder.bitcast(products, SHORTS), builder.bitcast(c, SHORTS)), FLOATS)


@operation(LANES, LANES, LANES)
def fixed_add(builder: Any, a: Any, b: Any) -> Any:
    return builder.bitcast(builder.add(builder.bitcast(a, SHORTS), builder.bitcast(b, SHORTS)), FLOATS)


@operation(LANES, LANES, LANES, LANES, LANES)
def where_fixed_greater(builder: Any, *vectors: Any) -> Any:
    a, b, then, otherwise = (builder.bitcast(vector, SHORTS) for vector in vectors)
    return builder.bitcast(builder.select(builder.icmp_signed(">", a, b), then, otherwise), FLOATS)


@operation(LANES, LANES)
def low_halves(builder: Any, a: Any) -> Any:
    sixteen = PAIRS([16] * WIDTH)
    return builder.sitofp(builder.ashr(builder.shl(builder.bitcast(a, PAIRS), sixteen), sixteen), FLOATS)


@operation(LANES, LANES)
def high_halves(builder: Any, a: Any) -> Any:
    return builder.sitofp(builder.ashr(builder.bitcast(a, PAIRS), PAIRS([16] * WIDTH)), FLOATS)
