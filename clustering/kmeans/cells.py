"""The quick search for very many centres, by a hierarchy of two levels, on the workers.

A few centres cut the rows into cells, and the summary is shuffled so that each worker holds whole cells. A cell
gets centres in proportion to its SSE, and is searched alone. Rounds across the cells' borders then follow, in
which the rows that a centre had in its cell meet the centres nearest to it, from any cell.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustering.blocks import Blocks, add, concatenate, generator
from clustering.jit import Array
from clustering.kmeans import quick
from clustering.kmeans.kernels.rounds import move_centres, move_rows
from clustering.kmeans.partition import Partition, Points, shortlists
from clustering.neighbours.quantised import Quantised

CENTRES_PER_CELL = 256
_SHARDS = 16  # each returns sums for most centres, so more would cost more than they spread
_NEARBY, _ROUNDS = 64, 5


class _Shard(NamedTuple):
    """The rows of some cells."""

    points: Points
    cells: Array
    squares: Array
    """To the cells' centres."""


class _Homes(NamedTuple):
    """A shard's part in the rounds."""

    own: Array
    """The centres of its cells."""
    groups: Array
    """Each row's place among those, which stays as its cell's search left it."""
    labels: Array
    nearby: Array | None = None


class _Changes(NamedTuple):
    """To the sums of the clusters that gained or lost rows."""

    clusters: Array
    sums: Array
    weights: Array
    sse: float


@dataclass(frozen=True, eq=False)
class Cells:
    shards: Blocks[_Shard]
    top: Quantised
    sse: Array
    room: Array
    """The most centres that each cell can take."""
    n_rows: int
    pilot: Points

    @staticmethod
    def of(sketch: Blocks[Points], pilot: Points, count: int, seed: int) -> "Cells":
        """One pass."""
        top = quick.partition(pilot, min(count, len(pilot.w)), generator(seed, "cells"))
        centres = top.centres.take(np.flatnonzero(top.weights))
        shares = np.cumsum(top.weights[top.weights > 0]) / top.weights.sum()
        places = np.unique(np.minimum(shares * _SHARDS, _SHARDS - 1).astype(int), return_inverse=True)[1]
        shards = sketch.map(_located, centres).shuffle(_dealt, _joined, int(places.max()) + 1, places).persist()
        sse, room, n_rows = shards.reduce(_measure, add, len(places))
        return Cells(shards, centres, sse, room, n_rows, pilot)

    def search(self, k: int, seed: int, start: Quantised | None = None) -> quick.Found | None:
        """None if fewer than k rows differ."""
        if start is not None:
            cells = shortlists(start, np.arange(k), self.top, 1)[0][:, 0]
            changes, homes = self.shards.scan(_adopt, _merged, start, cells)
        elif self.room.sum() < k:
            return None
        else:
            changes, homes = self.shards.scan(_solve, _merged, _allotted(self.sse, self.room, k), seed)
        sums, weights = np.zeros((k, changes.sums.shape[1])), np.zeros(k)
        centres = Quantised.of(sums) if start is None else start.take(np.arange(k))
        for turn in range(_ROUNDS + 1):
            if turn:
                changes, homes = self.shards.scan(_round, _merged, homes, centres, weights.copy())
            sums[changes.clusters] += changes.sums
            weights[changes.clusters] += changes.weights
            filled = np.flatnonzero(weights > 1e-9 * weights.mean())  # else what is left is rounding
            centres = centres.take(np.arange(k))
            overshoot = quick.OVERSHOOT if start is None and 0 < turn < _ROUNDS else 0.0
            move_centres(sums, weights, filled, self.pilot.pole, overshoot, *centres)
        owners, witnesses = self.shards.reduce(_witnesses, concatenate, homes, centres)
        owners, firsts = np.unique(owners, return_index=True)
        if start is None and len(owners) < k:
            return None
        known = centres.take(np.arange(k))  # a previous centre that has lost its rows stands for itself
        known.put(owners, witnesses.take(firsts))
        return quick.witnessed(quick.Found(centres, weights, changes.sse), known, self.pilot.rows)


def _allotted(sse: Array, room: Array, k: int) -> Array:
    """k centres, in proportion to the cells' SSE: at least one for a cell with rows, and at most its room."""
    counts = np.minimum(room, 1)
    while left := k - counts.sum():
        wishes = np.where(counts < room, sse + 1e-300, 0)
        due = np.diff(np.rint(np.cumsum(wishes) / np.cumsum(wishes)[-1] * left), prepend=0)
        counts = np.minimum(counts + due.astype(int), room)
    return counts


def _located(points: Points, top: Quantised) -> _Shard:
    found, scores = shortlists(points.rows, np.arange(len(points.w)), top, 1)
    return _Shard(points, found[:, 0], scores[:, 0])


def _dealt(block: _Shard, part: int, places: Array) -> _Shard:
    kept = np.flatnonzero(places[block.cells] == part)
    return _Shard(block.points.take(kept), block.cells[kept], block.squares[kept])


def _joined(parts: list[_Shard]) -> _Shard:
    return _Shard(Points.join([part.points for part in parts]), *concatenate([part[1:] for part in parts]))


def _measure(shard: _Shard, count: int) -> tuple[Array, Array, int]:
    # Rows at different distances from their cell's centre differ.
    distinct = np.unique(shard.cells.astype(np.int64) << 32 | shard.squares.view(np.uint32)) >> 32
    sse = np.bincount(shard.cells, shard.points.w * shard.squares, count)
    return sse, np.bincount(distinct, minlength=count), len(shard.cells)


def _solve(shard: _Shard, counts: Array, seed: int) -> tuple[_Changes, _Homes]:
    labels, firsts = np.empty(len(shard.cells), np.int32), np.cumsum(counts) - counts
    for cell in np.unique(shard.cells).tolist():
        members = np.flatnonzero(shard.cells == cell)
        solved = quick.partition(shard.points.take(members), counts[cell], generator(seed, "cell", cell))
        labels[members] = firsts[cell] + solved.labels
    return _housed(shard, labels)


def _adopt(shard: _Shard, centres: Quantised, cells: Array) -> tuple[_Changes, _Homes]:
    """Each row goes to the nearest of its cell's centres, or of all if its cell has none."""
    labels = np.empty(len(shard.cells), np.int32)
    for cell in np.unique(shard.cells):
        members, own = (
            np.flatnonzero(shard.cells == cell),
            np.flatnonzero((cells == cell) | (cell not in cells)),
        )
        labels[members] = own[shortlists(shard.points.rows, members, centres.take(own), 1)[0][:, 0]]
    return _housed(shard, labels)


def _housed(shard: _Shard, labels: Array) -> tuple[_Changes, _Homes]:
    own, groups = np.unique(labels, return_inverse=True)
    return _changes(shard.points, np.full_like(labels, -1), labels, 0), _Homes(
        own, groups.astype(np.int32), labels
    )


def _round(shard: _Shard, homes: _Homes, centres: Quantised, weights: Array) -> tuple[_Changes, _Homes]:
    nearby = homes.nearby
    if nearby is None:
        nearby = shortlists(centres, homes.own, centres, min(_NEARBY, len(weights)))[0]
    state = Partition(shard.points, centres)
    state.labels, state.weights = homes.labels, weights
    state.search_nearby(nearby, homes.groups)
    labels = state.chosen(homes.groups)[0]
    changes = _changes(shard.points, homes.labels, labels, float(state.sse().sum()))
    return changes, homes._replace(labels=labels, nearby=nearby)


def _changes(points: Points, old: Array, new: Array, sse: float) -> _Changes:
    changed = old != new
    clusters = np.setdiff1d(np.concatenate([old[changed], new[changed]]), [-1])
    old, new = (
        np.where(changed & (at >= 0), np.searchsorted(clusters, at), -1).astype(np.int32) for at in (old, new)
    )
    sums, weights = np.zeros((len(clusters), points.rows.words.shape[1])), np.zeros(len(clusters))
    rows = np.flatnonzero(changed).astype(np.uint32)
    move_rows(*points.rows[:2], points.w, rows, old, new, 0, len(clusters), sums, weights)
    return _Changes(clusters, sums, weights, sse)


def _merged(parts: list[_Changes]) -> _Changes:
    clusters = np.unique(np.concatenate([part.clusters for part in parts]))
    sums, weights = np.zeros((len(clusters), parts[0].sums.shape[1])), np.zeros(len(clusters))
    for part in parts:
        at = np.searchsorted(clusters, part.clusters)
        sums[at] += part.sums
        weights[at] += part.weights
    return _Changes(clusters, sums, weights, sum(part.sse for part in parts))


def _witnesses(shard: _Shard, homes: _Homes, centres: Quantised) -> tuple[Array, Quantised]:
    """For each of the shard's centres, the nearest of the rows that it first had."""
    state = Partition(shard.points, centres)
    state.search_nearby(homes.own[:, None].astype(np.int32), homes.groups)
    return homes.own, shard.points.rows.take(
        quick.closest_members(homes.groups, state.scores[:, 0], len(homes.own))
    )
