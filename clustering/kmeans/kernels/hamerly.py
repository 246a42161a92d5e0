"""Nearest centres again after the centres moved, with one upper and one lower bound a row (Hamerly, 2010).

Only a row whose bounds have met is searched. The labels are exactly those of `nearest`.

Departure: the paper lowers every bound by the farthest move of any centre. But a centre at distance g from the
row's own is at least g - upper from the row, so it can take at most upper + lower - g off the lower bound. A
table holds the worst case for each cluster and each size of upper + lower, so far moves disturb few rows.
"""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array, jit
from clustering.kmeans.kernels.bounds import BELOW, TINY, Bounds, floor_of
from clustering.neighbours.nearest import ALL_ROWS, NO_LABELS, as_centres, frozen, search, squared_distance

# A size is the leading bits of a float32: 16 to a doubling, for 8 doublings from the nearest other centre.
_DROPPED_BITS, _SIZES = 19, 128
_ABOVE = 1 / BELOW


class Moves(NamedTuple):
    """How the centres moved since the last bounds were taken."""

    drifts: Array
    """(k,)"""
    smallest: Array
    """(k,): the size in each cluster's first column of `losses`."""
    losses: Array
    """(k, _SIZES): the most that a lower bound can lose."""

    @staticmethod
    def of(centres: Array, drifts: Array) -> "Moves":
        moves = Moves(drifts * _ABOVE, np.empty(len(centres), np.int64), np.zeros((len(centres), _SIZES)))
        _tabulate(np.array(centres), np.empty(len(centres)), *moves)
        return moves

    def advance(self, x: Array, centres: Array, old: Bounds | None) -> Bounds:
        """`limits` is (rows, 2): above the distance to the row's centre, and below that to any other."""
        new = Bounds(np.empty(len(x), np.int32), np.empty((len(x), 2), np.float32))
        rows, size = ALL_ROWS, len(x)
        if old is not None:
            rows = np.empty(len(x), np.int32)
            size = _loosen(*map(frozen, (*self, *old)), *new, rows)
        found, squares = np.empty(size, np.int32), np.empty(2 * size)
        search(frozen(x), rows, as_centres(centres, x), found, NO_LABELS, squares)
        _adopt(rows, found, squares, *new)
        return new


@jit(inline=True)
def _size(length: float) -> np.int32:
    return np.float32(length).view(np.int32) >> _DROPPED_BITS


@jit
def _tabulate(centres: Array, apart: Array, drifts: Array, smallest: Array, losses: Array) -> None:
    for own in range(len(centres)):
        closest = np.inf
        for j in range(len(centres)):
            apart[j] = np.sqrt(squared_distance(centres, own, centres, j)) * BELOW if j != own else np.inf
            closest = apart[j] if apart[j] < closest else closest
        smallest[own] = _size(closest)
        for j in range(len(centres)):
            column = _size(apart[j]) - smallest[own]
            for at in range(column if column < _SIZES else _SIZES - 1, _SIZES if j != own else 0):
                top = np.int32((smallest[own] + at + 1) << _DROPPED_BITS).view(np.float32)
                whole = at == _SIZES - 1 or not top - apart[j] < drifts[j]
                loss = drifts[j] if whole else top - apart[j]
                losses[own, at] = loss if loss > losses[own, at] else losses[own, at]
                if whole:
                    break
        for at in range(1, _SIZES):
            if losses[own, at] < losses[own, at - 1]:
                losses[own, at] = losses[own, at - 1]


@jit
def _loosen(
    drifts: Array,
    smallest: Array,
    losses: Array,
    old_labels: Array,
    old_limits: Array,
    labels: Array,
    limits: Array,
    rows: Array,
) -> int:
    """Carry the bounds over, and list the rows whose bounds meet. Returns their count."""
    size = 0
    for i in range(len(labels)):
        own = np.uint32(old_labels[i])
        upper, lower = (old_limits[i, 0] + drifts[own]) * _ABOVE, old_limits[i, 1]
        column = _size(upper + lower) - smallest[own]
        column = column if column > 0 else 0
        lower = (lower - losses[own, np.uint64(column if column < _SIZES else _SIZES - 1)]) * BELOW - TINY
        labels[i], limits[i, 0], limits[i, 1] = own, upper, lower
        rows[np.uint64(size)] = i
        size += not upper < lower
    return size


@jit
def _adopt(rows: Array, found: Array, squares: Array, labels: Array, limits: Array) -> None:
    """Take in a search. `squares` is used up."""
    for p in range(len(found)):  # apart from the scattered writes, so that the roots vectorise
        squares[2 * p], squares[2 * p + 1] = (
            np.sqrt(squares[2 * p]) * _ABOVE + TINY,
            floor_of(squares[2 * p + 1]),
        )
    for p in range(len(found)):
        i = np.uint64(rows[p] if len(rows) else p)
        labels[i], limits[i, 0], limits[i, 1] = found[p], squares[2 * p], squares[2 * p + 1]
