"""Nearest centres again after the centres moved, for many centres in many dimensions (Ding et al., 2015).

Each row keeps a lower bound on its distance to each group of other centres. Only a group whose bound has sunk
to the row's own distance is searched. The labels are exactly those of `nearest`.
"""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array, jit
from clustering.kmeans.kernels.bounds import BELOW, TINY, Bounds, floor_of
from clustering.neighbours.nearest import (
    ALL_ROWS,
    NO_LABELS,
    as_centres,
    frozen,
    prefetch_row,
    search,
    squared_gap,
    squared_gaps,
)

_SOON = 8  # rows ahead to fetch


class GroupMoves(NamedTuple):
    """How the centres moved since the last bounds were taken."""

    groups: Array
    """(k,): each centre's group."""
    drifts: Array
    """The farthest move within each group."""

    @staticmethod
    def of(groups: Array, drifts: Array) -> "GroupMoves":
        farthest = np.zeros(groups.max() + 1)
        np.maximum.at(farthest, groups, drifts / BELOW)
        return GroupMoves(groups, farthest)

    def advance(self, x: Array, centres: Array, old: Bounds | None) -> Bounds:
        """`limits` is (groups, rows): no centre of the group is nearer, the row's own aside."""
        x, centres, groups = frozen(x), as_centres(centres, x), frozen(self.groups)
        labels, floors = np.empty(len(x), np.int32), np.empty((len(self.drifts), len(x)), np.float32)
        (rows, found), squares = np.empty((2, len(x)), np.int32), np.empty(2 * len(x))
        if old is None:
            search(x, ALL_ROWS, centres, labels, NO_LABELS, squares)
            _fill_floors(squares, floors)
            return Bounds(labels, floors)
        labels[:], gaps = old.labels, squared_gaps(x, centres, old.labels)
        _lower(frozen(old.limits), frozen(self.drifts), floors)
        for group, bounds in enumerate(floors):
            if size := _list_doubtful(bounds, gaps, rows):
                members = np.flatnonzero(groups == group)
                search(x, rows, centres[members], found[:size], NO_LABELS, squares)
                _adopt(x, centres, groups, members, rows[:size], found, squares, labels, gaps, floors)
        return Bounds(labels, floors)


@jit
def _fill_floors(squares: Array, floors: Array) -> None:
    for i in range(floors.shape[1]):
        for group in range(len(floors)):
            floors[group, i] = floor_of(squares[2 * i + 1])


@jit
def _lower(old: Array, drifts: Array, floors: Array) -> None:
    for group in range(len(floors)):
        for i in range(floors.shape[1]):
            floors[group, i] = (old[group, i] - drifts[group]) * BELOW - TINY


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
    group = groups[members[0]]
    for p in range(len(rows)):
        i, j = np.intp(rows[p]), members[found[p]]
        square, own = squares[2 * p + 1], labels[i]
        if p + _SOON < len(rows) and members[found[p + _SOON]] != labels[rows[p + _SOON]]:
            prefetch_row(x, rows[p + _SOON])
        if j != own:
            gap = squared_gap(x, i, centres, j)
            if gap < gaps[i] or (gap == gaps[i] and j < own):
                left = floor_of(gaps[i])
                floors[groups[own], i] = left if left < floors[groups[own], i] else floors[groups[own], i]
                labels[i], gaps[i] = j, gap
            else:
                square = gap
        floors[group, i] = floor_of(square)
