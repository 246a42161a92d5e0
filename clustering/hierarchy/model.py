"""The model of every hierarchy here: a tree over leaves, a cut of it, and a rule that places any row in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from clustering.errors import InputError
from clustering.hierarchy.tree import cut_labels, most_clusters, spread_leaves
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Assignment, TreeModel
from clustering.neighbours.anchors import ANCHORS, Labeller
from clustering.neighbours.references import References

_FEWEST_BRANCHES = 64  # cuts into up to this many clusters always label by the same means, and so are nested


@dataclass(frozen=True, eq=False)
class Hierarchy(TreeModel):
    """A row takes the label of its nearest leaf or, among compact clusters, of the nearest branch's mean.

    In many columns a single leaf is mostly noise, and the leaves of the tightest cluster are nearest to all
    rows. A branch of about as many leaves as there are columns averages that noise away.
    """

    linkage: Array
    leaves: Array
    """(leaves, features): real rows or BIRCH's means. With `precomputed`, one column of row numbers."""
    leaf_weights: Array
    metric: Metric
    compact: bool
    """Whether the method seeks compact clusters, and not connected ones."""
    exact: bool
    """Whether the leaves are all the training rows. A row at a leaf then keeps that leaf's label."""
    count: int = 1
    """The clusters of the current cut."""

    @property
    def n_clusters(self) -> int:
        return self.count

    @cached_property
    def leaf_labels(self) -> Array:  # type: ignore[override]
        """Numbered from the heaviest cluster, and then along the first column, whatever the rows' order."""
        labels, least = cut_labels(self.linkage, self.count), np.full(self.count, np.inf)
        np.fmin.at(least, labels, self.leaves[:, 0])
        order = np.lexsort([least, -np.bincount(labels, self.leaf_weights)])
        return np.argsort(order).astype(np.int32)[labels]

    def cut(self, n_clusters: int) -> Self:
        most = most_clusters(self.linkage)
        if not 1 <= n_clusters <= most:
            raise InputError(
                f"n_clusters is {n_clusters:,}, but the tree has {most:,} distinct leaves. Use 1 to {most:,}."
            )
        return replace(self, count=n_clusters)

    def cut_at_most(self, n_clusters: int) -> Self:
        return self.cut(min(n_clusters, most_clusters(self.linkage)))

    def assign(self, x: Array) -> Assignment:
        if self.count == 1:
            return Assignment(np.zeros(len(x), np.int32))
        traits = self.metric.traits
        if not (self.compact and traits.has_means) or traits.geographic:  # a mean of angles is no place
            return Assignment(self._by_leaf(x))
        labels = self._by_branch(x)
        if self.exact:
            by_leaf = self._by_leaf(x)
            disputed = np.flatnonzero(by_leaf != labels)
            at_leaf = disputed[self._by_leaf.is_at_reference(x[disputed])]
            labels[at_leaf] = by_leaf[at_leaf]
        return Assignment(labels)

    def means(self, groups: Array) -> Array:
        """The weighted mean of each group of leaves, for groups numbered from 0."""
        points = self.metric.embed(self.leaves)[:, : self.leaves.shape[1]]
        shares = self.leaf_weights / np.bincount(groups, self.leaf_weights)[groups]
        return np.column_stack([np.bincount(groups, shares * column) for column in points.T])

    @cached_property
    def _anchors(self) -> Array:
        return spread_leaves(self.linkage, self.leaf_weights, ANCHORS)

    @cached_property
    def _by_leaf(self) -> Labeller:
        return References(self.metric, self.leaves).labeller(self.leaf_labels, self._anchors)

    @cached_property
    def _by_branch(self) -> Labeller:
        n, width = self.leaves.shape
        branches = cut_labels(self.linkage, min(max(n // width, _FEWEST_BRANCHES, self.count), n))
        labels = self.leaf_labels[np.unique(branches, return_index=True)[1]]
        return References(self.metric, self.means(branches)).labeller(
            labels, np.unique(branches[self._anchors])
        )
