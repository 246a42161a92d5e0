"""A labelled sample in which every cluster appears, however rare, and that doesn't depend on the blocks.

Priority sampling (Duffield, Lund and Thorup, 2007): a row's key is its own random number over its weight.
The sample is the rows with the least keys overall, and those with the least keys of each cluster. So samples
merge by sampling their union, and a smaller sample is a subset of a larger one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from clustering.blocks import Block, concatenate, stream, uniforms
from clustering.evaluation.kernels import keep_least_keys
from clustering.jit import Array

# All pairs of a sample cost about this many operations, a third of a second: 20,000 rows of 16 features.
_PAIR_WORK, _PAIR_OVERHEAD = 10**10, 9
_FEWEST_ROWS, _MOST_ROWS = 2_000, 20_000
# Enough rows of a cluster for its quartiles. Many clusters share a budget instead.
_CLUSTER_ROWS, _STRATA_BUDGET = 100, 3
_PER_ROW = ("x", "labels", "numbers", "keys", "own", "w")


def default_sample_rows(n_features: int) -> int:
    return min(max(math.isqrt(_PAIR_WORK // (n_features + _PAIR_OVERHEAD)), _FEWEST_ROWS), _MOST_ROWS)


def rows_per_cluster(size: int, n_clusters: int) -> int:
    return min(max(_STRATA_BUDGET * size // (n_clusters + 1), 2), _CLUSTER_ROWS)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of positive weight, in input order."""

    x: Array
    labels: Array
    numbers: Array
    """The rows' positions in the data."""
    keys: Array
    own: Array
    """Each row's own weight."""
    w: Array
    """The weight that each row stands for."""
    n_clusters: int
    table: pa.Table | None = None
    """The same rows in the data's own units."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def strata(self) -> Array:
        """The labels, with noise as one more cluster after the last."""
        return self.labels % (self.n_clusters + 1)

    def sums(self, values: Array | None = None) -> Array:
        """Per cluster, with noise last: the sum of `values`, or the count of rows."""
        return np.bincount(self.strata, values, self.n_clusters + 1)

    def take(self, index: Array) -> Sample:
        taken = {name: getattr(self, name).take(index, axis=0) for name in _PER_ROW}
        return replace(self, **taken, table=_take(self.table, index))

    def without_table(self) -> Self:
        return replace(self, table=None)

    def without_noise(self) -> Sample:
        return self.take(np.flatnonzero(self.labels >= 0)) if (self.labels < 0).any() else self

    def thin(self, size: int, per_cluster: int) -> Sample:
        """A smaller sample of the same data."""
        if len(self) <= size:
            return self
        kept = self.take(_least(self.keys, self.labels, self.n_clusters, size, per_cluster))
        whole = (kept.sums() == self.sums())[kept.strata]
        return kept.standing_for(self.sums(self.w), whole)

    def standing_for(self, totals: Array, whole: Array) -> Self:
        """Reweighed to each cluster's total weight. Rows marked `whole` keep the weight that they have.

        Rows so heavy that they were sure to be drawn stand for themselves; the others share the rest equally.
        """
        strata, thresholds = self.strata, np.zeros(self.n_clusters + 1)
        np.maximum.at(thresholds, strata, self.keys)
        sure = self.own * thresholds[strata] >= 1
        shares = (totals - self.sums(self.own * sure)) / np.maximum(self.sums(~sure), 1)
        return replace(self, w=np.where(whole, self.w, np.where(sure, self.own, shares[strata])))


def take_rows(table: pa.Table, index: Array) -> pa.Table:
    # The positions come from their buffer, because converting a NumPy array makes Arrow import pandas.
    return table.take(
        pa.Array.from_buffers(pa.int64(), len(index), [None, pa.py_buffer(index.astype(np.int64))])
    )


def _take(table: pa.Table | None, index: Array) -> pa.Table | None:
    return None if table is None else take_rows(table, index)


def _least(keys: Array, labels: Array, n_clusters: int, size: int, per_cluster: int) -> Array:
    """The rows of finite key among the `size` least, or among the `per_cluster` least of their cluster."""
    largest = np.finfo(float).max
    if len(keys) <= size:
        return np.flatnonzero(keys <= largest)
    least = np.full((n_clusters + 1, per_cluster), np.inf)
    if per_cluster:
        keep_least_keys(keys, np.array(labels, np.int32), least)
    limits = least.max(axis=1, initial=np.partition(keys, size - 1)[size - 1])
    return np.flatnonzero(keys <= np.minimum(limits, largest).take(labels))


def draw_sample(
    block: Block, labels: Array, n_clusters: int, seed: int, size: int, table: pa.Table | None = None
) -> Sample:
    """One block's candidates. Their weights are still their own: see `Sample.standing_for`."""
    keys = uniforms(stream(seed, "evaluation"), block.start, len(labels))
    if block.w is not None:
        with np.errstate(divide="ignore", over="ignore"):
            keys /= block.w
    index = _least(keys, labels, n_clusters, size, rows_per_cluster(size, n_clusters))
    w = np.ones(len(index)) if block.w is None else block.w[index]
    x, labels = block.x.take(index, axis=0), labels[index].astype(np.int32)
    return Sample(x, labels, block.start + index, keys[index], w, w, n_clusters, _take(table, index))


def merge_samples(parts: list[Sample], size: int) -> Sample:
    k, table = parts[0].n_clusters, None
    keys, labels = concatenate([(part.keys, part.labels) for part in parts])
    index = _least(keys, labels, k, size, rows_per_cluster(size, k))
    starts = np.cumsum([0, *map(len, parts)])
    shares = np.split(index, np.searchsorted(index, starts[1:-1]))
    kept = [part.take(share - start) for part, share, start in zip(parts, shares, starts, strict=False)]
    if parts[0].table is not None:
        table = pa.concat_tables(part.table for part in kept).combine_chunks()
    joined = {name: np.concatenate([getattr(part, name) for part in kept]) for name in _PER_ROW}
    return Sample(**joined, n_clusters=k, table=table)
