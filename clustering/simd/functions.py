"""Functions of each value of a `simd` vector."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def _llvm(name: str) -> Any:
    def generate(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.return_type
        kind = ir.FunctionType(vector.llvm, [vector.llvm])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"{name}.{vector.suffix}"), args
        )

    return generate


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return vector(vector), _llvm("llvm.fabs")


@intrinsic
def root(_: Any, vector: Any) -> Any:
    return vector(vector), _llvm("llvm.sqrt")


@intrinsic
def quotient(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, args: builder.fdiv(*args)


@intrinsic
def if_above(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then` where value > limit, and `otherwise` elsewhere, which includes NaN."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return value(value, value, value, value), generate
