"""The label of each row's nearest reference, without measuring most rows against most references.

A few references are anchors. A row at distance u from an anchor has its nearest reference within 2u of that
anchor, by the triangle inequality. If all of those share a label the row is done, and otherwise only they are
searched. The answer is the one that a search of all references gives.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from clustering.jit import Array
from clustering.metrics import distance
from clustering.metrics.metric import Metric

if TYPE_CHECKING:
    from clustering.neighbours.references import References

ANCHORS = 128
_ROUNDING = 1 + 1e-9  # widens a bound past float64's error
_FEWEST_PAIRS = 2**17  # rows x references that repay a search of their own for one anchor's rows


class Labeller:
    def __init__(
        self, references: "References", labels: Array, anchors: Array, place: Callable[[Array], Array]
    ) -> None:
        """`anchors` are best spread as the rows are. `place` takes rows to where the references are."""
        self.references, self.labels, self.place = references, labels, place
        self.prunes = len(labels) > 2 * ANCHORS and _is_triangular(references.metric, references.x)
        if self.prunes:
            self.anchors, self.anchor_labels = references.subset(anchors), labels[anchors]
            self.apart = references.metric.pairwise(self.anchors.x, references.x)
            self.clearance = np.where(labels == self.anchor_labels[:, None], np.inf, self.apart).min(axis=1)

    def __call__(self, x: Array) -> Array:
        if not len(x):
            return self.labels[:0]
        x = self.place(x)
        if not self.prunes:
            return self.labels[self.references.nearest(x)]
        anchor, reach = self._reach(x)
        labels = self.anchor_labels[anchor]
        unsure = ~(reach < self.clearance[anchor])
        doubted = np.flatnonzero(unsure)
        doubted = doubted[np.argsort(anchor[doubted].astype(np.uint8), kind="stable")]
        counts = np.bincount(anchor[doubted])
        stops = np.cumsum(counts)
        for busy in np.flatnonzero(counts * len(self.labels) >= _FEWEST_PAIRS):
            group = doubted[stops[busy] - counts[busy] : stops[busy]]
            near = np.flatnonzero(self.apart[busy] <= reach[group].max())
            if 2 * len(near) < len(self.labels):
                labels[group] = self.labels[near[self.references.subset(near).nearest(x[group])]]
                unsure[group] = False
        if unsure.any():
            labels[unsure] = self.labels[self.references.nearest(x[unsure])]
        return labels

    def is_at_reference(self, x: Array) -> Array:
        """Whether each row is at most half as far from its nearest reference as from any other."""
        _, first, second = self.references.nearest_two(self.place(x))
        return 2 * first <= second

    def _reach(self, x: Array) -> tuple[Array, Array]:
        """Each row's nearest anchor, and how far from that anchor the row's nearest reference can be."""
        anchor, distances = self.anchors.nearest_one(x)
        if self.anchors.metric.traits.mixed:
            distances[np.isnan(x).any(axis=1)] = np.inf
        return anchor, 2 * _ROUNDING * distances


def _is_triangular(metric: Metric, x: Array) -> bool:
    """Gower breaks the triangle inequality where pairs of rows are compared on different columns."""
    if not metric.traits.mixed:
        return not metric.precomputed
    kinds = metric.geometry.kinds
    return not np.isnan(x).any() and (kinds is None or distance.ASYMMETRIC not in kinds)
