"""Kernels that keep each query's k closest rows: `found` (queries, k) and their `squares`, ascending.

A tie goes to the least row number. Only float64 differences decide, so BLAS's rounding changes no result.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from clustering.jit import Array, jit
from clustering.neighbours.nearest import prefetch_row, squared_distance
from clustering.simd.functions import at_most
from clustering.simd.vectors import LANES, load, splat

PADDING = 32  # values after the last norm, since a tile of at most this many is read whole
_QUERIES, _ROWS = 256, 512  # of one product, which then stays in the L2 cache
_FAR = 1e12  # queries are clipped to this many times a list's extent: that only lowers a bound
_UNDERFLOW = 1e-30


@jit(inline=True, borrow=True)
def offer(found: Array, squares: Array, query: int, row: int, square: float) -> None:
    q, at, one = np.uint64(query), np.uint64(found.shape[1] - 1), np.uint64(1)
    if square < squares[q, at] or (square == squares[q, at] and row < found[q, at]):
        while at and square < squares[q, at - one]:
            found[q, at], squares[q, at], at = found[q, at - one], squares[q, at - one], at - one
        while at and square == squares[q, at - one] and row < found[q, at - one]:
            found[q, at], squares[q, at], at = found[q, at - one], square, at - one
        found[q, at], squares[q, at] = row, square


@jit(inline=True)
def _least_norm(square: float, width: int) -> float:
    """A squared length, less its share of all that float32 can lose of a squared distance."""
    return square * (1 - (width + 16) * 2.0**-23) - _UNDERFLOW


@jit
def stage(points: Array, starts: Array, centres: Array, staged: Array, norms: Array, units: Array) -> None:
    """Each list's rows about its centre, in a unit that keeps them within float32, and their norms."""
    for group in range(len(centres)):
        extent = 0.0
        for i in range(starts[group], starts[group + 1]):
            extent = max(extent, squared_distance(points, i, centres, group))
        units[group] = np.sqrt(extent) if extent > 0 else 1.0
        for i in range(starts[group], starts[group + 1]):
            for f in range(points.shape[1]):
                staged[i, f] = (points[i, f] - centres[group, f]) * (-2 / units[group])
            norms[i] = _least_norm(
                squared_distance(points, i, centres, group) / units[group] ** 2, points.shape[1]
            )


@jit(fast=True)
def _stage_query(query: Array, centre: Array, scale: float, out: Array) -> float:
    square = 0.0
    for f in range(len(query)):
        value = min(max((query[f] - centre[f]) * scale, -_FAR), _FAR)
        out[f], square = value, square + value * value
    return _least_norm(square, len(query))


@jit
def search_lists(
    lists: tuple[Array, ...], queries: Array, askers: Array, bounds: Array, found: Array, squares: Array
) -> None:
    """Offer the rows of list g to the queries askers[bounds[g] : bounds[g + 1]].

    A float32 product gives a bound below each distance, and only a row that it can't rule out is measured.
    """
    points, numbers, starts, centres, staged, norms, units = lists
    tile, own_norms = np.empty((_QUERIES, points.shape[1]), np.float32), np.empty(_QUERIES)
    room, last = np.zeros(_QUERIES * _ROWS + PADDING, np.float32), found.shape[1] - 1
    for group in range(len(centres)):
        shrink = (1 + 1e-6) / units[group] ** 2
        for first in range(bounds[group], bounds[group + 1], _QUERIES):
            m = min(_QUERIES, bounds[group + 1] - first)
            for q in range(m):
                own_norms[q] = _stage_query(
                    queries[askers[first + q]], centres[group], 1 / units[group], tile[q]
                )
            for lo in range(starts[group], starts[group + 1], _ROWS):
                count = min(_ROWS, starts[group + 1] - lo)
                np.dot(tile[:m], staged[lo : lo + count].T, room[: m * count].reshape(m, count))
                for q in range(m):
                    query = askers[first + q]
                    limit = np.float32(squares[query, last] * shrink - own_norms[q])
                    for at in range(0, count, LANES):
                        bits = at_most(load(room, q * count + at) + load(norms, lo + at), splat(limit))
                        while bits:
                            j, bits = at + trailing_zeros(bits), bits & (bits - 1)
                            if j < count and room[q * count + j] + norms[lo + j] <= limit:
                                square = squared_distance(queries, query, points, lo + j)
                                offer(found, squares, query, numbers[lo + j], square)
                                limit = np.float32(squares[query, last] * shrink - own_norms[q])


@jit(borrow=True)
def measure_again(points: Array, queries: Array, candidates: Array, found: Array, squares: Array) -> None:
    """The closest of each query's candidates. Both are places in `points`."""
    for q in range(len(queries)):
        for j in range(candidates.shape[1]):
            prefetch_row(points, candidates[q, min(j + 1, candidates.shape[1] - 1)])
            offer(
                found,
                squares,
                q,
                candidates[q, j],
                squared_distance(points, queries[q], points, candidates[q, j]),
            )


@jit
def least_of_rows(table: Array, found: Array, squares: Array) -> None:
    """From a table (queries, rows) of distances."""
    for q in range(len(table)):
        for j in range(table.shape[1]):
            offer(found, squares, q, j, table[q, j])


@jit
def fill_unit(x: Array, out: Array) -> None:
    """Rows at length 1. One of zeros gets the last axis of out (n, d + 1), as in `Metric.embed`."""
    origin = np.zeros((1, x.shape[1]))
    for i in range(len(x)):
        length = np.sqrt(squared_distance(x, i, origin, 0))
        out[i, -1], scale = length == 0, 1 / length if length > 0 else 0.0
        for f in range(x.shape[1]):
            out[i, f] = x[i, f] * scale


@jit
def fill_means(points: Array, labels: Array, centres: Array) -> None:
    """Each centre becomes the mean of its rows, if it has any."""
    sums, counts = np.zeros(centres.shape), np.zeros(len(centres))
    for i in range(len(points)):
        label = labels[i]
        counts[label] += 1
        for f in range(points.shape[1]):
            sums[label, f] += points[i, f] - centres[label, f]
    for label in range(len(centres)):
        for f in range(points.shape[1]):
            centres[label, f] += sums[label, f] / max(counts[label], 1)
