"""Lloyd's algorithm (1982) over all rows: a pass labels them and sums each cluster, in O(n k d) at most.

Per-row bounds spare most of the search where there is room to keep them. They can't change a result: the labels
are exact either way, and the sums are taken afresh in each pass.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Blocks, Rows, add, concatenate, generator, runtime
from clustering.jit import Array
from clustering.kmeans.centres import moved_centres, resolution
from clustering.kmeans.kernels.bounds import Bounds
from clustering.kmeans.kernels.hamerly import Moves
from clustering.kmeans.kernels.yinyang import GroupMoves
from clustering.kmeans.solution import Problem, finite_sse
from clustering.neighbours.nearest import frozen, nearest, squared_gaps
from clustering.summaries.sums import Sums, cluster_sums

_ROUNDING_GAIN = 1e-24  # of the SSE: what moving to an unchanged mean can seem to gain
# A row's search takes about k (d + 6) operations. Bounds pay only where that is well above the cost of keeping
# them, and where it is moderate, only once a fit has outlasted its first passes.
_RANKING_WORK, _LEAST_WORK, _WORK_BEFORE_BOUNDS = 6, 700, 4_000
_LEAST_PASS_WORK = 2**24  # below it, a pass takes under a millisecond anyway
_GROUP_WORK = 8192  # centres times features in a group: far more than it costs to pick a row out for it
_FEATURES_PER_GROUP = 4  # keeps the bounds to a quarter of the rows' size


class Refined(NamedTuple):
    centres: Array
    n_iter: int
    labels: Blocks[Array]
    """Lazy."""


class _Labeller:
    """Passes that label every row, with the bounds that one leaves to the next."""

    def __init__(self, rows: Rows, centres: Array) -> None:
        self.rows, self.last = rows, centres
        self.bounds: Blocks[Bounds] | None = None
        self.groups = _group(centres)
        self.nbytes = rows.n_rows * 4 * (int(self.groups.max()) + 3)
        self.work, self.spent = len(centres) * (rows.n_features + _RANKING_WORK), 0
        worthwhile = self.work >= _LEAST_WORK and rows.n_rows * self.work >= _LEAST_PASS_WORK
        self.bounded = worthwhile and runtime().fits(2 * self.nbytes)  # the old and the new

    def sums(self, centres: Array) -> Sums:
        self.spent += self.work
        if not self.bounded or self.spent < _WORK_BEFORE_BOUNDS:
            return self.rows.reduce(block_sums, add, centres)
        sums, self.bounds = self.rows.blocks.scan(
            _bounded_sums, add, centres, self._moves(centres), self.bounds
        )
        self.last = centres
        return sums

    def labels(self, centres: Array) -> Blocks[Array]:
        if self.bounds is None or len(centres) != len(self.last):
            return self.rows.blocks.map(_labels, centres)
        labels = self.rows.blocks.map(_bounded_labels, centres, self._moves(centres), self.bounds)
        runtime().reserve(labels, self.nbytes)
        return labels

    def _moves(self, centres: Array) -> Moves | GroupMoves:
        drifts = np.linalg.norm(centres - self.last, axis=1)
        return GroupMoves.of(self.groups, drifts) if self.groups.any() else Moves.of(centres, drifts)


def lloyd(rows: Rows, centres: Array, max_iter: int, tol: float, spherical: bool) -> Refined:
    """Iterate until a move saves at most the share `tol` of the SSE.

    An empty cluster takes the row farthest from its centre. If every row is on a centre, it is dropped.
    """
    labeller, n_iter, done = _Labeller(rows, centres), 0, False
    while n_iter < max_iter and not done:
        n_iter += 1
        sums = labeller.sums(centres)
        sse, empty = finite_sse(sums.squares.sum()), np.flatnonzero(sums.weights == 0)
        if len(empty):
            keep = functools.partial(_keep_farthest, count=len(empty), above=resolution(rows.dtype, spherical))
            far = rows.reduce(_farthest, keep, labeller.labels(centres), centres, keep)
            centres = moved_centres(centres, _less(sums, far, centres), spherical)[0]
            centres[empty[: len(far.x)]] = far.x
            if len(far.x) == 0:
                centres, done = np.delete(centres, empty, axis=0), True
        else:
            centres, gains = moved_centres(centres, sums, spherical)
            done = sse == 0 or gains.sum() <= max(tol, _ROUNDING_GAIN) * sse
    centres = centres[distinct_positions(centres)]
    return Refined(centres, n_iter, labeller.labels(centres))


def distinct_positions(centres: Array) -> Array:
    return np.sort(np.unique(centres, axis=0, return_index=True)[1])


def block_sums(block: Block, centres: Array) -> Sums:
    return cluster_sums(block.x, block.w, nearest(block.x, centres), centres)


def _labels(block: Block, centres: Array) -> Array:
    return nearest(block.x, centres)


def _bounded_sums(
    block: Block, centres: Array, moves: Moves | GroupMoves, old: Bounds | None
) -> tuple[Sums, Bounds]:
    bounds = moves.advance(block.x, centres, old)
    return cluster_sums(block.x, block.w, bounds.labels, centres), bounds


def _bounded_labels(block: Block, centres: Array, moves: Moves | GroupMoves, old: Bounds) -> Array:
    return moves.advance(block.x, centres, old).labels


def _group(centres: Array) -> Array:
    """Number the centres so that near ones, which compete for the same rows, share a bound."""
    count = min(centres.size // _GROUP_WORK, centres.shape[1] // _FEATURES_PER_GROUP, len(centres) // 32)
    if count < 2:
        return np.zeros(len(centres), np.int64)
    problem = Problem(frozen(centres), frozen(np.ones(len(centres))))
    labels = problem.settled(problem.seeded(count, generator(0, "groups"))).labels
    # Equal sizes: in many dimensions a few of these clusters would take most of the centres.
    return np.argsort(np.argsort(labels, kind="stable")) * count // len(centres)


class _Far(NamedTuple):
    gaps: Array
    x: Array
    w: Array
    labels: Array


def _farthest(block: Block, labels: Array, centres: Array, keep: Callable[[list[_Far]], _Far]) -> _Far:
    gaps = squared_gaps(block.x, centres, labels) * (block.weights > 0)
    return keep([_Far(gaps, block.x, block.weights, labels)])


def _keep_farthest(parts: list[_Far], count: int, above: float) -> _Far:
    """Farthest first. One row for each distance, so that no two are equal."""
    far = concatenate(parts)
    gaps, first = np.unique(far.gaps, return_index=True)
    kept = first[gaps > above][::-1][:count]
    return _Far(*(field[kept] for field in far))


def _less(sums: Sums, far: _Far, centres: Array) -> Sums:
    """The sums without the rows that leave for empty clusters."""
    gone = cluster_sums(far.x, far.w, far.labels, centres)
    remains = sums.weights - gone.weights > 1e-9 * sums.weights  # else what remains is rounding
    offsets = (sums.offsets - gone.offsets) * remains[:, None]
    return Sums((sums.weights - gone.weights) * remains, offsets, sums.squares - gone.squares)
