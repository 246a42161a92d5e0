"""The nearest centre by Euclidean distance, at the speed of a float32 matrix product and exactly.

The answer is defined by `squared_distance`: float64, from uncentred differences, the earliest centre on
a tie. So it depends on the row alone. It is found by ranking the centres in float32, and only a row whose
ranking is within the rounding error is measured in float64.
"""

from typing import Any

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.ranking import (
    CEILING,
    FIELDS,
    FIRST,
    FIRST_DOUBT,
    FLOOR,
    LARGEST,
    SECOND,
    SECOND_DOUBT,
    rank,
    tabulate,
)
from clustering.simd.vectors import (
    AHEAD,
    CHUNK,
    LANES,
    LINE,
    load,
    load_chunk,
    prefetch,
    scratch,
    splat,
    store,
    total,
)

_STAGED_VALUES = 2000  # centred and rounded at a time: a quarter of the first-level cache
_ROWS_PER_DOUBT = 200  # with more doubts, ranking a third centre costs less than measuring them all

ALL_ROWS = np.empty(0, np.int32)
NO_LABELS = np.empty(0, np.int32)
NO_VALUES = np.empty(0)


def frozen(values: Array, dtype: type | None = None) -> Array:
    """A read-only view in C order, so that kernels are compiled for one kind of array."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def as_centres(points: Array, x: Array) -> Array:
    """A float64 copy for the kernels, which check no shapes themselves."""
    if points.shape[1] != x.shape[1]:
        raise ValueError(f"The centres have {points.shape[1]} features, but the rows have {x.shape[1]}.")
    return np.array(points, np.float64, order="C")


def nearest(x: Array, centres: Array) -> Array:
    """Each row's nearest centre, as int32."""
    labels = np.empty(len(x), np.int32)
    search(frozen(x), ALL_ROWS, as_centres(centres, x), labels, NO_LABELS, NO_VALUES)
    return labels


def nearest_two(x: Array, centres: Array) -> tuple[Array, Array, Array]:
    """Each row's nearest centre, the distance to it, and the distance to the next (infinite if none)."""
    labels, runners_up = np.empty((2, len(x)), np.int32)
    search(frozen(x), ALL_ROWS, as_centres(centres, x), labels, runners_up, NO_VALUES)
    first, second = squared_distances(x, centres, labels), squared_distances(x, centres, runners_up)
    if len(centres) == 1:
        second[:] = np.inf
    return labels, np.sqrt(first, out=first), np.sqrt(second, out=second)


def squared_distances(x: Array, centres: Array, labels: Array) -> Array:
    """Each row's squared distance to centres[label]."""
    out = np.empty(len(x))
    _fill_squares(frozen(x), as_centres(centres, x), frozen(labels, np.int32), out)
    return out


@jit(inline=True, borrow=True)
def offsets_at(x: Array, i: int, centres: Array, j: int, f: int, count: int) -> Any:
    """A chunk of x[i] - centres[j], for `count` columns from f. A constant count needs no mask."""
    d = x.shape[1]
    prefetch(x, i * d + f + AHEAD)
    return load_chunk(x, i * d + f, count) - load_chunk(centres, j * d + f, count)


@jit(inline=True)
def squared_distance(x: Array, i: int, centres: Array, j: int) -> float:
    """Between x[i] and centres[j]."""
    squares, f, last = splat(0.0), 0, (x.shape[1] - 1) & -CHUNK
    while f < last:
        offset = offsets_at(x, i, centres, j, f, CHUNK)
        squares, f = squares + offset * offset, f + CHUNK
    offset = offsets_at(x, i, centres, j, last, x.shape[1] - last)
    return total(squares + offset * offset)


@jit(inline=True)
def prefetch_row(x: Array, i: int) -> None:
    d = x.shape[1]
    for f in range(0, d, LINE // 4):  # a constant step, as a variable one costs each row a division
        prefetch(x, i * d + f)
    prefetch(x, i * d + d - 1)  # a row seldom starts on a cache line


@jit
def _fill_squares(x: Array, centres: Array, labels: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] = squared_distance(x, i, centres, np.intp(labels[i]))


@jit
def _measure(x: Array, row: int, centres: Array, one: int, other: int) -> tuple[int, int, float, float]:
    """The nearest two centres and their squared distances: of `one` and `other`, or of all if equal."""
    best, next_best, square, next_square = 0, 0, np.inf, np.inf
    lo, hi = (one, other) if one < other else (other, one)
    for j in range(len(centres)) if lo == hi else range(lo, hi + 1, hi - lo):
        this = squared_distance(x, row, centres, j)
        if this < square:
            best, next_best, square, next_square = j, best, this, square
        elif this < next_square:
            next_best, next_square = j, this
    return best, next_best, square, next_square


@jit
def search(x: Array, rows: Array, centres: Array, labels: Array, runners_up: Array, limits: Array) -> None:
    """For x[rows] (or ALL_ROWS): the nearest of centres (k, d). Either further output may be empty.

    `runners_up` gets the second nearest. `limits` gets two values a row: one above the squared distance to the
    nearest, and one below that to the second.
    """
    n, d = len(labels), centres.shape[1]
    middle, unit, table, mask = tabulate(centres)
    span = LANES * (1 + _STAGED_VALUES // (LANES * len(middle)))
    staged, tile = scratch(span * len(middle) + CHUNK, np.float32), scratch(d * LANES, np.float32)
    ranked = scratch(FIELDS * span, np.float32).reshape(FIELDS, span)
    tags, shrink = ranked.view(np.int32), splat(1 / unit)
    # Unless the second nearest is wanted, a doubt about it doesn't count.
    last_doubt = SECOND_DOUBT if len(runners_up) else FIRST_DOUBT
    deep, doubted = len(runners_up) > 0, 0
    for lo in range(0, n, span):
        count = span if lo + span <= n else n - lo
        for f in range(0, d, CHUNK):
            origin = load(middle, f)
            for i in range(count):
                row = rows[np.uint64(lo + i)] if len(rows) else lo + i
                store(staged, f * span + i * CHUNK, (load_chunk(x, row * d + f, d - f) - origin) * shrink)
        for first in range(0, count, LANES):
            ahead = lo + span + first
            for i in range(ahead, ahead + LANES if len(rows) and ahead + LANES <= n else 0):
                prefetch_row(x, rows[np.uint64(i)])
            for line in range(0 if len(rows) else LANES * d * x.itemsize // LINE):
                prefetch(x, ahead * d + line * (LINE // x.itemsize))
            rank(staged, first, table, mask, deep, tile, ranked)
        doubts = 0
        for i in range(count):
            labels[np.uint64(lo + i)] = tags[FIRST, i] & mask
            doubts += not ((ranked[FIRST_DOUBT, i] < 0) & (ranked[last_doubt, i] < 0))
        doubted += doubts
        deep |= doubted * _ROWS_PER_DOUBT > lo + count + _ROWS_PER_DOUBT
        for i in range(count if len(runners_up) else 0):
            runners_up[np.uint64(lo + i)] = tags[SECOND, i] & mask
        for i in range(count if len(limits) else 0):
            limits[np.uint64(2 * (lo + i))] = ranked[CEILING, i] * unit * unit
            limits[np.uint64(2 * (lo + i) + 1)] = ranked[FLOOR, i] * unit * unit
        for i in range(count if doubts else 0):
            if not ((ranked[FIRST_DOUBT, i] < 0) & (ranked[last_doubt, i] < 0)):
                one, other = tags[FIRST, i] & mask, tags[SECOND, i] & mask
                if not (ranked[SECOND_DOUBT, i] < 0 and ranked[SECOND, i] < LARGEST):
                    other = one
                row = rows[lo + i] if len(rows) else lo + i
                best, next_best, square, next_square = _measure(x, row, centres, one, other)
                labels[lo + i] = best
                if len(runners_up):
                    runners_up[lo + i] = next_best
                if len(limits):
                    limits[2 * (lo + i)], limits[2 * (lo + i) + 1] = square, next_square
