"""Every metric, in float64 from uncentred differences, vectorised across a tile of rows."""

import math
from typing import TypeAlias

import numpy as np

from clustering.kernels.jit import Array, jit

EUCLIDEAN, MANHATTAN, MINKOWSKI, CHEBYSHEV, COSINE, HAVERSINE, HAMMING, JACCARD, GOWER = range(9)
NUMERIC, NOMINAL, ASYMMETRIC = range(3)  # how Gower compares a column
TILE = 256  # rows of a tile: 16 features of it fill a 32 kB L1 cache
_TILE_VALUES = 2**15  # a tile of wide rows is shortened to this, and so stays in the L2 cache
_TINY = 5e-324  # the least positive number
_PARALLEL = 1e-28  # a cosine distance below this is the rounding left by scaling two parallel rows
_MOST_PRODUCTS = 32  # a whole power up to this is cheaper by multiplying than by `pow`

# The metric's code; minkowski's p or haversine's radius; each column's kind; each column's weight.
Measure: TypeAlias = tuple[int, float, Array, Array]


@jit
def distances_from(measure: Measure, point: Array, columns: Array, lo: int, hi: int, out: Array) -> None:
    """out[0, :hi - lo] = distances from point (d,) to rows lo..hi of columns (d, n). out[1] is scratch.

    Both are embedded (`Metric.embed`), so cosine and haversine are functions of a Euclidean chord.
    Sums run in column order without fused operations: a distance never depends on the row's place.
    """
    code, parameter, kinds, weights = measure
    # Unsigned indices need no test for negatives, which lets the loops vectorise without slicing.
    at, m = np.uint64(lo), np.uint64(hi - lo)
    chord = (code == EUCLIDEAN) | (code == COSINE) | (code == HAVERSINE)
    for i in range(m):
        out[0, i] = 0.0
    if code >= HAMMING:
        for i in range(m):
            out[1, i] = 0.0
    in_fours = len(point) // 4 * 4 if chord else 0
    for f in range(0, in_fours, 4):
        v0, v1, v2, v3 = point[f], point[f + 1], point[f + 2], point[f + 3]
        for i in range(m):
            a, b = columns[f, at + i] - v0, columns[f + 1, at + i] - v1
            c, d = columns[f + 2, at + i] - v2, columns[f + 3, at + i] - v3
            out[0, i] = out[0, i] + a * a + b * b + c * c + d * d
    for f in range(in_fours, len(point)):
        value = point[f]
        if chord:
            for i in range(m):
                gap = columns[f, at + i] - value
                out[0, i] += gap * gap
        elif code == MANHATTAN:
            for i in range(m):
                out[0, i] += abs(columns[f, at + i] - value)
        elif code == CHEBYSHEV:
            for i in range(m):
                gap = abs(columns[f, at + i] - value)
                out[0, i] = gap if gap > out[0, i] else out[0, i]
        elif code == MINKOWSKI:
            for i in range(m):
                out[0, i] += _power(abs(columns[f, at + i] - value), parameter)
        else:
            # A gap above `cap` is a full mismatch. One below `least`, or NaN, is no comparison at all.
            weight, cap = weights[f], 1.0 if kinds[f] == NUMERIC else 0.0
            least = _TINY if (kinds[f] == ASYMMETRIC) & (value == 0) else 0.0
            for i in range(m):
                gap = abs(columns[f, at + i] - value)
                out[0, i] += weight * (1.0 if gap > cap else gap) if gap >= least else 0.0
                out[1, i] += weight if gap >= least else 0.0
    if code == EUCLIDEAN:
        for i in range(m):
            out[0, i] = math.sqrt(out[0, i])
    elif code == COSINE:
        for i in range(m):
            out[0, i] = 0.0 if out[0, i] < _PARALLEL else 0.5 * out[0, i]
    elif code == HAVERSINE:
        for i in range(m):
            sine = 0.5 * math.sqrt(out[0, i])
            out[0, i] = 2 * parameter * math.asin(1.0 if sine > 1 else sine)
    elif code == MINKOWSKI:
        for i in range(m):
            out[0, i] = out[0, i] ** (1 / parameter)
    elif code >= HAMMING:
        nothing_shared = 1.0 if code == GOWER else 0.0
        for i in range(m):
            share = out[0, i] / out[1, i]
            out[0, i] = share if out[1, i] > 0 else nothing_shared


@jit(inline=True)
def _power(base: float, exponent: float) -> float:
    if (exponent > _MOST_PRODUCTS) | (exponent != int(exponent)):
        return base**exponent
    product = base
    for _ in range(1, int(exponent)):
        product *= base
    return product


@jit(inline=True)
def _tile_rows(width: int) -> int:
    return TILE if width * TILE <= _TILE_VALUES else TILE // 4


@jit
def fill_pairwise(measure: Measure, points: Array, columns: Array, out: Array) -> None:
    """out (m, n) = distances from points (m, d) to the rows of columns (d, n)."""
    tile, n, step = np.empty((2, TILE)), columns.shape[1], _tile_rows(len(columns))
    for lo in range(0, n, step):
        hi = lo + step if lo + step < n else n
        for j in range(len(points)):
            distances_from(measure, points[j], columns, lo, hi, tile)
            for i in range(np.uint64(hi - lo)):
                out[j, np.uint64(lo) + i] = tile[0, i]


@jit
def fill_nearest_two(
    measure: Measure, x: Array, references: Array, index: Array, first: Array, second: Array
) -> None:
    """For each row of x (n, d): its nearest reference (the earliest, on a tie) and the two least distances."""
    step = _tile_rows(x.shape[1])
    # The padding keeps a transposed row's values from all falling into the same cache sets.
    columns, tile = np.empty((x.shape[1], step + 8)), np.empty((2, TILE))
    origin = np.int64(0)  # not a literal, for which `distances_from` would be compiled again
    for lo in range(0, len(x), step):
        at, m = np.uint64(lo), step if lo + step < len(x) else len(x) - lo
        for i in range(np.uint64(m)):
            index[at + i], first[at + i], second[at + i] = 0, np.inf, np.inf
            for f in range(x.shape[1]):
                columns[f, i] = x[at + i, f]
        for j in range(len(references)):
            distances_from(measure, references[j], columns, origin, m, tile)
            for i in range(np.uint64(m)):
                gap, best, runner_up, nearest = tile[0, i], first[at + i], second[at + i], index[at + i]
                loser = best if gap < best else gap
                second[at + i] = loser if loser < runner_up else runner_up
                index[at + i] = j if gap < best else nearest
                first[at + i] = gap if gap < best else best
