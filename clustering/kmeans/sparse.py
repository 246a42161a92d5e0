"""k-means on sparse rows: the search runs on a sample's main axes, and passes read only the stored values."""

from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np

from clustering.blocks import Block, Blocks, Rows, add, parallel_map
from clustering.blocks.sparse import Sparse
from clustering.features.reduce.truncated import SparseAxes, main_axes
from clustering.jit import Array
from clustering.kmeans.centres import embedded, unit_rows
from clustering.kmeans.kernels.hartigan import move_rows
from clustering.kmeans.passes import Kernels, Passes
from clustering.kmeans.specs import CentroidSpec
from clustering.neighbours.nearest import frozen
from clustering.neighbours.sparse_centres import CentreTable
from clustering.summaries import any_rows
from clustering.summaries.poisson import sample
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary
from clustering.summaries.sums import Sums
from clustering.summaries.twins import without_twins

SPARSE = Kernels(any_rows.nearest, any_rows.cluster_sums, any_rows.squared_distances, any_rows.dense_rows)

_SPARE_AXES, _MOST_AXES = 16, 64  # k centres span k directions, but Lloyd's passes make up for the weaker ones
_FEWEST_VALUES = 2**19  # of the sample: a short row says little
_MOST_SWEEPS, _LEAST_GAIN = 30, 1e-5
_ROUNDS, _MOST_COLUMNS = 2, 2**14


class Reduced(NamedTuple):
    """A sample on its main axes, where any search for dense rows can run."""

    rows: Rows
    axes: SparseAxes
    sample: Summary

    @staticmethod
    def of(rows: Rows, spec: CentroidSpec, seed: int) -> "Reduced":
        count = min(spec.n_clusters + _SPARE_AXES, _MOST_AXES)
        size = max(spec.summary_rows(count), _FEWEST_VALUES * rows.n_rows // (rows.n_values + rows.n_rows))
        drawn = without_twins(sample(rows, spec.summary_size or size, seed))[0]
        drawn = replace(drawn, w=coarse(drawn.w))
        axes = main_axes(drawn, count, seed, _ROUNDS, _MOST_COLUMNS)
        return Reduced(embedded(Rows.of(axes(drawn.x), drawn.w), spec), axes, drawn)

    def lowered(self, points: Array) -> Array:
        return np.einsum("ij,jk->ik", points[:, self.axes.used], self.axes.loadings)

    def lifted(self, points: Array) -> Array:
        """At full width. A row is nearest to the same one of them as its projection was."""
        full = np.zeros((len(points), self.sample.x.shape[1]))
        full[:, self.axes.used] = np.einsum("ik,jk->ij", points, self.axes.loadings)
        return full

    def improved(self, centres: Array, spherical: bool, random: np.random.Generator | None) -> Array:
        """At full width, after Hartigan's method on the sample. With `random`, a random partition competes."""
        (x, used), w, k = cast(Sparse, self.sample.x).narrowed(), self.sample.w, len(centres)

        def moved(labels: Array) -> tuple[float, Array, Array]:
            totals = np.zeros((len(used), k))
            sse = move_rows(x.arrays, frozen(w), labels, totals, spherical, _MOST_SWEEPS, _LEAST_GAIN)
            return sse, np.bincount(labels, w, k), totals

        starts = [any_rows.nearest(self.rows.collect()[0], centres)]
        starts += [random.permutation(len(w)).astype(np.int32) % k] if random else []
        _, weights, totals = min(parallel_map(moved, starts), key=itemgetter(0))
        full, filled = self.lifted(centres), np.flatnonzero(totals.any(axis=0) if spherical else weights)
        means = totals.T[filled] / weights[filled, None]
        full[np.ix_(filled, used)] = unit_rows(means) if spherical else means
        return full


class _Partial(NamedTuple):
    weights: Array
    totals: Any
    """A sparse (k, d) matrix."""
    squares: Array


class SparsePasses(Passes):
    """Blocks return sparse totals; after the first pass, only of the rows that changed cluster."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows, SPARSE)
        self.last: Blocks[Array] | None = None
        self.totals: Array = np.empty((0, 0))

    def sums(self, centres: Array) -> Sums:
        if self.totals.shape != centres.shape:
            self.last, self.totals = None, np.zeros(centres.shape)
        found, self.last = self.rows.blocks.scan(_changes, add, CentreTable.of(centres), self.last)
        return _about(centres, found, self.totals)

    def batch_sums(self, batch: Blocks[Block], centres: Array) -> Sums:
        return _about(centres, batch.reduce(_totals, add, CentreTable.of(centres)), np.zeros(centres.shape))

    def labels(self, centres: Array) -> Blocks[Array]:
        return self.rows.blocks.map(_labels, CentreTable.of(centres))


def _about(centres: Array, found: _Partial, totals: Array) -> Sums:
    """`totals` takes in what was found."""
    changes = found.totals.tocoo()
    totals[changes.row, changes.col] += changes.data
    totals[found.weights == 0] = 0  # and not what rounding left
    offsets = centres * -found.weights[:, None]
    offsets += totals
    return Sums(found.weights, offsets, found.squares)


def _changes(block: Block, table: CentreTable, before: Array | None) -> tuple[_Partial, Array]:
    x, w, k = cast(Sparse, block.x), block.weights, len(table.norms)
    labels, squares, _ = table.nearest_two(x)
    if before is None:
        totals = x.totals(labels, w, k)
    else:
        moved = np.flatnonzero(labels != before)
        both = x.take(np.tile(moved, 2))
        totals = both.totals(np.append(labels[moved], before[moved]), np.append(w[moved], -w[moved]), k)
    return _Partial(np.bincount(labels, w, k), totals, np.bincount(labels, w * squares, k)), labels


def _totals(block: Block, table: CentreTable) -> _Partial:
    return _changes(block, table, None)[0]


def _labels(block: Block, table: CentreTable) -> Array:
    return table.nearest_two(cast(Sparse, block.x))[0]
