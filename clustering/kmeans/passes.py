"""What Lloyd's loop asks of the rows: labels, sums and the farthest rows. The loop itself reads no block.

Two things are picked once, by `passes_over`: the kernels, which know how a block stores its rows, and the
passes, which know what to keep from one to the next.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clustering.blocks import Block, Blocks, Rows, add, concatenate, generator, runtime
from clustering.jit import Array
from clustering.kmeans.kernels.bounds import Bounds
from clustering.kmeans.kernels.hamerly import Moves
from clustering.kmeans.kernels.yinyang import GroupMoves
from clustering.kmeans.solution import Problem
from clustering.neighbours.nearest import squared_distances
from clustering.neighbours.wide import nearest
from clustering.summaries.summary import Summary
from clustering.summaries.sums import Sums, cluster_sums

# A row's search takes about k (d + 6) operations. Bounds pay only where that is well above the cost of keeping
# them, and where it is moderate, only once a fit has outlasted its first passes.
_RANKING_WORK, _LEAST_WORK, _WORK_BEFORE_BOUNDS = 6, 700, 4_000
_LEAST_PASS_WORK = 2**24  # below it, a pass takes under a millisecond anyway
_GROUP_WORK = 8192  # centres times features in a group: far more than it costs to pick a row out for it
_FEATURES_PER_GROUP = 4  # keeps the bounds to a quarter of the rows' size


class Kernels(NamedTuple):
    """Module-level functions of a block's x. Centres are (k, d) float64, however the rows are stored."""

    assign: Callable[[Any, Array], Array]
    """(x, centres): each row's label."""
    sums: Callable[[Any, Array | None, Array, Array], Sums]
    """(x, w, labels, centres)"""
    squares: Callable[[Any, Array, Array], Array]
    """(x, centres, labels): each row's squared distance to its centre."""
    take: Callable[[Any, Array], Array]
    """(x, positions): those rows, dense."""


DENSE = Kernels(nearest, cluster_sums, squared_distances, functools.partial(np.take, axis=0))


class Far(NamedTuple):
    squares: Array
    x: Array
    w: Array
    labels: Array


class Passes:
    """Each pass searches every row afresh."""

    def __init__(self, rows: Rows, kernels: Kernels) -> None:
        self.rows, self.kernels = rows, kernels

    def sums(self, centres: Array) -> Sums:
        return self.batch_sums(self.rows.blocks, centres)

    def batch_sums(self, batch: Blocks[Block], centres: Array) -> Sums:
        return batch.reduce(_sums, add, centres, self.kernels)

    def labels(self, centres: Array) -> Blocks[Array]:
        """Lazy."""
        return self.rows.blocks.map(_labels, centres, self.kernels)

    def farthest(self, centres: Array, count: int, above: float) -> Far:
        """Up to `count` unequal rows, farthest from their centres first, with squared distances `above`."""
        keep = functools.partial(_keep_farthest, count=count, above=above)
        return self.rows.reduce(_farthest, keep, self.labels(centres), centres, self.kernels, count, above)


class BoundedPasses(Passes):
    """Each pass over dense rows leaves bounds that spare the next most of its search.

    They can't change a result: the labels are exact either way, and the sums are taken afresh.
    """

    def __init__(self, rows: Rows, centres: Array) -> None:
        super().__init__(rows, DENSE)
        self.last, self.groups, self.spent = centres, _group(centres), 0
        self.bounds: Blocks[Bounds] | None = None
        self.nbytes = rows.n_rows * 4 * (int(self.groups.max()) + 3)

    def sums(self, centres: Array) -> Sums:
        self.spent += _work(centres)
        if self.spent < _WORK_BEFORE_BOUNDS:
            return super().sums(centres)
        moves, self.last = self._moves(centres), centres
        sums, self.bounds = self.rows.blocks.scan(_bounded_sums, add, centres, moves, self.bounds)
        return sums

    def labels(self, centres: Array) -> Blocks[Array]:
        if self.bounds is None or len(centres) != len(self.last):
            return super().labels(centres)
        labels = self.rows.blocks.map(_bounded_labels, centres, self._moves(centres), self.bounds)
        runtime().reserve(labels, self.nbytes)
        return labels

    def _moves(self, centres: Array) -> Moves | GroupMoves:
        drifts = np.linalg.norm(centres - self.last, axis=1)
        return GroupMoves.of(self.groups, drifts) if self.groups.any() else Moves.of(centres, drifts)


def passes_over(rows: Rows, start: Array | None = None) -> Passes:
    """The quickest passes for these rows. Give the `start` of a series in which the centres move little."""
    if rows.sparse:
        from clustering.kmeans.sparse import SparsePasses

        return SparsePasses(rows)
    if start is not None and _work(start) >= max(_LEAST_WORK, _LEAST_PASS_WORK / rows.n_rows):
        bounded = BoundedPasses(rows, start)
        if runtime().fits(2 * bounded.nbytes):  # the old bounds and the new
            return bounded
    return Passes(rows, DENSE)


def _work(centres: Array) -> int:
    return centres.size + len(centres) * _RANKING_WORK


def _sums(block: Block, centres: Array, kernels: Kernels) -> Sums:
    return kernels.sums(block.x, block.w, kernels.assign(block.x, centres), centres)


def _labels(block: Block, centres: Array, kernels: Kernels) -> Array:
    return kernels.assign(block.x, centres)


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
    problem = Problem.of(Summary.whole(centres))
    labels = problem.settled(problem.seeded(count, generator(0, "groups"))).labels
    # Equal sizes: in many dimensions a few of these clusters would take most of the centres.
    return np.argsort(np.argsort(labels, kind="stable")) * count // len(centres)


def _farthest(block: Block, labels: Array, centres: Array, kernels: Kernels, count: int, above: float) -> Far:
    w = np.ones(len(labels)) if block.w is None else block.w
    squares = kernels.squares(block.x, centres, labels) * (w > 0)
    at = _greatest(squares, count, above)
    return Far(squares[at], kernels.take(block.x, at), w[at], labels[at])


def _keep_farthest(parts: list[Far], count: int, above: float) -> Far:
    far = concatenate(parts)
    at = _greatest(far.squares, count, above)
    return Far(*(field[at] for field in far))


def _greatest(squares: Array, count: int, above: float) -> Array:
    """One position for each value, so that no two of the rows are equal."""
    values, first = np.unique(squares, return_index=True)
    return first[values > above][::-1][:count]
