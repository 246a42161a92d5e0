"""Agglomeration for any linkage: Müllner's generic algorithm ("Modern hierarchical, agglomerative clustering
algorithms", 2011), with weights.

Each cluster remembers its nearest among those that existed before it, and looks again only when that one has
gone and its turn has come. That is about three searches a merge, so O(n²) time in practice.
"""

import heapq
from typing import Protocol

import numpy as np

from clustering.errors import InputError
from clustering.hierarchy.kernels import linkage as kernels
from clustering.hierarchy.tree import OVERFLOW, as_linkage
from clustering.jit import Array

_METHODS = {"complete": kernels.COMPLETE, "average": kernels.AVERAGE, "centroid": kernels.CENTROID}
_SLACK = 0.1  # the share of vacant slots that searches may scan before the points are packed again


class Clusters(Protocol):
    """Live clusters, known by their node numbers."""

    def nearest(self, node: int) -> tuple[float, int] | None:
        """The least distance and its node, over at least all the live nodes of a lower number."""

    def merge(self, a: int, b: int, node: int) -> None: ...


def agglomerate(clusters: Clusters, n: int) -> Array:
    """The linkage matrix of n leaves, merging the closest pair each time."""
    merges = []
    waiting = [(*found, node) for node in range(1, n) if (found := clusters.nearest(node))]
    heapq.heapify(waiting)
    gone, node = bytearray(2 * n), n
    while node < 2 * n - 1:
        if not waiting:
            raise InputError(OVERFLOW)
        height, b, a = heapq.heappop(waiting)
        if gone[a]:
            continue
        if not gone[b]:
            merges.append((a, b, height))
            clusters.merge(a, b, node)
            gone[a] = gone[b] = True
            a, node = node, node + 1
        if found := clusters.nearest(a):
            heapq.heappush(waiting, (*found, a))
    return as_linkage(merges)


class PointClusters:
    """Clusters that stand as one or more points each. Points lie in slots, in the order of their nodes."""

    def __init__(self, x: Array, most_points: int = 1) -> None:
        n = len(x)
        self.columns, self._squares = kernels.new_slots(x, n + int(n * _SLACK) + most_points)
        self.owners = np.arange(self.columns.shape[1])
        self.starts, self.counts = list(range(2 * n)), [1] * (2 * n)
        self.used = self.live = n
        self._first = self.columns[0]

    def nearest(self, node: int) -> tuple[float, int] | None:
        lo = self.starts[node]
        slot, distance = kernels.nearest_earlier(self.columns, lo, lo + self.counts[node], self._squares)
        return None if slot < 0 else (distance, self.owners.item(slot))

    def replace(self, a: int, b: int, node: int, count: int) -> None:
        """The `count` points just written after the used slots belong to `node`, and a and b are gone."""
        for old in (a, b):  # a vacant slot is infinitely far from all
            self._first[self.starts[old] : self.starts[old] + self.counts[old]] = np.inf
        self.starts[node], self.counts[node] = self.used, count
        self.owners[self.used : self.used + count] = node
        self.used += count
        self.live += count - self.counts[a] - self.counts[b]
        if self.used - self.live > _SLACK * self.live:
            self._pack()

    def _pack(self) -> None:
        kept = np.flatnonzero(self._first[: self.used] < np.inf)
        self.used = len(kept)
        for values in (self.columns, self.owners):
            values[..., : self.used] = values[..., kept]
        for slot, node in zip(range(self.used)[::-1], self.owners[: self.used][::-1].tolist(), strict=True):
            self.starts[node] = slot


class Centroids(PointClusters):
    """Centroid linkage in O(n) memory."""

    def __init__(self, x: Array, w: Array) -> None:
        super().__init__(x)
        self.weights = w.tolist()

    def merge(self, a: int, b: int, node: int) -> None:
        self.weights.append(self.weights[a] + self.weights[b])
        share = self.weights[b] / self.weights[node]
        kernels.write_mean(self.columns, self.starts[a], self.starts[b], share, self.used)
        self.replace(a, b, node, 1)


class MatrixClusters:
    """Complete, average or centroid linkage on a square matrix of distances, which it overwrites."""

    def __init__(self, matrix: Array, w: Array, linkage: str) -> None:
        n = len(w)
        self.matrix, self.weights, self.method = matrix, w.copy(), _METHODS[linkage]
        self.live, self.slots, self.nodes = np.arange(n), list(range(n)), list(range(n))

    def nearest(self, node: int) -> tuple[float, int] | None:
        slot, distance = kernels.nearest_in_row(self.matrix, self.live, self.slots[node])
        return None if slot < 0 else (distance, self.nodes[slot])

    def merge(self, a: int, b: int, node: int) -> None:
        slot = self.slots[a]
        kernels.merge_rows(self.method, self.matrix, self.weights, self.live, slot, self.slots[b])
        self.live = self.live[:-1]
        self.slots.append(slot)
        self.nodes[slot] = node
