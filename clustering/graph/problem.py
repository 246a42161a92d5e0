"""What both algorithms start from and end with: a summary's graph, and a model from its labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustering.blocks import Rows
from clustering.graph.model import VoteModel
from clustering.graph.specs import GraphSpec
from clustering.jit import Array
from clustering.metrics.metric import Metric, check_dissimilarities
from clustering.model import Fit
from clustering.neighbours.graph import NeighbourGraph, neighbour_graph
from clustering.neighbours.network import Network, renumbered
from clustering.neighbours.union_find import join
from clustering.summaries.poisson import sample
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary
from clustering.summaries.twins import without_twins

_SPARSE_COST = 16  # a stored value takes as long to search as this many dense ones


@dataclass(frozen=True, eq=False)
class GraphProblem:
    summary: Summary
    """Distinct rows, which are the nodes."""
    places: Array
    """The node of each row that was drawn."""
    metric: Metric
    graph: NeighbourGraph
    network: Network

    @staticmethod
    def pose(rows: Rows, spec: GraphSpec, seed: int) -> "GraphProblem":
        metric = Metric.of(spec, rows)
        if metric.precomputed and rows.n_rows == rows.n_features:
            rows.blocks.map(check_dissimilarities).collect()
        width = 1 + _SPARSE_COST * rows.n_values // rows.n_rows if rows.sparse else rows.n_features
        # A plain sample: a coreset's uneven rates would change who is whose neighbour.
        return GraphProblem.of(
            sample(rows, spec.summary_rows(width), seed), metric, spec, seed, rows.blocks.local
        )

    @staticmethod
    def of(drawn: Summary, metric: Metric, spec: GraphSpec, seed: int, local: bool = True) -> "GraphProblem":
        summary, places = without_twins(drawn)
        graph = neighbour_graph(summary.x, metric, spec.neighbours(len(summary)), seed, summary.numbers, local)
        return GraphProblem(summary, places, metric, graph, Network.of(graph, coarse(summary.w)))

    def joined(self, labels: Array, k: int) -> Array:
        """Clusters that no edge links, reduced to k: the near and the light are joined first, as by Ward."""
        summary, centrality = self.summary, np.diff(self.network.starts)  # central rows are chosen most
        while (count := labels.max() + 1) > k:
            order = np.lexsort((-centrality, labels))
            heads, w = order[np.searchsorted(labels[order], np.arange(count))], np.bincount(labels, summary.w)
            near = neighbour_graph(summary.x[heads], self.metric, 1, numbers=summary.numbers[heads])
            others = near.neighbours[:, 0].astype(np.int64)
            costs = near.distances[:, 0] ** 2 / (1 / w + 1 / w[others])
            first = np.argsort(coarse(costs), kind="stable")[: min(count - k, 1 + count // 16)]
            join(parents := np.arange(count), first, others[first], np.empty(len(first), np.bool_))
            labels = renumbered(parents)[labels]
        return labels

    def model(self, labels: Array) -> VoteModel:
        """The heaviest cluster comes first. Rows that the index can't tell apart share a label."""
        labels = renumbered(labels if self.graph.twins is None else labels[self.graph.twins])
        order = np.argsort(-coarse(np.bincount(labels, self.summary.w)), kind="stable")
        return VoteModel(self.graph.index, np.argsort(order).astype(np.int32)[labels])

    def fit(self, rows: Rows, labels: Array, **figures: float) -> Fit:
        model, recall = self.model(labels), self.graph.recall
        details: dict[str, Any] = {
            "n_neighbors": self.graph.neighbours.shape[1],
            "recall": recall or float(recall is None),
        }
        details |= figures
        attributes = {f"{name}_": value for name, value in details.items()}
        fit = Fit(model, self.summary.exact, len(self.places), attributes=attributes, details=details)
        known = self.graph.twins is not None and len(self.places) == rows.n_rows
        return replace(fit, labels=rows.split(model.labels[self.places])) if known else fit
