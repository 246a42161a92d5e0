"""Each cluster's size, mean and scatter, in partial results that merge without cancellation."""

from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, concatenate
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.summaries.sums import cluster_sums


class Moments(NamedTuple):
    """One entry per label that occurs, so that a block's share is small however many clusters there are."""

    labels: Array
    rows: Array
    members: Array
    """Rows of positive weight."""
    weights: Array
    means: Array
    scatter: Array
    """The weighted sum of squared distances to the mean."""

    def clusters(self) -> "Moments":
        """Without noise, and without clusters that weigh nothing."""
        kept = (self.labels >= 0) & (self.weights > 0)
        return Moments._make(field[kept] for field in self)

    def spread(self, values: Array, n_clusters: int) -> Array:
        """Values of these entries, indexed by label: noise last, and zero for labels that don't occur."""
        out = np.zeros((n_clusters + 1, *values.shape[1:]), values.dtype)
        out[self.labels] = values
        return out

    @property
    def centre(self) -> Array:
        return self.means[0] + self.weights @ (self.means - self.means[0]) / self.weights.sum()


def block_moments(block: Block, labels: Array, n_clusters: int, metric: Metric) -> Moments:
    """Sums are taken about a row of each cluster, which keeps the squares from cancelling."""
    x, strata = metric.cartesian(block.x), np.add(labels, 1, dtype=np.intp)
    rows = np.bincount(strata, minlength=n_clusters + 1)
    present = np.flatnonzero(rows)
    places = (np.cumsum(rows > 0, dtype=np.int32) - 1).take(strata)
    anchors, members = np.zeros(len(present), np.intp), rows[present]
    if block.w is None:
        anchors[places] = np.arange(len(x))
    else:
        weighed = np.flatnonzero(block.w)
        anchors[places[weighed]], members = weighed, np.bincount(places[weighed], minlength=len(present))
    sums = cluster_sums(x, block.w, places, x[anchors])
    return Moments(present - 1, rows[present], members, sums.weights, x[anchors] + sums.shifts, sums.scatter)


def merge_moments(parts: list[Moments]) -> Moments:
    """The scatter of a union is that of its parts plus that of their means (Chan, Golub and LeVeque, 1983)."""
    joined = concatenate(parts)
    labels, place = np.unique(joined.labels, return_inverse=True)
    between = block_moments(Block(joined.means, joined.weights, 0), place, len(labels), Metric())
    rows, members, within = (np.bincount(place, v) for v in (joined.rows, joined.members, joined.scatter))
    scatter = within + between.scatter
    return Moments(labels, rows.astype(int), members.astype(int), between.weights, between.means, scatter)
