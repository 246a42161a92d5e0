"""The tree of splits that bisecting k-means keeps."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clustering.blocks.sparse import Sparse
from clustering.errors import InputError
from clustering.hierarchy.tree import as_linkage
from clustering.jit import Array
from clustering.kmeans.centres import CentreModel, moved_centres
from clustering.kmeans.kernels.halves import descend
from clustering.model import Assignment, TreeModel
from clustering.neighbours.nearest import as_centres, frozen
from clustering.summaries.any_rows import nearest, nearest_two, squared_distances
from clustering.summaries.sums import cluster_sums


class Splits(NamedTuple):
    """Split s divides the cluster parents[s]. Rows nearer to pairs[s, 1] than to pairs[s, 0] become s + 1."""

    parents: Array
    pairs: Array

    def first(self, count: int) -> "Splits":
        return Splits(self.parents[:count], self.pairs[:count])

    def nodes(self) -> tuple[Array, Array]:
        """Each node's split (-1 for a leaf), and its cluster. Split s makes the nodes 2s + 1 and 2s + 2."""
        nodes = 2 * len(self.parents) + 1
        splits, names, newest = np.full(nodes, -1), np.zeros(nodes, np.int32), {0: 0}
        for split, parent in enumerate(self.parents.tolist()):
            splits[newest[parent]] = split
            newest[parent], newest[split + 1] = 2 * split + 1, 2 * split + 2
        names[1::2], names[2::2] = self.parents, np.arange(1, len(self.parents) + 1)
        return splits, names

    def leaves(self, x: Array) -> Array:
        """Each row's cluster after every split."""
        if isinstance(x, Sparse):
            labels = np.zeros(len(x), np.int32)
            for split, (parent, pair) in enumerate(zip(*self, strict=True)):
                own = np.flatnonzero(labels == parent)
                labels[own[nearest(x.take(own), pair) == 1]] = split + 1
            return labels
        (splits, names), reached = self.nodes(), np.empty(len(x), np.int32)
        descend(frozen(x), as_centres(self.pairs.reshape(-1, self.pairs.shape[2]), x), splits, reached)
        return names[reached]


@dataclass(frozen=True, eq=False, kw_only=True)
class BisectingModel(CentreModel, TreeModel):
    """A row descends to a leaf, or goes to the nearest one if `refined`. `centres` are the current cut's."""

    parents: Array
    pairs: Array
    refined: bool
    leaf_means: Array
    leaf_weights: Array
    leaf_labels: Array
    linkage: Array
    """A merge's height is sqrt(2 x the SSE added by it and all before it): Ward's, made to rise."""

    @staticmethod
    def of(splits: Splits, means: Array, weights: Array, spherical: bool, refined: bool) -> "BisectingModel":
        whole = BisectingModel(
            means,
            spherical,
            parents=splits.parents,
            pairs=splits.pairs,
            refined=refined,
            leaf_means=means,
            leaf_weights=weights,
            leaf_labels=np.arange(len(means), dtype=np.int32),
            linkage=_linkage(splits.parents, means, weights),
        )
        return whole.cut(len(means))

    def cut(self, n_clusters: int) -> "BisectingModel":
        leaves = len(self.leaf_means)
        if not 1 <= n_clusters <= leaves:
            raise InputError(
                f"n_clusters is {n_clusters}, but the tree has {leaves} leaves. Use 1 to {leaves}."
            )
        labels = np.arange(leaves, dtype=np.int32)
        for leaf in range(n_clusters, leaves):
            labels[leaf] = labels[self.parents[leaf - 1]]
        anchors = self.leaf_means[:n_clusters]
        sums = cluster_sums(self.leaf_means, self.leaf_weights, labels, anchors)
        centres = moved_centres(anchors, sums, self.spherical)[0]
        if self.spherical:
            centres[~centres.any(axis=1), 0] = 1  # rows that cancel are served alike by any direction
        return replace(self, centres=centres, leaf_labels=labels)

    def label(self, x: Array) -> Array:
        x = self.embed(x)
        leaves = nearest(x, self.leaf_means) if self.refined else Splits(self.parents, self.pairs).leaves(x)
        return self.leaf_labels[leaves]

    def assign(self, x: Array) -> Assignment:
        """The margin is 0 for a row whose own centre isn't its nearest."""
        labels, embedded = self.label(x), self.embed(x)
        closest, first, second = nearest_two(embedded, self.centres)
        own = np.sqrt(squared_distances(embedded, self.centres, labels))
        return self._assignment(x, labels, own, np.where(closest == labels, second, first))


def _linkage(parents: Array, means: Array, weights: Array) -> Array:
    means, weights, nodes = means.copy(), weights.copy(), list(range(len(means)))
    merges: list[tuple[int, int, float]] = []
    added = 0.0
    for leaf in range(len(parents), 0, -1):
        parent = parents[leaf - 1]
        step, both = means[leaf] - means[parent], weights[leaf] + weights[parent]
        share = weights[leaf] / both if both else 0.0
        added += weights[parent] * share * (step * step).sum()
        merges.append((nodes[parent], nodes[leaf], np.sqrt(2 * added)))
        means[parent], weights[parent] = means[parent] + share * step, both
        nodes[parent] = len(means) + len(merges) - 1
    return as_linkage(merges)
