"""The nearest of some fixed rows, under any metric: the one place that picks among the searches.

Every search is exact, so the choice follows the metric and the question, and never the data:

- Euclidean distances are ranked in float32 (`nearest`) or 16-bit integers (`wide`),
  and any others scanned a tile at a time.
- A search within a radius descends a k-d tree (`kdtree`).
- Where only the nearest one's label matters, anchors spare most rows the search (`anchors`).
"""

import threading
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clustering.jit import Array
from clustering.metrics import distance
from clustering.metrics.metric import Metric
from clustering.neighbours import wide
from clustering.neighbours.anchors import Labeller
from clustering.neighbours.kdtree import KDTree
from clustering.neighbours.nearest import squared_distances

_BUILDING = threading.Lock()


@dataclass(frozen=True, eq=False)
class References:
    """Rows to search. A tie goes to the earliest, except in `within`."""

    metric: Metric
    x: Array
    """The rows; with `precomputed`, one column of their numbers."""

    @classmethod
    def of(cls, metric: Metric, x: Array, numbers: Array, tree: KDTree | None = None) -> Self:
        """The rows x, which have these numbers in the data, and their tree if one is at hand."""
        references = cls(metric, numbers[:, None] if metric.precomputed else x)
        if tree is not None and not metric.precomputed:
            references.__dict__["_tree"] = tree
        return references

    def subset(self, kept: Array) -> "References":
        return References(self.metric, self.x[kept])

    def nearest(self, x: Array) -> Array:
        """Each row's nearest reference."""
        return wide.nearest(x, self.x) if self.metric.traits.straight else self._scan(x)[0]

    def nearest_one(self, x: Array) -> tuple[Array, Array]:
        """Each row's nearest reference, and the distance to it."""
        if not self.metric.traits.straight:
            return self._scan(x)[:2]
        found = wide.nearest(x, self.x)
        return found, np.sqrt(squared_distances(x, self.x, found))

    def nearest_two(self, x: Array, as_pairwise: bool = False) -> tuple[Array, Array, Array]:
        """Each row's nearest reference, the distance to it, and that to the next (infinite if none).

        `as_pairwise` rounds as `Metric.pairwise` does, for a solver that must break ties as its matrix did.
        """
        ranks = self.metric.traits.straight and not as_pairwise
        return wide.nearest_two(x, self.x) if ranks else self._scan(x)

    def within(self, x: Array, radius: float = np.inf) -> tuple[Array, Array]:
        """Each row's nearest reference and its distance; -1 and infinity where none is within the radius.

        A tie goes to the least values. The tree is built on first use, and never stored or sent.
        """
        with _BUILDING:
            if "_tree" not in self.__dict__:
                self.__dict__["_tree"] = KDTree(self.metric, self.x, self.x[:, 0])
        return self.__dict__["_tree"].nearest(x, radius)

    def labeller(self, labels: Array, anchors: Array) -> Labeller:
        """A function that gives each row its nearest reference's label. `anchors` are references' numbers."""
        if self.metric.traits.on_sphere:  # these rank as the chords between embedded rows do
            return Labeller(References(Metric(), self.metric.embed(self.x)), labels, anchors, self.metric.embed)
        return Labeller(self, labels, anchors, np.asarray)

    def _scan(self, x: Array) -> tuple[Array, Array, Array]:
        metric = self.metric
        if metric.precomputed:
            table = np.column_stack([metric.pairwise(x, self.x), np.full(len(x), np.inf)])
            return table.argmin(axis=1).astype(np.int32), table.min(axis=1), np.partition(table, 1)[:, 1]
        x = metric.embed(x)
        found = np.empty(len(x), np.int32), np.empty(len(x)), np.empty(len(x))
        distance.fill_nearest_two(metric.measure(x.shape[1]), x, metric.embed(self.x), *found)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {"metric": self.metric, "x": self.x}
