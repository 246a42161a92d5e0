"""The Leiden algorithm (Traag, Waltman and van Eck, 2019), at about O(edges) an iteration.

Departure: refinement takes each node's best part, and not a random one; the nodes' order is random.
"""

from typing import NamedTuple

import numpy as np

from clustering.graph import kernels
from clustering.jit import Array
from clustering.neighbours.network import Network, renumbered


class Modularity(NamedTuple):
    """The objective on a network, which may be a contraction of the one that the totals are of."""

    network: Network
    edges: float
    strength: float

    @staticmethod
    def of(network: Network) -> "Modularity":
        return Modularity(network, float(network.weights.sum()), float(network.strengths.sum()))

    def contracted(self, parts: Array) -> "Modularity":
        """Each part becomes a node."""
        *edges, strengths = self.network
        starts, ends, weights = kernels.contract(*edges, parts, np.argsort(parts, kind="stable"))
        return self._replace(network=Network(starts, ends, weights, np.bincount(parts, strengths)))

    def shares(self, labels: Array) -> tuple[float, float]:
        """The share of the edges that lie inside clusters, and the share that would by chance."""
        _, _, between, strengths = self.contracted(labels).network
        return 1 - float(between.sum()) / self.edges, float(np.square(strengths / self.strength).sum())

    def value(self, labels: Array, resolution: float = 1.0) -> float:
        inside, chance = self.shares(labels)
        return inside - resolution * chance

    def price(self, resolution: float) -> float:
        return resolution * self.edges / (self.strength * self.strength)

    def moved(
        self, labels: Array, resolution: float, random: np.random.Generator, keep_count: bool = False
    ) -> Array:
        """After single nodes have moved while any gained."""
        labels = labels.copy()
        kernels.move_nodes(*self.network, self.price(resolution), self._order(random), labels, keep_count)
        return renumbered(labels)

    def improved(self, resolution: float, random: np.random.Generator, start: Array | None = None) -> Array:
        """One iteration, from single nodes by default. Every cluster that it returns is connected."""
        level, nodes = self, np.arange(self.network.size, dtype=np.int32)
        labels = nodes if start is None else start
        while (labels := level.moved(labels, resolution, random)).max() + 1 < len(labels):
            parts = renumbered(
                kernels.refine(*level.network, self.price(resolution), level._order(random), labels)
            )
            if parts.max() + 1 == len(parts):  # no two nodes gain from sharing a cluster
                break
            level, nodes, finer = level.contracted(parts), parts[nodes], labels
            labels = np.empty(level.network.size, np.int32)
            labels[parts] = finer
        return nodes

    def _order(self, random: np.random.Generator) -> Array:
        return random.permutation(self.network.size).astype(np.int32)
