"""The answers of `nearest`, about twice as fast where rows are wide and centres are many.

Centres are shortlisted in 16-bit integers, with a bound on the error. Those that the bound can't tell apart are
measured in float64, and rows whose whole shortlists are in doubt go to the float32 search.
"""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours import nearest as ranked
from clustering.neighbours.nearest import NO_LABELS, NO_VALUES, as_centres, frozen, squared_distance
from clustering.neighbours.quantised import Quantised, quantise, score_limit, score_room
from clustering.neighbours.screened import Centres, fill_screened

_FEWEST_FEATURES, _LEAST_WORK = 96, 2**15  # below them, picking the least scores costs more than integers save
_MOST_FEATURES = 2**16  # so that rounding can't lengthen a row past 16 bits
_MOST_RANKED = 4096  # centres for the float32 search, whose scores give up a bit for each doubling
_FEWEST_ROWS = 64  # that repay quantising the centres
_SPARE, _LONG_LIST = 2, 24  # places in a shortlist beyond those wanted; and in all, at a second try
_STAGED_ROWS = 192  # quantised at a time, so that they are still in the cache when they are measured


def is_wide(k: int, d: int) -> bool:
    return d <= _MOST_FEATURES and (
        k > _MOST_RANKED or (d >= _FEWEST_FEATURES and k >= 64 and k * d >= _LEAST_WORK)
    )


def nearest(x: Array, centres: Array) -> Array:
    """Each row's nearest centre, as int32."""
    if len(x) < _FEWEST_ROWS or not is_wide(*centres.shape):
        return ranked.nearest(x, centres)
    return _search(x, centres, 1)[0][0]


def nearest_two(x: Array, centres: Array) -> tuple[Array, Array, Array]:
    """Each row's nearest centre, the distance to it, and the distance to the next (infinite if none)."""
    if len(x) < _FEWEST_ROWS or not is_wide(*centres.shape):
        return ranked.nearest_two(x, centres)
    labels, squares = _search(x, centres, 2)
    return labels[0], np.sqrt(squares[0]), np.sqrt(squares[1])


def lifted(x: Array, centres: Array, prices: Array) -> tuple[Array, Array]:
    """Rows and centres with one more feature, which adds to a squared distance its price above the least."""
    _fill_padded(frozen(x), rows := np.empty((len(x), x.shape[1] + 1), x.dtype))
    return rows, np.column_stack([centres, np.sqrt(prices - prices.min())])


@jit
def _fill_padded(x: Array, rows: Array) -> None:
    """NumPy takes several times as long over short rows."""
    d = np.uint64(x.shape[1])
    for i in range(np.uint64(len(x))):
        for f in range(d):
            rows[i, f] = x[i, f]
        rows[i, d] = 0


def _search(x: Array, centres: Array, wanted: int) -> tuple[Array, Array]:
    """(wanted, n): the nearest centres; and if two are wanted, their squared distances."""
    as_centres(centres[:1], x)  # checks the width
    x, centres = frozen(x), frozen(centres, np.float64)
    some = centres[:: -(-len(centres) // 32)]  # any point among them will do, and any unit near their spread
    origin, unit = some.mean(axis=0), float(np.ptp(some, axis=0).max()) or 1.0
    rounded = Quantised.of(centres, origin, unit)
    labels, squares = np.full((wanted, len(x)), -1, np.int32), np.empty((wanted, len(x)))
    if np.isfinite(rounded.squares).all():
        staged = Quantised.empty(_STAGED_ROWS, x.shape[1])
        _fill_nearest(x, centres, origin, unit, *staged, Centres.of(rounded, wanted), labels, squares)
    if len(left := np.flatnonzero(labels[0] < 0).astype(np.int32)):
        found = np.empty((wanted, len(left)), np.int32)
        ranked.search(
            x, left, as_centres(centres, x), found[0], found[1] if wanted > 1 else NO_LABELS, NO_VALUES
        )
        labels[:, left] = found
        squares[:, left] = [ranked.squared_distances(x[left], centres, own) for own in found]
    return labels, squares


@jit
def _fill_nearest(
    x: Array,
    centres: Array,
    origin: Array,
    unit: float,
    words: Array,
    scales: Array,
    lengths: Array,
    rounded: Centres,
    labels: Array,
    squares: Array,
) -> None:
    """A row whose shortlist may lack a wanted centre gets a longer one. If that may too, it is left."""
    wanted, room, rows = len(labels), score_room(), np.empty(len(words), np.int32)
    screen = True
    for lo in range(0, len(x), len(rows)):
        count = min(len(rows), len(x) - lo)
        quantise(x[lo : lo + count], origin, unit, words, scales, lengths)
        for p in range(count):
            rows[p] = p
        for size in (wanted + _SPARE, _LONG_LIST):
            found, scores = np.empty((count, size), np.int32), np.empty((count, size), np.float32)
            screen &= fill_screened(words, scales, lengths, rows[:count], rounded, screen, room, found, scores)
            count = 0
            for p in range(len(found)):
                limit, rivals, i = (
                    score_limit(scores[p, wanted - 1], lengths[rows[p]], rounded.error),
                    0,
                    lo + rows[p],
                )
                for place in range(size):
                    rivals += not scores[p, place] > limit
                if rivals == size:
                    rows[count], count = rows[p], count + 1
                    continue
                best, next_best, square, next_square = found[p, 0], found[p, 0], np.inf, np.inf
                for place in range(rivals if rivals > 1 else 0):
                    j = found[p, place]
                    this = squared_distance(x, i, centres, np.intp(j))
                    if this < square or (this == square and j < best):
                        best, next_best, square, next_square = j, best, this, square
                    elif this < next_square:
                        next_best, next_square = j, this
                labels[wanted - 1, i], squares[wanted - 1, i] = next_best, next_square
                labels[0, i], squares[0, i] = best, square
