"""Each row's three nearest centres in float32, as |x|² + |c|² - 2 x·c, with a bound on the error.

This is a matrix product that keeps only its least values, so that nothing of size rows x centres is written.
Rows and centres are taken about the centres' middle, in a unit that keeps their squares within float32.
"""

import numpy as np

from clustering.jit import Array, jit
from clustering.simd.vectors import (
    CHUNK,
    LANES,
    greatest,
    least,
    load,
    load_chunk,
    load_column,
    multiply_add,
    scratch,
    splat,
    store,
    tagged,
    total,
)

# What `rank` writes for each row: the two least scores, each with its centre's number in the low bits; bounds
# above the first and below the second; and for each, a value that is negative only if its place is sure.
FIRST, SECOND, CEILING, FLOOR, FIRST_DOUBT, SECOND_DOUBT, FIELDS = range(7)
LARGEST = 1e30  # a score above this belongs to no centre, or may have overflowed

_STEP = 4  # centres scored at once: with a tile of two registers, eight sums keep both multipliers busy
_ROUNDING = 2.0**-24  # of float32
_UNDERFLOW = 1e-30  # more than a score can lose to it
_ABSENT = 1e37  # the score of the centres that pad the last step
_TRIMMINGS, _TRIM_FROM = 3, 1.5  # rounds of leaving out the centres beyond this many mean offsets


@jit
def tabulate(centres: Array) -> tuple[Array, float, Array, int]:
    """The middle (padded to whole chunks), the unit, the table, and a mask that covers a centre's number.

    table[step, :d, i] is -2c and table[step, d, i] is |c|². The middle is a mean that far centres don't pull
    away, because the error grows with a row's distance from it.
    """
    k, d = centres.shape
    middle, offsets = scratch((d + CHUNK - 1) // CHUNK * CHUNK, np.float64), scratch(k, np.float64)
    limit = unit = 0.0
    for _ in range(_TRIMMINGS):
        for f in range(0, d, CHUNK):
            chunk, count = splat(0.0), 0
            for j in range(k):
                if offsets[j] <= limit:
                    chunk, count = chunk + load_chunk(centres, j * d + f, d - f), count + 1
            store(middle, f, chunk * splat(1 / count))
        limit = unit = 0.0
        for j in range(k):
            chunk = splat(0.0)
            for f in range(0, d, CHUNK):
                offset = load_chunk(centres, j * d + f, d - f) - load(middle, f)
                chunk = chunk + offset * offset
            offsets[j] = np.sqrt(total(chunk))
            limit += _TRIM_FROM * offsets[j] / k
            unit = offsets[j] if offsets[j] > unit else unit
    unit = unit if unit > 0 else 1.0
    table = np.empty(((k + _STEP - 1) // _STEP, d + 1, _STEP), np.float32)
    for j in range(len(table) * _STEP):
        step, place = j // _STEP, j % _STEP
        for f in range(d):
            table[step, f, place] = (centres[j, f] - middle[f]) * (-2 / unit) if j < k else 0.0
        table[step, d, place] = (offsets[j] / unit) * (offsets[j] / unit) if j < k else _ABSENT
    mask = _STEP - 1
    while mask < k - 1:
        mask = 2 * mask + 1
    return middle, unit, table, mask


@jit(inline=True)
def rank(staged: Array, at: int, table: Array, mask: int, deep: bool, tile: Array, ranked: Array) -> None:
    """Fill ranked (FIELDS, span) for the LANES rows from `at` of staged (chunks, span, CHUNK).

    Unless `deep`, no third score is kept, so the second place is never sure.
    """
    d, span = table.shape[1] - 1, ranked.shape[1]
    norms = splat(np.float32(0))
    for f in range(d):
        column = load_column(staged, (f // CHUNK * span + at) * CHUNK + f % CHUNK)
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
        a, b, c, e = tagged(a, mask, j), tagged(b, mask, j + 1), tagged(c, mask, j + 2), tagged(e, mask, j + 3)
        # Merged as sorted pairs, fewer comparisons wait on one another.
        for low, high in ((least(a, b), greatest(a, b)), (least(c, e), greatest(c, e))):
            if deep:
                third = least(third, least(greatest(second, low), greatest(first, high)))
            second = least(least(second, high), greatest(first, low))
            first = least(first, low)
    # A score errs by at most (d + 8) u (|x| + |c|)², and |c| <= |x| + distance. Its tag adds a relative error.
    error = multiply_add(norms, splat(np.float32(8 * (d + 8) * _ROUNDING)), splat(np.float32(_UNDERFLOW)))
    relative = (2 * (d + 8) + 4 * (mask + 1)) * _ROUNDING
    above, below = splat(np.float32(1 + relative)), splat(np.float32(1 - relative if relative < 1 else 0))
    ceiling, floor = (first + error) * above, (second - error) * below
    third = third if deep else second
    store(ranked, FIRST * span + at, first)
    store(ranked, SECOND * span + at, second)
    store(ranked, CEILING * span + at, ceiling)
    store(ranked, FLOOR * span + at, floor)
    store(ranked, FIRST_DOUBT * span + at, ceiling - floor)
    store(ranked, SECOND_DOUBT * span + at, (second + error) * above - (third - error) * below)
