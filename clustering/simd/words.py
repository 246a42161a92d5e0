"""Dot products of 16-bit integers, in tiles. They are exact, so every processor gives the same bits.

Most processors multiply and add twice as many of them as of float32. A tile holds its int32 sums as raw bits.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from clustering.simd.vectors import _FEATURES, _TILE, LANES, _call, _integers, _repeated

MULTIPLIES_BYTES = ("+avx512bw" if LANES == 32 else "+avx2") in _FEATURES
"""Whether `add_products` takes bytes, at twice the speed again."""
HALF_SUMS = ("+avx512vnni" if LANES == 32 else "+avxvnni") not in _FEATURES
"""Whether a lane then holds two int16 sums, which wrap around: of the first two bytes of each four, and of the
others. Any two products must add up within 16 bits."""

_WORDS, _SUMS = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(ir.IntType(32), LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)


@intrinsic
def per_lane(_: Any, words: Any) -> Any:
    """How many of these values `add_products` takes at once, as a constant."""
    return types.intp(words), lambda context, *_: context.get_constant(types.intp, 32 // words.dtype.bitwidth)


def _by_registers(builder: Any, name: str, bits: int, operands: Any) -> Any:
    """An x86 instruction on both registers of the tiles, with a result in integers of so many bits."""
    count, result = operands[0].type.count, ir.VectorType(ir.IntType(bits), 16 * LANES // bits)
    halves = (
        _call(
            builder,
            f"llvm.x86.{name}",
            result,
            [builder.shuffle_vector(v, v, _integers(own)) for v in operands],
        )
        for own in (range(count // 2), range(count // 2, count))
    )
    return builder.shuffle_vector(*halves, _integers(range(2 * result.count)))


def _add_bytes(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if not HALF_SUMS:
        return _by_registers(builder, f"avx512.vpdpbusd.{16 * LANES}", 32, (sums, unsigned, signed))
    name = "avx512.pmaddubs.w.512" if LANES == 32 else "avx2.pmadd.ub.sw"
    pairs = _by_registers(builder, name, 16, [builder.bitcast(v, _BYTES) for v in (unsigned, signed)])
    return builder.add(builder.bitcast(sums, _WORDS), pairs)


@intrinsic
def whole_sums(_: Any, sums: Any) -> Any:
    """Of bytes' products, as int32."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        if not HALF_SUMS:
            return args[0]
        name = "avx512.pmaddw.d.512" if LANES == 32 else "avx2.pmadd.wd"
        halves = builder.bitcast(args[0], _WORDS), _WORDS([1] * _WORDS.count)
        return builder.bitcast(_by_registers(builder, name, 32, halves), _TILE.llvm)

    return _TILE(_TILE), generate


@intrinsic
def add_products(_: Any, sums: Any, panel: Any, at: Any, words: Any, place: Any) -> Any:
    """Add to each lane the dot product of its two words, from panel[at], and the two at words[place].

    Where `words` are unsigned bytes: of its four signed ones, and four of those.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(position: int, kind: Any) -> Any:
            data = context.make_array(signature.args[position])(context, builder, args[position]).data
            address = builder.bitcast(builder.gep(data, [args[position + 1]]), kind.as_pointer())
            return builder.load(address, align=2)

        own, before = _repeated(builder, read(3, _SUMS.element), LANES), builder.bitcast(args[0], _SUMS)
        if words.dtype == types.uint8:
            return builder.bitcast(_add_bytes(builder, before, own, read(1, _SUMS)), _TILE.llvm)
        pair = builder.bitcast(own, _WORDS)
        wide = ir.VectorType(_SUMS.element, 2 * LANES)
        products = builder.mul(builder.sext(read(1, _WORDS), wide), builder.sext(pair, wide))
        even, odd = (
            builder.shuffle_vector(products, products, _integers(range(i, 2 * LANES, 2))) for i in (0, 1)
        )
        return builder.bitcast(builder.add(before, builder.add(even, odd)), _TILE.llvm)

    return _TILE(_TILE, panel, types.intp, words, types.intp), generate


@intrinsic
def as_floats(_: Any, sums: Any) -> Any:
    return _TILE(_TILE), lambda _, builder, __, args: builder.sitofp(
        builder.bitcast(args[0], _SUMS), _TILE.llvm
    )


@intrinsic
def least_value(_: Any, tile: Any) -> Any:
    """Of a tile without negative values, which then sort as their bits."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.smin.v{LANES}i32"
        return builder.bitcast(
            _call(builder, name, _SUMS.element, [builder.bitcast(args[0], _SUMS)]), ir.FloatType()
        )

    return types.float32(_TILE), generate


@intrinsic
def numbered(_: Any, tile: Any, mask: Any, first: Any) -> Any:
    """The tile with the low bits in `mask` replaced by each value's place, counting from `first`."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        masks, firsts = (_repeated(builder, builder.trunc(arg, _SUMS.element), LANES) for arg in args[1:])
        kept = builder.and_(builder.bitcast(args[0], _SUMS), builder.not_(masks))
        return builder.bitcast(builder.or_(kept, builder.add(firsts, _integers(range(LANES)))), _TILE.llvm)

    return _TILE(_TILE, types.intp, types.intp), generate


@intrinsic
def without(_: Any, tile: Any, value: Any, other: Any) -> Any:
    """The tile, but `other` where it has the very bits of `value`."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = (builder.bitcast(v, _SUMS) for v in (args[0], _repeated(builder, args[1], LANES)))
        return builder.select(builder.icmp_signed("==", *bits), args[2], args[0])

    return _TILE(_TILE, types.float32, _TILE), generate


@intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest set bit."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)
