"""One point against a step of 32 others that are stored by column, in float64 and in registers throughout."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from clustering.jit import Array, jit
from clustering.simd.functions import fused
from clustering.simd.vectors import CHUNK, load, splat, store

STEP = 4 * CHUNK
"""The values in four chunks: enough independent sums to keep the multipliers busy."""
TAG_BITS = 2**11 - 1
"""The low bits of a float64 that `least_tagged` gives up, leaving it twelve digits."""

_BITS = ir.VectorType(ir.IntType(64), CHUNK)


@intrinsic
def least_tagged(_: Any, p: Any, q: Any, r: Any, s: Any) -> Any:
    """The least value in four chunks, as int64 with its place in TAG_BITS. Floats from 0 sort as their bits."""

    def generate(_: Any, builder: Any, __: Any, chunks: Any) -> Any:
        tagged = [
            builder.or_(
                builder.and_(builder.bitcast(chunk, _BITS), _BITS([~TAG_BITS] * CHUNK)),
                _BITS(list(range(i * CHUNK, (i + 1) * CHUNK))),
            )
            for i, chunk in enumerate(chunks)
        ]
        lesser = functools.reduce(lambda a, b: builder.select(builder.icmp_signed("<", a, b), a, b), tagged)
        kind, name = ir.FunctionType(_BITS.element, [_BITS]), f"llvm.vector.reduce.smin.v{CHUNK}i64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [lesser])

    return types.int64(p, q, r, s), generate


@intrinsic
def any_negative(_: Any, p: Any, q: Any, r: Any, s: Any) -> Any:
    """Whether any value in four chunks is below 0."""

    def generate(_: Any, builder: Any, __: Any, chunks: Any) -> Any:
        below = [builder.fcmp_ordered("<", chunk, chunk.type(None)) for chunk in chunks]
        mask = builder.bitcast(functools.reduce(builder.or_, below), ir.IntType(CHUNK))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(p, q, r, s), generate


@jit(inline=True, borrow=True)
def squared_distances(columns: Array, at: int, room: int, point: Array) -> tuple[Any, Any, Any, Any]:
    """From point (d,) to STEP slots, as four chunks. Their first column starts `at`, and the next `room` on."""
    p = q = r = s = splat(0.0)
    for f in range(np.uint64(len(point))):
        value = splat(point[f])
        a, b = load(columns, at) - value, load(columns, at + CHUNK) - value
        c, d = load(columns, at + 2 * CHUNK) - value, load(columns, at + 3 * CHUNK) - value
        p, q = fused(a, a, p), fused(b, b, q)
        r, s = fused(c, c, r), fused(d, d, s)
        at += room
    return p, q, r, s


@jit(inline=True, borrow=True)
def load_step(values: Array, at: int) -> tuple[Any, Any, Any, Any]:
    return (
        load(values, at),
        load(values, at + CHUNK),
        load(values, at + 2 * CHUNK),
        load(values, at + 3 * CHUNK),
    )


@jit(inline=True, borrow=True)
def store_step(values: Array, at: int, chunks: tuple[Any, Any, Any, Any]) -> None:
    for i, chunk in enumerate(chunks):
        store(values, at + i * CHUNK, chunk)
