"""CURE (Guha, Rastogi and Shim, 1998), with weights: merge the clusters whose representatives are closest.

O(n² · representatives) time and O(n) memory. The sample is solved whole, without the paper's partitions, and a
row takes the label of its nearest leaf, which follows a shape more closely than the representatives do.
"""

import numpy as np

from clustering.hierarchy.fitting import tree_algorithm
from clustering.hierarchy.kernels.linkage import write_scattered
from clustering.hierarchy.leaves import Leaves
from clustering.hierarchy.merging import PointClusters, agglomerate
from clustering.hierarchy.outliers import Branches
from clustering.hierarchy.specs import CURESpec
from clustering.jit import Array

_FEWEST_TO_TRIM = 50  # among fewer rows, a lone one is as likely a cluster as an outlier


class Representatives(PointClusters):
    """Each cluster stands as a few scattered members, shrunk toward its mean."""

    def __init__(self, x: Array, w: Array, count: int, shrink: float) -> None:
        super().__init__(x, count)
        self.x, self.w, self.count, self.shrink = np.array(x, np.float64), w, count, shrink
        self.members = dict(enumerate(np.arange(len(x))[:, None]))

    def merge(self, a: int, b: int, node: int) -> None:
        members = self.members[node] = np.concatenate([self.members.pop(a), self.members.pop(b)])
        count = min(self.count, len(members))
        write_scattered(self.x, self.w, members, self.shrink, self.columns, self.used, self.used + count)
        self.replace(a, b, node, count)


def _link(leaves: Leaves, spec: CURESpec) -> Array:
    clusters = Representatives(leaves.x, leaves.w, spec.n_representatives, spec.shrink)
    return agglomerate(clusters, len(leaves.x))


def _grow(leaves: Leaves, spec: CURESpec) -> tuple[Array, Leaves]:
    whole, budget = _link(leaves, spec), spec.outlier_share * leaves.w.sum()
    if not budget or len(leaves.x) < _FEWEST_TO_TRIM:
        return whole, leaves
    stragglers = Branches(whole, leaves.x, leaves.w).stragglers(budget / 2)
    rest = leaves.take(~stragglers)
    linkage, kept = Branches(_link(rest, spec), rest.x, rest.w).pruned(budget - leaves.w[stragglers].sum())
    return (linkage, rest.take(kept)) if kept.sum() >= (spec.k or 1) else (whole, leaves)


ALGORITHM = tree_algorithm(_grow)
