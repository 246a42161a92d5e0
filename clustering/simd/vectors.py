"""Vectors as numba values, for loops whose running values must stay in registers.

LLVM's own vectoriser keeps such values in memory, and gives up on short rows. These are LLVM's portable vector
types, which it maps to whatever the processor has. They add, subtract and multiply with the usual operators.

Arrays are in C order and offsets count values from their start. Nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from clustering.jit import Array, jit

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES

LANES = 32 if "+avx512f" in _FEATURES else 16
"""float32 values in a tile: one for each of as many rows, filling two registers."""
CHUNK = 8
"""float64 values in a chunk of one row. The same everywhere, so that sums round alike on every processor."""
LINE = 64
"""Bytes in a cache line."""
AHEAD = 512
"""Values to prefetch ahead of a loop over rows: hardware alone leaves `load_chunk` waiting on memory."""

_INT = ir.IntType(32)
_FLOATS = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.llvm = ir.VectorType(_FLOATS[dtype], count)
        self.suffix = f"v{count}f{dtype.bitwidth}"
        super().__init__(self.suffix)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


_TILE, _CHUNK = Vector(types.float32, LANES), Vector(types.float64, CHUNK)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, Vector) and a == b else None)
    lower_builtin(operation, Vector, Vector)(lambda _, builder, __, args: getattr(builder, instruction)(*args))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _integers(values: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(_INT, len(values)), list(values))


def _repeated(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT(0))
    return builder.shuffle_vector(one, one, _integers([0] * count))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """Of the vector in the array args[0] at the offset args[1]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.llvm.as_pointer())


def _call(builder: Any, name: str, result: Any, args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A tile full of one float32, or a chunk full of one float64."""
    vector = _TILE if value == types.float32 else _CHUNK
    return vector(vector.dtype), lambda _, builder, __, args: _repeated(builder, args[0], vector.count)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """A tile from a float32 array, or a chunk from a float64 one."""
    vector = _TILE if array.dtype == types.float32 else _CHUNK

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=4)

    return vector(array, types.intp), generate


@intrinsic
def load_chunk(_: Any, array: Any, offset: Any, available: Any) -> Any:
    """A chunk from an array of either float type: zeros after the first `available` values."""
    stored = Vector(array.dtype, CHUNK)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        limit = _repeated(builder, builder.trunc(args[2], _INT), CHUNK)
        wanted = builder.icmp_signed("<", _integers(range(CHUNK)), limit)
        operands = [_address(context, builder, signature, args, stored), _INT(4), wanted, stored.llvm(None)]
        values = _call(builder, f"llvm.masked.load.{stored.suffix}.p0", stored.llvm, operands)
        return values if stored == _CHUNK else builder.fpext(values, _CHUNK.llvm)

    return _CHUNK(array, types.intp, types.intp), generate


@intrinsic
def load_column(_: Any, array: Any, offset: Any) -> Any:
    """A tile of every CHUNK-th float32. It reads LANES * CHUNK values."""
    span = Vector(types.float32, LANES * CHUNK)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, signature, args, span), align=4)
        return builder.shuffle_vector(values, values, _integers(range(0, span.count, CHUNK)))

    return _TILE(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector, rounded to float32 if the array is."""
    stored = Vector(array.dtype, vector.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = args[2] if stored == vector else builder.fptrunc(args[2], stored.llvm)
        builder.store(values, _address(context, builder, signature, args, stored), align=4)

    return types.none(array, types.intp, vector), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can. So it may only screen: `fused` rounds alike everywhere."""
    return a(a, a, a), lambda _, builder, __, args: _call(builder, f"llvm.fmuladd.{a.suffix}", a.llvm, args)


def _select(order: str) -> Callable[..., Any]:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        a, b = (builder.bitcast(arg, ir.VectorType(_INT, LANES)) for arg in args)
        return builder.bitcast(builder.select(builder.icmp_signed(order, a, b), a, b), _TILE.llvm)

    return generate


@intrinsic
def least(_: Any, a: Any, b: Any) -> Any:
    """Of two tiles. It compares their bits, which is quicker, and wrong only where both are negative."""
    return _TILE(_TILE, _TILE), _select("<")


@intrinsic
def greatest(_: Any, a: Any, b: Any) -> Any:
    """The counterpart of `least`."""
    return _TILE(_TILE, _TILE), _select(">")


@intrinsic
def tagged(_: Any, tile: Any, mask: Any, tag: Any) -> Any:
    """The tile with the low bits in `mask` replaced by `tag`, which then follows it through comparisons."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        masks, tags = (_repeated(builder, builder.trunc(arg, _INT), LANES) for arg in args[1:])
        kept = builder.and_(builder.bitcast(args[0], masks.type), builder.not_(masks))
        return builder.bitcast(builder.or_(kept, tags), _TILE.llvm)

    return _TILE(_TILE, types.intp, types.intp), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a vector's values, by halves."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        values = args[0]
        while (count := values.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            values = builder.fadd(*(builder.shuffle_vector(values, values, _integers(h)) for h in halves))
        return builder.extract_element(values, _INT(0))

    return vector.dtype(vector), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring a value into the cache. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args, _CHUNK), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INT(0), _INT(3), _INT(1)])

    return types.none(array, types.intp), generate


@jit
def scratch(count: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    values = np.empty(count + LINE, dtype)
    for i in range(len(values)):
        values[i] = 0
    skip = (LINE - np.intp(values.ctypes.data) % LINE) // values.itemsize
    return values[skip : skip + count]
