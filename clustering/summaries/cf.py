"""The leaves of a CF tree: BIRCH (Zhang, Ramakrishnan and Livny, 1996) with the numerically stable features of
BETULA (Lang and Schubert, 2020).

Each block builds a tree, and neighbouring trees are merged by inserting their leaves in order: one pass, and
O(d log leaves) a row. So the leaves follow the blocks, but not the scheduler.

When a tree outgrows its cap, the papers raise the radius. Here the allowed rise in squared deviations (their
distance D4) is raised, which counts a leaf's weight: scattered noise then can't force heavy leaves together.
"""

import functools
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, spans
from clustering.errors import InputError
from clustering.jit import Array
from clustering.summaries import cf_tree

_CHUNK_VALUES = 2**16  # rows are widened to float64 a cache-sized piece at a time
_LEAST_GROWTH = 1.05  # of the allowance at each rebuild, which bounds the number of rebuilds


class Features(NamedTuple):
    table: Array
    """(leaves, d + 2): the mean, the weight, and the sum of squared deviations from the mean."""
    allowance: float = 0.0
    """The rise in squared deviations that was allowed to keep within the cap."""

    @property
    def means(self) -> Array:
        return np.ascontiguousarray(self.table[:, :-2])

    @property
    def weights(self) -> Array:
        return self.table[:, -2].copy()

    @property
    def radii(self) -> Array:
        return np.sqrt(self.table[:, -1] / self.table[:, -2])


class Limits(NamedTuple):
    max_leaves: int
    radius: float = 0.0
    branching: int = 50


def cf_leaves(rows: Rows, limits: Limits) -> Features:
    """At most `max_leaves` leaves that sum up all rows of positive weight."""
    return rows.reduce(_summarise_block, functools.partial(merge_features, limits=limits), limits)


class _Tree:
    def __init__(self, n_features: int, most_points: int, limits: Limits, allowance: float) -> None:
        self.limits, self.allowance = limits, allowance
        self.nodes = cf_tree.new_nodes(n_features, limits.branching, min(most_points, limits.max_leaves + 1))
        self._clear()

    def insert(self, points: Array) -> None:
        while len(points):
            points = points[self._take(points) :]
            while self.nodes.state[cf_tree.LEAVES] > self.limits.max_leaves:
                self._rebuild()

    def leaves(self) -> Features:
        features, children, counts = self.nodes[:3]
        bottom = np.flatnonzero((children[:, 0] < 0) & (counts > 0))
        used = np.arange(features.shape[2]) < counts[bottom, None]
        return Features(features[bottom].transpose(0, 2, 1)[used], self.allowance)

    def _clear(self) -> None:
        self.nodes.state[:] = self.nodes.counts[:] = 0
        self.nodes.state[cf_tree.NODES] = 1

    def _take(self, points: Array) -> int:
        return cf_tree.insert(self.nodes, points, self.limits.radius, self.allowance, self.limits.max_leaves)

    def _rebuild(self) -> None:
        """Allow the median of the refused rises, so that about half of the leaves go."""
        points, refused = self.leaves().table, np.sort(self.nodes.costs[1:])
        self.allowance = max(refused.item(len(refused) // 2), self.allowance * _LEAST_GROWTH)
        if not 0 < self.allowance < np.inf:
            raise InputError("The distances between rows are too large for float64. Scale the columns down.")
        self._clear()
        self._take(points)


def _summarise_block(block: Block, limits: Limits) -> Features:
    n, width = block.x.shape
    tree = _Tree(width, n, limits, 0.0)
    for lo, hi in spans(n, max(_CHUNK_VALUES // width, 1)):
        points = np.empty((hi - lo, width + 2))
        points[:, :width], points[:, -1] = block.x[lo:hi], 0
        points[:, width] = 1 if block.w is None else block.w[lo:hi]
        tree.insert(points if block.w is None else points[points[:, width] > 0])
    return tree.leaves()


def merge_features(parts: list[Features], limits: Limits) -> Features:
    """The leaves of one tree over the leaves of several, taken in order."""
    points = np.concatenate([part.table for part in parts])
    tree = _Tree(points.shape[1] - 2, len(points), limits, min(part.allowance for part in parts))
    tree.insert(points)
    return tree.leaves()
