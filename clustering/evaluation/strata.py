"""A labelled sample in which every cluster appears, however rare, and that doesn't depend on the blocks.

It is a priority sample by weight: the rows with the least keys overall, and the least of each cluster.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from clustering.blocks import Block, concatenate, stream
from clustering.jit import Array
from clustering.summaries.priority import Keyed, least_by_label, row_keys, sure_bound
from clustering.summaries.summary import rows_at

# All pairs of a sample cost about this many operations, a third of a second: 20,000 rows of 16 features.
_PAIR_WORK, _PAIR_OVERHEAD = 10**10, 9
_FEWEST_ROWS, _MOST_ROWS = 2_000, 20_000
# Enough rows of a cluster for its quartiles. Many clusters share a budget instead.
_CLUSTER_ROWS, _STRATA_BUDGET = 100, 3


def default_sample_rows(n_features: int) -> int:
    return min(max(math.isqrt(_PAIR_WORK // (n_features + _PAIR_OVERHEAD)), _FEWEST_ROWS), _MOST_ROWS)


def rows_per_cluster(size: int, n_clusters: int) -> int:
    return min(max(_STRATA_BUDGET * size // (n_clusters + 1), 2), _CLUSTER_ROWS)


def strata_rows(n_features: int, n_clusters: int) -> int:
    """The most rows that a sample holds for its clusters' sake. Any one block may offer as many."""
    return n_clusters * rows_per_cluster(default_sample_rows(n_features), n_clusters)


@dataclass(frozen=True, eq=False)
class Sample(Keyed):
    labels: Array
    own: Array
    """Each row's own weight."""
    n_clusters: int
    table: pa.Table | None = None
    """The same rows in the data's own units."""

    PER_ROW = (*Keyed.PER_ROW, "labels", "own")

    @property
    def strata(self) -> Array:
        """The labels, with noise as one more cluster after the last."""
        return self.labels % (self.n_clusters + 1)

    def sums(self, values: Array | None = None) -> Array:
        """Per cluster, with noise last: the sum of `values`, or the count of rows."""
        return np.bincount(self.strata, values, self.n_clusters + 1)

    def take(self, index: Array) -> Self:
        index = np.flatnonzero(index) if index.dtype == bool else index
        return replace(super().take(index), table=None if self.table is None else self.table.take(index))

    def without_table(self) -> Self:
        return replace(self, table=None)

    def without_noise(self) -> Sample:
        return self.take(self.labels >= 0) if (self.labels < 0).any() else self

    def thin(self, size: int, per_cluster: int) -> Sample:
        """A smaller sample of the same data."""
        if len(self) <= size:
            return self
        kept = self.take(least_by_label(self.keys, self.labels, self.n_clusters, size, per_cluster))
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


def draw_sample(
    block: Block,
    labels: Array,
    n_clusters: int,
    seed: int,
    size: int,
    table: pa.Table | None = None,
    n_rows: int = 0,
) -> Sample:
    """One block's candidates, fewer if all blocks' `n_rows` is given. They keep their own weights."""
    keys = row_keys(block, stream(seed, "evaluation"), block.w)
    bound = sure_bound(size, n_rows) if n_rows and block.w is None else np.inf
    index = least_by_label(keys, labels, n_clusters, size, rows_per_cluster(size, n_clusters), bound)
    (x, w, numbers), cells = rows_at(block, index), None if table is None else table.take(index)
    return Sample(x, w, numbers, keys[index], labels[index].astype(np.int32), w, n_clusters, cells)


def merge_samples(parts: list[Sample], size: int) -> Sample:
    k, table = parts[0].n_clusters, None
    keys, labels = concatenate([(part.keys, part.labels) for part in parts])
    index = least_by_label(keys, labels, k, size, rows_per_cluster(size, k))
    starts = np.cumsum([0, *map(len, parts)])
    shares = np.split(index, np.searchsorted(index, starts[1:-1]))
    kept = [part.take(share - start) for part, share, start in zip(parts, shares, starts, strict=False)]
    if parts[0].table is not None:
        table = pa.concat_tables(part.table for part in kept).combine_chunks()
    return replace(Sample.join(kept), table=table)
