"""Each row's nearest rows, exactly and under any metric, for a few thousand rows in memory."""

from typing import NamedTuple

import numpy as np

from clustering.blocks import parallel_map, spans
from clustering.jit import Array, jit
from clustering.metrics.metric import Metric
from clustering.neighbours.kdtree import Edges, KDTree

_FAINTEST = 1e-30
_STRIP = 512  # rows of a task
_TILE = 64  # rows whose distances to all others are held at once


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
    """For two rows or more. With `precomputed`, x is their square matrix. A tie goes to the earlier row."""
    n, count = len(x), min(count, len(x) - 1)
    rows, distances = np.zeros((n, count), np.int64), np.full((n, count), np.inf)
    search = KDTree(metric, x)
    order = search.order  # so that a row's first candidates, which follow it, are near ones
    references = order[:, None] if metric.precomputed else x[order]

    def fill(span: tuple[int, int]) -> None:
        tile = np.empty((_TILE, n))
        for lo in range(*span, _TILE):
            at = order[lo : min(lo + _TILE, span[1])]
            _keep_nearest(metric.pairwise(x[at], references, tile[: len(at)]), lo, order, rows, distances)

    parallel_map(fill, spans(n, _STRIP))
    return Lists(rows, distances, search.spanning_tree())


@jit
def _keep_nearest(tile: Array, start: int, order: Array, rows: Array, distances: Array) -> None:
    """tile (m, n) holds the distances from order[start : start + m] to all of `order`."""
    n, last = len(order), rows.shape[1] - 1
    for i in range(len(tile)):
        row, first, limit = order[start + i], max(start + i - last, 0), np.inf
        for lo, hi in ((first, n), (0, first)):
            for j in range(lo, hi):
                distance = np.float32(tile[i, j])  # the last digits follow the processor, and break no tie
                if distance > limit or j == start + i or (distance == limit and order[j] > rows[row, last]):
                    continue
                at = last
                while at and (
                    distances[row, at - 1] > distance
                    or (distances[row, at - 1] == distance and rows[row, at - 1] > order[j])
                ):
                    rows[row, at], distances[row, at] = rows[row, at - 1], distances[row, at - 1]
                    at -= 1
                rows[row, at], distances[row, at] = order[j], distance
                limit = distances[row, last]
