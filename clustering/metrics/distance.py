"""Every metric, in float64 from uncentred differences, vectorised across a tile of rows."""

import math
from typing import Any, TypeAlias

import numpy as np

from clustering.jit import Array, jit
from clustering.simd.functions import absolute, if_above, quotient, root
from clustering.simd.vectors import CHUNK, load, load_chunk, scratch, splat, store

EUCLIDEAN, MANHATTAN, MINKOWSKI, CHEBYSHEV, COSINE, HAVERSINE, HAMMING, JACCARD, GOWER = range(9)
NUMERIC, NOMINAL, ASYMMETRIC = range(3)  # how Gower compares a column
TILE = 256  # rows of a tile: 16 features of it fill a 32 kB L1 cache
_TILE_VALUES = 16 * TILE  # a tile of wider rows is shortened to this
_GROUP = 4 * CHUNK  # rows whose sums stay in registers
_PARALLEL = 1e-28  # a cosine distance below this is the rounding left by scaling two parallel rows
_MOST_PRODUCTS = 32  # a whole power up to this is cheaper by multiplying than by `pow`

# The metric's code; minkowski's p or haversine's radius; each column's kind; each column's weight.
Measure: TypeAlias = tuple[int, float, Array, Array]


@jit(borrow=True)
def distances_from(measure: Measure, point: Array, columns: Array, lo: int, hi: int, out: Array) -> None:
    """out[0, :hi - lo] = distances from point (d,) to rows lo..hi of columns (d, n).

    Both are embedded (`Metric.embed`), so cosine and haversine are functions of a Euclidean chord. Arrays are
    in C order, and out is written up to the next multiple of 32 values. Sums run in column order without
    fused operations, so a distance is the same wherever the row lies.
    """
    code, parameter, kinds, weights = measure
    stride, zero, one = columns.shape[1], splat(0.0), splat(1.0)
    for at in range(lo, hi, _GROUP):
        a = b = c = d = zero
        if (code == EUCLIDEAN) | (code == COSINE) | (code == HAVERSINE):
            for f in range(len(point)):
                p, q, r, s = _offsets(columns, f * stride + at, hi - at, point[f])
                a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
            if code != COSINE:
                a, b, c, d = root(a), root(b), root(c), root(d)
        elif code == MANHATTAN:
            for f in range(len(point)):
                p, q, r, s = _offsets(columns, f * stride + at, hi - at, point[f])
                a, b, c, d = a + p, b + q, c + r, d + s
        elif code == CHEBYSHEV:
            for f in range(len(point)):
                p, q, r, s = _offsets(columns, f * stride + at, hi - at, point[f])
                a, b = if_above(p, a, p, a), if_above(q, b, q, b)
                c, d = if_above(r, c, r, c), if_above(s, d, s, d)
        elif code == MINKOWSKI:
            for f in range(len(point)):
                p, q, r, s = _offsets(columns, f * stride + at, hi - at, point[f])
                a, b = a + _power(p, parameter, out, at - lo), b + _power(q, parameter, out, at - lo)
                c, d = c + _power(r, parameter, out, at - lo), d + _power(s, parameter, out, at - lo)
        else:
            wa = wb = wc = wd = zero
            for f in range(len(point)):
                p, q, r, s = _offsets(columns, f * stride + at, hi - at, point[f])
                cap = splat(1.0 if kinds[f] == NUMERIC else 0.0)
                rule = (
                    splat(weights[f]),
                    cap,
                    splat(0.0 if (kinds[f] == ASYMMETRIC) & (point[f] == 0) else -1.0),
                )
                (a, wa), (b, wb) = _compared(a, wa, p, rule), _compared(b, wb, q, rule)
                (c, wc), (d, wd) = _compared(c, wc, r, rule), _compared(d, wd, s, rule)
            unknown = one if code == GOWER else zero  # the distance of rows with nothing to compare
            a, b = if_above(wa, zero, quotient(a, wa), unknown), if_above(wb, zero, quotient(b, wb), unknown)
            c, d = if_above(wc, zero, quotient(c, wc), unknown), if_above(wd, zero, quotient(d, wd), unknown)
        store(out, at - lo, a)
        store(out, at - lo + CHUNK, b)
        store(out, at - lo + 2 * CHUNK, c)
        store(out, at - lo + 3 * CHUNK, d)
    if code == COSINE:
        for i in range(hi - lo):
            out[0, i] = 0.0 if out[0, i] < _PARALLEL else 0.5 * out[0, i]
    elif code == HAVERSINE:
        for i in range(hi - lo):
            out[0, i] = 2 * parameter * math.asin(1.0 if out[0, i] > 2 else 0.5 * out[0, i])
    elif code == MINKOWSKI:
        for i in range(hi - lo):
            out[0, i] = out[0, i] ** (1 / parameter)


@jit(inline=True, borrow=True)
def _offsets(columns: Array, at: int, available: int, value: float) -> tuple[Any, Any, Any, Any]:
    """How far a group of rows lies from `value`, in one column."""
    values = splat(value)
    return (
        absolute(load_chunk(columns, at, available) - values),
        absolute(load_chunk(columns, at + CHUNK, available - CHUNK) - values),
        absolute(load_chunk(columns, at + 2 * CHUNK, available - 2 * CHUNK) - values),
        absolute(load_chunk(columns, at + 3 * CHUNK, available - 3 * CHUNK) - values),
    )


@jit(inline=True)
def _compared(total: Any, compared: Any, offset: Any, rule: tuple[Any, Any, Any]) -> tuple[Any, Any]:
    """Add a column to Gower's sums. An offset above `cap` is a full mismatch. Only one above `least` counts."""
    weight, cap, least = rule
    term = if_above(offset, cap, weight, weight * offset)
    return if_above(offset, least, total + term, total), if_above(offset, least, compared + weight, compared)


@jit(borrow=True)
def _power(base: Any, exponent: float, room: Array, at: int) -> Any:
    if (exponent <= _MOST_PRODUCTS) & (exponent == int(exponent)):
        product = base
        for _ in range(1, int(exponent)):
            product = product * base
        return product
    store(room, at, base)
    for i in range(at, at + CHUNK):
        room[0, i] **= exponent
    return load(room, at)


@jit
def _new_tile(width: int) -> Array:
    """Room for as many transposed rows as the L1 cache holds, and for at least a group."""
    rows = TILE
    while rows > _GROUP and rows * width > _TILE_VALUES:
        rows //= 2
    return scratch(width * rows, np.float64).reshape(width, rows)


@jit
def fill_pairwise(measure: Measure, points: Array, columns: Array, out: Array) -> None:
    """out (m, n) = distances from points (m, d) to the rows of columns (d, n)."""
    tile, found, n = _new_tile(len(columns)), np.empty((2, TILE)), columns.shape[1]
    step, origin = tile.shape[1], np.int64(0)  # not a literal, for which `distances_from` would compile again
    for lo in range(0, n, step):
        at, m = np.uint64(lo), step if lo + step < n else n - lo
        for f in range(len(columns)):
            for i in range(np.uint64(m)):
                tile[f, i] = columns[f, at + i]
        for j in range(len(points)):
            distances_from(measure, points[j], tile, origin, m, found)
            for i in range(np.uint64(m)):
                out[j, at + i] = found[0, i]


@jit
def fill_nearest_two(
    measure: Measure, x: Array, references: Array, index: Array, first: Array, second: Array
) -> None:
    """For each row of x (n, d): its nearest reference (the earliest, on a tie) and the two least distances."""
    tile, found = _new_tile(x.shape[1]), np.empty((2, TILE))
    step, origin = tile.shape[1], np.int64(0)
    for lo in range(0, len(x), step):
        at, m = np.uint64(lo), step if lo + step < len(x) else len(x) - lo
        for i in range(np.uint64(m)):
            index[at + i], first[at + i], second[at + i] = 0, np.inf, np.inf
            for f in range(x.shape[1]):
                tile[f, i] = x[at + i, f]
        for j in range(len(references)):
            distances_from(measure, references[j], tile, origin, m, found)
            for i in range(np.uint64(m)):
                distance, best, runner_up, nearest = found[0, i], first[at + i], second[at + i], index[at + i]
                loser = best if distance < best else distance
                second[at + i] = loser if loser < runner_up else runner_up
                index[at + i] = j if distance < best else nearest
                first[at + i] = distance if distance < best else best
