"""DIANA (Kaufman and Rousseeuw, Finding Groups in Data, 1990, chapter 6), with weights.

The widest cluster is split by a splinter group, and a split's height is that cluster's diameter. O(n²) memory.
Sums of distances and bounds on diameters pass from a cluster to its parts, so a split costs only the splinter
group times the cluster, and the whole is about O(n²) time even where rows peel off one at a time.

Equal rows move together, where the book moves them one by one.
"""

import heapq

import numpy as np

from clustering.hierarchy.fitting import tree_algorithm
from clustering.hierarchy.kernels import splinter
from clustering.hierarchy.leaves import Leaves
from clustering.hierarchy.specs import DivisiveClusteringSpec
from clustering.hierarchy.tree import as_linkage
from clustering.jit import Array

# Sums are taken afresh once they have shrunk this much, before subtraction has cost them their digits.
_MOST_SHRINKAGE = 1e-3


def divide(matrix: Array, w: Array) -> Array:
    """The linkage matrix, from a square matrix of distances."""
    n, unit = len(w), float(w.min())
    order, sums, reach = np.arange(n), np.empty(n), np.empty(n)
    merges = [[0, 0, 0.0] for _ in range(n - 1)]
    # Minus the diameter, the span of `order`, the sums' scale when last fresh, and the merge and side above.
    waiting: list[tuple[float, int, int, float, int, int]] = []

    def add_cluster(lo: int, hi: int, fresh: float, parent: int, side: int) -> None:
        members = order[lo:hi]
        if hi - lo == 1:
            merges[parent][side] = members.item(0)
            return
        if fresh == np.inf or sums[members].max() < _MOST_SHRINKAGE * fresh:
            splinter.measure(matrix, w, members, sums, reach)
            fresh = sums[members].max()
        heapq.heappush(waiting, (-splinter.diameter(matrix, members, reach), lo, hi, fresh, parent, side))

    if n > 1:
        add_cluster(0, n, np.inf, -1, 0)
    for merge in reversed(range(n - 1)):
        minus_diameter, lo, hi, fresh, parent, side = heapq.heappop(waiting)
        if parent >= 0:
            merges[parent][side] = n + merge
        merges[merge][2] = -minus_diameter
        middle = lo + splinter.split(matrix, w, unit, order[lo:hi], sums)
        order[middle:hi].sort()
        add_cluster(lo, middle, fresh, merge, 0)
        add_cluster(middle, hi, fresh, merge, 1)
    return as_linkage([(int(a), int(b), height) for a, b, height in merges])


def _grow(leaves: Leaves, spec: DivisiveClusteringSpec) -> tuple[Array, Leaves]:
    return divide(leaves.matrix(), leaves.w), leaves


ALGORITHM = tree_algorithm(_grow)
