"""The model of every hierarchy here: a tree over leaves, a cut of it, and each row's nearest leaf."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from clustering.errors import InputError
from clustering.hierarchy.labelling import ANCHORS, Labeller
from clustering.hierarchy.tree import cut_labels, most_clusters, spread_leaves
from clustering.kernels.jit import Array
from clustering.metric import Metric
from clustering.model import Assignment, TreeModel
from clustering.stored import stored


@stored("hierarchy")
@dataclass(frozen=True, eq=False)
class Hierarchy(TreeModel):
    """A row's leaf doesn't depend on the cut, so the labels of a finer cut subdivide those of a coarser one."""

    linkage: Array
    leaves: Array
    """(leaves, features): real rows or BIRCH's means. With `precomputed`, one column of row numbers."""
    leaf_weights: Array
    metric: Metric
    count: int = 1
    """The clusters of the current cut."""

    @property
    def n_clusters(self) -> int:
        return self.count

    @cached_property
    def leaf_labels(self) -> Array:
        return cut_labels(self.linkage, self.count)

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
        return Assignment(self._labeller(x) if self.count > 1 else np.zeros(len(x), np.int32))

    def attributes(self) -> dict[str, Any]:
        """The tree under scikit-learn's names, and SciPy's matrix."""
        return {
            "linkage_matrix_": self.linkage,
            "children_": self.linkage[:, :2].astype(np.intp),
            "distances_": self.linkage[:, 2],
            "n_leaves_": len(self.leaves),
        }

    @cached_property
    def _labeller(self) -> Labeller:
        anchors = spread_leaves(self.linkage, self.leaf_weights, ANCHORS)
        return Labeller(self.metric, self.leaves, self.leaf_labels, anchors)
