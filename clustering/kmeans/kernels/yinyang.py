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
    squared_distance,
    squared_distances,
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
        (rows, found), limits = np.empty((2, len(x)), np.int32), np.empty(2 * len(x))
        if old is None:
            search(x, ALL_ROWS, centres, labels, NO_LABELS, limits)
            _fill_floors(limits, floors)
            return Bounds(labels, floors)
        labels[:], squares = old.labels, squared_distances(x, centres, old.labels)
        _lower(frozen(old.limits), frozen(self.drifts), floors)
        for group, bounds in enumerate(floors):
            if size := _list_doubtful(bounds, squares, rows):
                members = np.flatnonzero(groups == group)
                search(x, rows, centres[members], found[:size], NO_LABELS, limits)
                _adopt(x, centres, groups, members, rows[:size], found, limits, labels, squares, floors)
        return Bounds(labels, floors)


@jit
def _fill_floors(limits: Array, floors: Array) -> None:
    for i in range(floors.shape[1]):
        for group in range(len(floors)):
            floors[group, i] = floor_of(limits[2 * i + 1])


@jit
def _lower(old: Array, drifts: Array, floors: Array) -> None:
    for group in range(len(floors)):
        for i in range(floors.shape[1]):
            floors[group, i] = (old[group, i] - drifts[group]) * BELOW - TINY


@jit
def _list_doubtful(floors: Array, squares: Array, rows: Array) -> int:
    size = 0
    for i in range(len(floors)):
        rows[np.uint64(size)] = i
        size += not squares[i] < np.float64(floors[i]) * abs(floors[i])
    return size


@jit
def _adopt(
    x: Array,
    centres: Array,
    groups: Array,
    members: Array,
    rows: Array,
    found: Array,
    limits: Array,
    labels: Array,
    squares: Array,
    floors: Array,
) -> None:
    """Take in the search of one group: its nearest member, and a squared bound on the others."""
    group = groups[members[0]]
    for p in range(len(rows)):
        i, j = np.intp(rows[p]), members[found[p]]
        bound, own = limits[2 * p + 1], labels[i]
        if p + _SOON < len(rows) and members[found[p + _SOON]] != labels[rows[p + _SOON]]:
            prefetch_row(x, rows[p + _SOON])
        if j != own:
            square = squared_distance(x, i, centres, j)
            if square < squares[i] or (square == squares[i] and j < own):
                left = floor_of(squares[i])
                floors[groups[own], i] = left if left < floors[groups[own], i] else floors[groups[own], i]
                labels[i], squares[i] = j, square
            else:
                bound = square
        floors[group, i] = floor_of(bound)
