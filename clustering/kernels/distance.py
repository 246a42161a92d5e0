"""Every metric, in float64 from uncentred differences, vectorised across a tile of rows."""

from typing import TypeAlias

import numpy as np

from clustering.kernels.jit import Array, jit

EUCLIDEAN, MANHATTAN, MINKOWSKI, CHEBYSHEV, COSINE, HAVERSINE, HAMMING, JACCARD, GOWER = range(9)
NUMERIC, NOMINAL, ASYMMETRIC = range(3)  # how Gower compares a column
TILE = 256  # rows of a tile: 16 features of it fill a 32 kB L1 cache

# The metric's code; minkowski's p or haversine's radius; each column's kind; each column's weight.
Measure: TypeAlias = tuple[int, float, Array, Array]


@jit
def _add_gower(kind: int, weight: float, value: float, column: Array, total: Array, compared: Array) -> None:
    if np.isnan(value):
        return
    for i in range(len(total)):
        gap = abs(column[i] - value)
        term = min(gap, 1.0) if kind == NUMERIC else (1.0 if gap > 0 else 0.0)
        skip = np.isnan(gap) | ((kind == ASYMMETRIC) & (value == 0) & (gap == 0))
        total[i] += 0.0 if skip else weight * term
        compared[i] += 0.0 if skip else weight


@jit
def distances_from(measure: Measure, point: Array, columns: Array, lo: int, hi: int, out: Array) -> None:
    """out[0, :hi - lo] = distances from point (d,) to rows lo..hi of columns (d, n). out[1] is scratch.

    Both are embedded (`Metric.embed`), so cosine and haversine are functions of a Euclidean chord.
    """
    code, parameter, kinds, weights = measure
    m = hi - lo
    total, compared = out[0, :m], out[1, :m]
    for i in range(m):
        total[i] = compared[i] = 0.0
    for f in range(len(point)):
        value, column, weight = point[f], columns[f, lo:hi], weights[f]
        if code in (EUCLIDEAN, COSINE, HAVERSINE):
            for i in range(m):
                total[i] += (column[i] - value) * (column[i] - value)
        elif code == MANHATTAN:
            for i in range(m):
                total[i] += abs(column[i] - value)
        elif code == MINKOWSKI:
            for i in range(m):
                total[i] += abs(column[i] - value) ** parameter
        elif code == CHEBYSHEV:
            for i in range(m):
                total[i] = max(total[i], abs(column[i] - value))
        else:
            _add_gower(kinds[f], weight, value, column, total, compared)
    if code == EUCLIDEAN:
        for i in range(m):
            total[i] = np.sqrt(total[i])
    elif code == COSINE:
        for i in range(m):
            total[i] *= 0.5
    elif code == HAVERSINE:
        for i in range(m):
            total[i] = 2 * parameter * np.arcsin(min(1.0, 0.5 * np.sqrt(total[i])))
    elif code == MINKOWSKI:
        for i in range(m):
            total[i] = total[i] ** (1 / parameter)
    elif code >= HAMMING:
        nothing_shared = 1.0 if code == GOWER else 0.0
        for i in range(m):
            total[i] = total[i] / compared[i] if compared[i] > 0 else nothing_shared


@jit
def fill_pairwise(measure: Measure, points: Array, columns: Array, out: Array) -> None:
    """out (m, n) = distances from points (m, d) to the rows of columns (d, n)."""
    tile = np.empty((2, TILE))
    n = columns.shape[1]
    for lo in range(0, n, TILE):
        hi = min(lo + TILE, n)
        for j in range(len(points)):
            distances_from(measure, points[j], columns, lo, hi, tile)
            row = out[j, lo:hi]
            for i in range(hi - lo):
                row[i] = tile[0, i]


@jit
def fill_nearest_two(
    measure: Measure, x: Array, references: Array, index: Array, first: Array, second: Array
) -> None:
    """For each row of x (n, d): its nearest reference (the earliest, on a tie) and the two least distances."""
    columns, tile = np.empty((x.shape[1], TILE)), np.empty((2, TILE))
    for lo in range(0, len(x), TILE):
        m = min(TILE, len(x) - lo)
        nearest, best, runner_up = index[lo : lo + m], first[lo : lo + m], second[lo : lo + m]
        for i in range(m):
            nearest[i], best[i], runner_up[i] = 0, np.inf, np.inf
            for f in range(x.shape[1]):
                columns[f, i] = x[lo + i, f]
        for j in range(len(references)):
            distances_from(measure, references[j], columns, 0, m, tile)
            for i in range(m):
                gap = tile[0, i]
                runner_up[i] = min(runner_up[i], max(gap, best[i]))
                nearest[i] = j if gap < best[i] else nearest[i]
                best[i] = min(gap, best[i])
