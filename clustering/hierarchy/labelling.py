"""The label of each row's nearest leaf, without measuring most rows against most leaves.

A few leaves are anchors. A row at distance u from an anchor has its nearest leaf within 2u of that anchor, by
the triangle inequality. If all of those leaves share a label the row is done, and otherwise only they are
searched. The answer is the one that a search of all leaves gives.
"""

import numpy as np

from clustering.jit import Array
from clustering.metrics import distance
from clustering.metrics.metric import Metric
from clustering.neighbours import nearest

ANCHORS = 128
_ON_SPHERE = ("cosine", "haversine")  # these rank leaves as the chords between embedded rows do
_ROUNDING = 1 + 1e-9  # widens a bound past float64's error
_FEWEST_PAIRS = 2**17  # rows x leaves that repay a search of their own for one anchor's rows


class Labeller:
    def __init__(self, metric: Metric, leaves: Array, labels: Array, anchors: Array) -> None:
        """`anchors` are leaves' numbers, best spread as the rows are."""
        self.metric, self.labels = metric, labels
        self.space = Metric() if metric.name in _ON_SPHERE else metric
        self.leaves = self._placed(leaves)
        self.prunes = len(leaves) > 2 * ANCHORS and _is_triangular(metric, leaves)
        if self.prunes:
            self.anchors, self.anchor_labels = self.leaves[anchors], labels[anchors]
            self.gaps = self.space.pairwise(self.anchors, self.leaves)
            self.clearance = np.where(labels == self.anchor_labels[:, None], np.inf, self.gaps).min(axis=1)

    def __call__(self, x: Array) -> Array:
        if not len(x):
            return self.labels[:0]
        x = self._placed(x)
        if not self.prunes:
            return self.labels[self._nearest(x, self.leaves)]
        anchor, reach = self._reach(x)
        labels = self.anchor_labels[anchor]
        unsure = ~(reach < self.clearance[anchor])
        doubted = np.flatnonzero(unsure)
        doubted = doubted[np.argsort(anchor[doubted].astype(np.uint8), kind="stable")]
        counts = np.bincount(anchor[doubted])
        stops = np.cumsum(counts)
        for busy in np.flatnonzero(counts * len(self.leaves) >= _FEWEST_PAIRS):
            group = doubted[stops[busy] - counts[busy] : stops[busy]]
            near = np.flatnonzero(self.gaps[busy] <= reach[group].max())
            if 2 * len(near) < len(self.leaves):
                labels[group] = self.labels[near[self._nearest(x[group], self.leaves[near])]]
                unsure[group] = False
        if unsure.any():
            labels[unsure] = self.labels[self._nearest(x[unsure], self.leaves)]
        return labels

    def is_at_leaf(self, x: Array) -> Array:
        """Whether each row is at most half as far from its nearest leaf as from any other."""
        search = nearest.nearest_two if self.space.name == "euclidean" else self.space.nearest_two
        _, first, second = search(self._placed(x), self.leaves)
        return 2 * first <= second

    def _placed(self, x: Array) -> Array:
        return self.metric.embed(x) if self.metric.name in _ON_SPHERE else x

    def _nearest(self, x: Array, leaves: Array) -> Array:
        return (
            nearest.nearest(x, leaves)
            if self.space.name == "euclidean"
            else self.space.nearest_two(x, leaves)[0]
        )

    def _reach(self, x: Array) -> tuple[Array, Array]:
        """Each row's nearest anchor, and how far from that anchor the row's nearest leaf can be."""
        if self.space.name == "euclidean":
            anchor = nearest.nearest(x, self.anchors)
            gap = np.sqrt(nearest.squared_gaps(x, self.anchors, anchor))
        else:
            anchor, gap, _ = self.space.nearest_two(x, self.anchors)
            gap[np.isnan(x).any(axis=1)] = np.inf
        return anchor, 2 * _ROUNDING * gap


def _is_triangular(metric: Metric, leaves: Array) -> bool:
    """Gower breaks the triangle inequality where pairs of rows are compared on different columns."""
    if metric.name != "gower":
        return not metric.precomputed
    kinds = metric.geometry.kinds
    return not np.isnan(leaves).any() and (kinds is None or distance.ASYMMETRIC not in kinds)
