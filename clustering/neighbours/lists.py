"""The neighbour graph of rows in memory, joined up by a spanning tree, and the densities that it shows."""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.graph import neighbour_graph
from clustering.neighbours.kdtree import Edges, KDTree

_FAINTEST = 1e-30


class Lists(NamedTuple):
    """The nearest other rows, nearest first, and a minimum spanning tree, which joins what they leave apart."""

    rows: Array
    distances: Array
    tree: Edges

    def radii(self, count: int) -> Array:
        """The root of the mean squared distance to the nearest `count`: steadier than the last one's alone."""
        return np.sqrt(np.square(self.distances[:, :count]).mean(axis=1))

    def edges(self, count: int) -> Edges:
        """From each row to its nearest `count`, and then the tree's."""
        near = self.rows[:, :count]
        own = np.repeat(np.arange(len(near)), near.shape[1]), near.ravel(), self.distances[:, :count].ravel()
        return Edges(*map(np.concatenate, zip(own, self.tree, strict=True)))


def reachabilities(edges: Edges, radii: Array) -> Array:
    """The greatest of each edge's length and its ends' radii."""
    return np.maximum(np.maximum(radii[edges.first], radii[edges.second]), edges.lengths)


def affinities(edges: Edges, radii: Array) -> Array:
    """Near 1 for an edge well within its ends' radii, and small, but never 0, for one far beyond."""
    areas = 2 * radii[edges.first] * radii[edges.second]
    totals = areas + edges.lengths**2
    return np.maximum(np.divide(areas, totals, out=np.ones(len(areas)), where=totals > 0) ** 4, _FAINTEST)


def nearest_lists(metric: Metric, x: Array, count: int) -> Lists:
    """For two rows or more. With `precomputed`, x is their square matrix."""
    graph = neighbour_graph(x, metric, count)
    return Lists(
        graph.neighbours.astype(np.int64), graph.distances.astype(np.float64), KDTree(metric, x).spanning_tree()
    )
