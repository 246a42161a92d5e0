"""The nearest centre by Euclidean distance, at the speed of a float32 matrix product and exactly.

The answer is defined by `squared_gap`: float64, from uncentred differences, the earliest centre on a tie. So it
depends on the row alone. It is found by ranking the centres in float32, as |x|² + |c|² - 2 x·c about their
middle, a tile of rows at a time. Only a row whose ranking is within the rounding error is measured in float64.
"""

import numpy as np

from clustering.kernels.jit import Array, jit
from clustering.kernels.simd import (
    CHUNK,
    LANES,
    greatest,
    least,
    load,
    load_chunk,
    load_column,
    multiply_add,
    splat,
    store,
    tagged,
    total,
)

_STEP = 4  # centres scored at once: with a tile of two registers, eight sums keep both multipliers busy
_ROUNDING = 2.0**-24  # of float32
_ABSENT = 1e37  # the score of the centres that pad the last step
_SMALLEST, _LARGEST = 1e-30, 1e30  # scores outside this range may have underflowed or overflowed

ALL_ROWS = np.empty(0, np.int32)
NO_LABELS = np.empty(0, np.int32)
NO_VALUES = np.empty(0)


def frozen(values: Array, dtype: type | None = None) -> Array:
    """A read-only view in C order, so that kernels are compiled for one kind of array."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def nearest(x: Array, centres: Array) -> Array:
    """Each row's nearest centre, as int32."""
    labels = np.empty(len(x), np.int32)
    search(frozen(x), ALL_ROWS, np.array(centres, np.float64, order="C"), labels, NO_LABELS, NO_VALUES)
    return labels


def nearest_two(x: Array, centres: Array) -> tuple[Array, Array, Array]:
    """Each row's nearest centre, the distance to it, and the distance to the next (infinite if none)."""
    labels, runners_up = np.empty((2, len(x)), np.int32)
    search(frozen(x), ALL_ROWS, np.array(centres, np.float64, order="C"), labels, runners_up, NO_VALUES)
    first, second = squared_gaps(x, centres, labels), squared_gaps(x, centres, runners_up)
    if len(centres) == 1:
        second[:] = np.inf
    return labels, np.sqrt(first, out=first), np.sqrt(second, out=second)


def squared_gaps(x: Array, centres: Array, labels: Array) -> Array:
    """Each row's squared distance to centres[label]."""
    out = np.empty(len(x))
    _fill_gaps(frozen(x), np.array(centres, np.float64, order="C"), frozen(labels, np.int32), out)
    return out


@jit(inline=True)
def squared_gap(x: Array, i: int, centres: Array, j: int) -> float:
    """Between x[i] and centres[j]."""
    d = x.shape[1]
    squares = splat(0.0)
    for f in range(0, d, CHUNK):
        gap = load_chunk(x, i * d + f, d - f) - load_chunk(centres, j * d + f, d - f)
        squares = squares + gap * gap
    return total(squares)


@jit
def _fill_gaps(x: Array, centres: Array, labels: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] = squared_gap(x, i, centres, np.intp(labels[i]))


@jit
def _find_middle(centres: Array, middle: Array) -> float:
    """Set middle (d,) to a mean that far centres don't pull away. Returns their greatest offset from it."""
    k, d = centres.shape
    offsets = np.empty(k)
    for j in range(k):
        offsets[j] = 0.0
    limit = reach = 0.0
    for _ in range(3):
        count = 0
        for f in range(d):
            middle[f] = 0.0
        for j in range(k):
            if offsets[j] <= limit:
                count += 1
                for f in range(0, d, CHUNK):
                    store(middle, f, load(middle, f) + load_chunk(centres, j * d + f, d - f))
        for f in range(d):
            middle[f] /= count
        limit = reach = 0.0
        for j in range(k):
            offsets[j] = np.sqrt(squared_gap(centres, j, middle.reshape(1, -1), 0))
            limit += 1.5 * offsets[j] / k
            reach = offsets[j] if offsets[j] > reach else reach
    return reach


@jit
def _rank(staged: Array, d: int, table: Array, mask: int, tile: Array, ranked: Array) -> None:
    """ranked (4, LANES) = each staged row's three least scores, tagged with their centres, and its |x|²."""
    norms = splat(np.float32(0))
    for f in range(d):
        column = load_column(staged, f // CHUNK * CHUNK * LANES + f % CHUNK)
        store(tile, f * LANES, column)
        norms = multiply_add(column, column, norms)
    first = second = third = splat(np.float32(_ABSENT))
    for step in range(len(table)):
        a, b = norms + splat(table[step, d, 0]), norms + splat(table[step, d, 1])
        c, e = norms + splat(table[step, d, 2]), norms + splat(table[step, d, 3])
        for f in range(d):
            column = load(tile, f * LANES)
            a = multiply_add(column, splat(table[step, f, 0]), a)
            b = multiply_add(column, splat(table[step, f, 1]), b)
            c = multiply_add(column, splat(table[step, f, 2]), c)
            e = multiply_add(column, splat(table[step, f, 3]), e)
        j = step * _STEP
        for score in (
            tagged(a, mask, j),
            tagged(b, mask, j + 1),
            tagged(c, mask, j + 2),
            tagged(e, mask, j + 3),
        ):
            third = least(third, greatest(second, score))
            second = least(second, greatest(first, score))
            first = least(first, score)
    store(ranked, 0, first)
    store(ranked, LANES, second)
    store(ranked, 2 * LANES, third)
    store(ranked, 3 * LANES, norms)


@jit
def search(x: Array, rows: Array, centres: Array, labels: Array, runners_up: Array, floors: Array) -> None:
    """For x[rows] (or ALL_ROWS): the nearest of centres (k, d), and in each further output that isn't empty,
    the second nearest and a lower bound on the squared distance to it."""
    k, d = centres.shape
    width = (d + CHUNK - 1) // CHUNK * CHUNK
    middle = np.empty(width)
    for f in range(width):
        middle[f] = 0.0
    reach = _find_middle(centres, middle)
    reach = reach if reach > 0 else 1.0
    # table[step, :d, i] is -2c and table[step, d, i] is |c|², in units of the reach.
    table = np.empty(((k + _STEP - 1) // _STEP, d + 1, _STEP), np.float32)
    for j in range(len(table) * _STEP):
        norm = 0.0 if j < k else _ABSENT
        for f in range(d):
            value = (centres[j, f] - middle[f]) / reach if j < k else 0.0
            table[j // _STEP, f, j % _STEP] = -2 * value
            norm += value * value
        table[j // _STEP, d, j % _STEP] = norm
    mask = _STEP - 1
    while mask < k - 1:
        mask = 2 * mask + 1
    # A score errs by at most (d + 8) u (|x| + |c|)², and |c| <= |x| + distance. Its tag adds a relative error.
    per_norm = 8 * (d + 8) * _ROUNDING
    relative = (2 * (d + 8) + 4 * (mask + 1)) * _ROUNDING
    staged, tile = np.empty((width + 1) * LANES, np.float32), np.empty(d * LANES, np.float32)
    ranked = np.empty(4 * LANES, np.float32)
    tags, shrink = ranked.view(np.int32), splat(1 / reach)
    for lo in range(0, len(labels), LANES):
        count = LANES if lo + LANES <= len(labels) else len(labels) - lo
        for i in range(count):
            row = rows[lo + i] if len(rows) else lo + i
            for f in range(0, d, CHUNK):
                store(
                    staged,
                    f * LANES + i * CHUNK,
                    (load_chunk(x, row * d + f, d - f) - load(middle, f)) * shrink,
                )
        _rank(staged, d, table, mask, tile, ranked)
        for i in range(count):
            best, next_best = tags[i] & mask, tags[LANES + i] & mask
            norm = ranked[3 * LANES + i]
            error = per_norm * norm + _SMALLEST
            floor = (ranked[LANES + i] - error) * (1 - relative)
            top_two = norm < _LARGEST and k > 1
            sure = top_two and (ranked[i] + error) * (1 + relative) < floor
            floor *= reach * reach
            if len(runners_up) or not sure:
                ceiling = (ranked[LANES + i] + error) * (1 + relative)
                top_two = top_two and ceiling < (ranked[2 * LANES + i] - error) * (1 - relative)
                if not (sure and top_two):
                    row = rows[lo + i] if len(rows) else lo + i
                    low, high = (best, next_best) if best < next_best else (next_best, best)
                    best, next_best, nearest_gap, floor = 0, 0, np.inf, np.inf
                    for turn in range(2 if top_two else k):
                        j = (high if turn else low) if top_two else turn
                        gap = squared_gap(x, row, centres, j)
                        if gap < nearest_gap:
                            best, next_best, nearest_gap, floor = j, best, gap, nearest_gap
                        elif gap < floor:
                            next_best, floor = j, gap
            labels[lo + i] = best
            if len(runners_up):
                runners_up[lo + i] = next_best
            if len(floors):
                floors[lo + i] = floor
