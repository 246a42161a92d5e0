"""Nearest centres again after the centres moved, skipping what the triangle inequality rules out.

Each row keeps a lower bound on its distance to each group of other centres (Yinyang k-means: Ding et al., 2015;
with one group, Hamerly, 2010). Only a group whose bound has sunk to the row's own distance is searched. The
labels are exactly those of `nearest`.
"""

from typing import NamedTuple

import numpy as np

from clustering.kernels.jit import Array, jit
from clustering.kernels.nearest import ALL_ROWS, NO_LABELS, frozen, search, squared_gap, squared_gaps
from clustering.kernels.simd import CHUNK, prefetch

_SOON = 8  # rows ahead to fetch
_BELOW, _TINY, _HUGE = 1 - 2.0**-22, 1e-37, 1e38  # keep a bound true when it is rounded to float32


class Bounds(NamedTuple):
    labels: Array
    floors: Array
    """(groups, rows) float32: no centre of the group is nearer, the row's own aside."""


def first_bounds(x: Array, centres: Array, n_groups: int) -> Bounds:
    labels, squares = np.empty(len(x), np.int32), np.empty(len(x))
    search(frozen(x), ALL_ROWS, np.array(centres), labels, NO_LABELS, squares)
    floors = np.empty((n_groups, len(x)), np.float32)
    _fill_floors(squares, floors)
    return Bounds(labels, floors)


def next_bounds(x: Array, centres: Array, groups: Array, drifts: Array, old: Bounds) -> Bounds:
    """`groups` (k,) numbers each centre's group, and `drifts` has the farthest move within each group."""
    x, centres, groups = frozen(x), np.array(centres), np.array(groups)
    if len(drifts) == 1 and _mostly_doubtful(x, centres, drifts[0], old):
        return first_bounds(x, centres, 1)
    labels, floors = old.labels.copy(), np.empty_like(old.floors)
    gaps = squared_gaps(x, centres, labels)
    _lower(frozen(old.floors), frozen(drifts), floors)
    (rows, found), squares = np.empty((2, len(x)), np.int32), np.empty(len(x))
    for group, bounds in enumerate(floors):
        if size := _list_doubtful(bounds, gaps, rows):
            members = np.flatnonzero(groups == group)
            search(x, rows, centres[members], found[:size], NO_LABELS, squares)
            _adopt(x, centres, groups, members, rows[:size], found, squares, labels, gaps, floors)
    return Bounds(labels, floors)


def _mostly_doubtful(x: Array, centres: Array, drift: float, old: Bounds) -> bool:
    """Whether a sample shows that searching every row is quicker than picking rows out."""
    some = slice(None, None, len(x) // 256 + 1)
    doubtful = np.sqrt(squared_gaps(x[some], centres, old.labels[some])) + drift >= old.floors[0, some]
    return bool(2 * doubtful.sum() > len(doubtful))


@jit(inline=True)
def _below(distance: float) -> float:
    return (distance if distance < _HUGE else _HUGE) * _BELOW - _TINY


@jit(inline=True)
def _floor(square: float) -> float:
    return _below(np.sqrt(square if square > 0 else 0.0))


@jit
def _fill_floors(squares: Array, floors: Array) -> None:
    for group in range(len(floors)):
        for i in range(len(squares)):
            floors[group, i] = _floor(squares[i])


@jit
def _lower(old: Array, drifts: Array, floors: Array) -> None:
    for group in range(len(floors)):
        drift = drifts[group] / _BELOW
        for i in range(floors.shape[1]):
            floors[group, i] = _below(old[group, i] - drift)


@jit
def _list_doubtful(floors: Array, gaps: Array, rows: Array) -> int:
    size = 0
    for i in range(len(floors)):
        rows[np.uint64(size)] = i
        size += not gaps[i] < np.float64(floors[i]) * abs(floors[i])
    return size


@jit
def _adopt(
    x: Array,
    centres: Array,
    groups: Array,
    members: Array,
    rows: Array,
    found: Array,
    squares: Array,
    labels: Array,
    gaps: Array,
    floors: Array,
) -> None:
    """Take in the search of one group: its nearest member, and a squared bound on the others."""
    group, d = groups[members[0]], x.shape[1]
    for p in range(len(rows)):
        i, j = np.intp(rows[p]), members[found[p]]
        square, own = squares[p], labels[i]
        if p + _SOON < len(rows) and members[found[p + _SOON]] != labels[rows[p + _SOON]]:
            for f in range(0, d, CHUNK):
                prefetch(x, rows[p + _SOON] * d + f)
        if j != own:
            gap = squared_gap(x, i, centres, j)
            if gap < gaps[i] or (gap == gaps[i] and j < own):
                left = _floor(gaps[i])
                floors[groups[own], i] = left if left < floors[groups[own], i] else floors[groups[own], i]
                labels[i], gaps[i] = j, gap
            else:
                square = gap
        floors[group, i] = _floor(square)
