"""CURE's two rounds of outlier removal, read from a tree so that neither depends on where it will be cut.

Both spare isolated groups, which the paper doesn't: a small or sparse cluster is not noise.
"""

import numpy as np

from clustering.hierarchy.tree import as_linkage
from clustering.jit import Array

_EARLY_SHARE = 1 / 3  # the paper's first round comes when the clusters are down to this share of the rows
# A branch is small below this share of all weight, and of the mean cluster's at its level of the tree.
_SMALL_OF_ALL, _SMALL_OF_MEAN = 0.02, 0.25
_CLEARED_LEVELS = 50  # cuts into up to this many clusters are kept free of small branches
# A group is isolated if leaves x (gap / radius - 1) reaches this. Patches of noise and the tails of clusters
# lie about one radius from their neighbours. The smallest are farther by chance, the more so in few columns.
_ISOLATION_ON_A_LINE, _LEAST_ISOLATION, _FEWEST_LEAVES = 40.0, 10.0, 6


class Branches:
    """A tree's nodes, with the weight of each and whether it is isolated."""

    def __init__(self, linkage: Array, x: Array, w: Array) -> None:
        self.n, self.heights = len(w), linkage[:, 2]
        children = linkage[:, :2].astype(np.intp)
        self.children: list[list[int]] = children.tolist()
        self.joins = np.full(2 * self.n - 1, self.n - 2)  # the merge that ends each node
        self.joins[children] = np.arange(self.n - 1)[:, None]
        means, weights, squares = list(x.astype(np.float64)), w.tolist(), [0.0] * self.n
        for a, b in self.children:
            weights.append(weights[a] + weights[b])
            means.append(means[a] + weights[b] / weights[-1] * (means[b] - means[a]))
        self.weights, centres = np.array(weights), np.array(means)
        steps = np.square(centres[children[:, 1]] - centres[children[:, 0]]).sum(axis=1)
        for (a, b), step in zip(self.children, steps.tolist(), strict=True):
            squares.append(squares[a] + squares[b] + weights[a] * (weights[b] / weights[len(squares)]) * step)
        self.places = centres[:, 0]  # breaks ties, so that the rows' order doesn't
        radii, leaves = np.sqrt(squares / self.weights), np.append(np.ones(self.n), linkage[:, 3])
        gaps, isolation = self.heights[self.joins], max(_ISOLATION_ON_A_LINE / x.shape[1], _LEAST_ISOLATION)
        self.isolated = (leaves >= _FEWEST_LEAVES) & (leaves * (gaps - radii) >= isolation * radii)

    def stragglers(self, budget: float) -> Array:
        """Whether each leaf is still alone at the first round. The last to merge go first, up to `budget`."""
        joins, w = self.joins[: self.n], self.weights[: self.n]
        late = (joins >= (1 - _EARLY_SHARE) * self.n) & (w < 2 * w.mean())
        late_weights = (w * late).tolist()
        for a, b in self.children:
            late_weights.append(late_weights[a] + late_weights[b])
        spared = self._under(self.isolated & (np.array(late_weights) > self.weights / 2))
        candidates = np.flatnonzero(late & ~spared)
        candidates = candidates[np.lexsort([self.places[candidates], -joins[candidates]])]
        return np.isin(np.arange(self.n), candidates[np.cumsum(w[candidates]) <= budget])

    def pruned(self, budget: float) -> tuple[Array, Array]:
        """The linkage matrix without the small branches near its top, and whether each leaf is still in it."""
        dropped, level = np.zeros(2 * self.n - 1, bool), 1
        for node, pair in reversed(list(enumerate(self.children, self.n))):
            lighter = min(pair, key=lambda child: (self.weights[child], self.places[child]))
            small = min(self.weights[-1] * min(_SMALL_OF_ALL, _SMALL_OF_MEAN / level), budget)
            if dropped[node]:
                dropped[pair] = True
            elif level < _CLEARED_LEVELS and self.weights[lighter] < small and not self.isolated[lighter]:
                dropped[lighter] = True
                budget -= self.weights[lighter]
            else:
                level += 1
        kept = ~dropped[: self.n]
        merges: list[tuple[int, int, float]] = []
        renamed, n_kept = (np.cumsum(kept) - 1).tolist(), int(kept.sum())
        for (a, b), height in zip(self.children, self.heights, strict=True):
            if dropped[a] or dropped[b]:
                renamed.append(renamed[b if dropped[a] else a])
            else:
                renamed.append(n_kept + len(merges))
                merges.append((renamed[a], renamed[b], height))
        return as_linkage(merges), kept

    def _under(self, marked: Array) -> Array:
        """Whether each leaf is, or lies under, a marked node."""
        marks = marked.tolist()
        for node, (a, b) in reversed(list(enumerate(self.children, self.n))):
            if marks[node]:
                marks[a] = marks[b] = True
        return np.array(marks[: self.n])
