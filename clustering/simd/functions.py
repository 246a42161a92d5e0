"""Functions of each value of a `simd` vector."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _llvm(name: str) -> Any:
    def generate(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        suffix = getattr(signature.return_type, "suffix", "f64")
        kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"{name}.{suffix}"), args)

    return generate


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return vector(vector), _llvm("llvm.fabs")


@intrinsic
def root(_: Any, vector: Any) -> Any:
    return vector(vector), _llvm("llvm.sqrt")


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, of chunks or float64s, rounded once on every processor. Without FMA, that is slow."""
    return a(a, a, a), _llvm("llvm.fma")


@intrinsic
def quotient(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, args: builder.fdiv(*args)


@intrinsic
def if_above(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then` where value > limit, and `otherwise` elsewhere, which includes NaN."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return value(value, value, value, value), generate


@intrinsic
def at_most(_: Any, values: Any, limits: Any) -> Any:
    """One bit for each value of a vector that is within its limit."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *args), ir.IntType(values.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(values, limits), generate


@intrinsic
def where_set(_: Any, bits: Any, values: Any) -> Any:
    """A vector's values where the low bits are set, and zeros elsewhere."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        low = builder.trunc(args[0], ir.IntType(values.count))
        return builder.select(
            builder.bitcast(low, ir.VectorType(ir.IntType(1), values.count)), args[1], values.llvm(None)
        )

    return values(types.int64, values), generate
