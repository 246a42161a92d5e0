"""The parameters of the automatic choice."""

from typing import Any, Literal, get_args

from pydantic import Field

from clustering.graph.specs import LeidenSpec
from clustering.hierarchy.specs import AgglomerativeClusteringSpec
from clustering.kmeans.specs import KMeansSpec
from clustering.medoids.specs import KMedoidsSpec
from clustering.metrics.traits import AnyMetric
from clustering.metrics.wide import DIRECTIONS, FEWEST_DIRECTED
from clustering.mixture.specs import GaussianMixtureSpec
from clustering.spec import AlgorithmSpec, Cost

# Thin shapes in a plane need every row that they can get. In more columns, neighbours cost more and show less.
_PLANE, _PLANE_ROWS, _NARROW, _NARROW_ROWS, _WIDE_ROWS = 3, 10_000, 16, 5_000, 3_000
VECTOR_WIDTH = 100  # wide rows of this many columns are vectors, and no table of unlike measurements
_PASSES = 8  # three for the summary, and the winner's
_BYTES_PER_ROW, _BYTES_PER_VALUE = (
    6_000,
    64,
)  # a row's neighbours, edges and label in each candidate; its copies
TABLE_GRAPH_ROWS = (
    50_000  # that Leiden takes of narrower rows, so that every such table needn't have room for more
)
# Mixtures cost the most, and win where a few clusters overlap: (most columns, most components).
_MIXTURES, _MOST_COMPONENTS = ((3, 12), (8, 7), (32, 4)), 20

_USUAL_METRIC = "euclidean"
AUTO_RANGE = (2, 50)
MetricOrAuto: Any = Literal[*get_args(AnyMetric), "auto"]


class AutoClusteringSpec(AlgorithmSpec):
    """Try several algorithms and numbers of clusters on one summary, and fit the best on all rows."""

    count_field = "n_clusters"
    chooses = takes_sparse = True

    n_clusters: int | None = Field(None, ge=1)
    """The number of clusters. By default it is chosen too."""
    metric: MetricOrAuto = "auto"
    """Only algorithms that honour it take part. `auto` is euclidean, or cosine if wide rows go to leiden."""
    p: float = Field(2, ge=1)
    """The power of the minkowski metric."""
    summary_size: int | None = Field(None, ge=2, le=30_000)
    """The rows on which the choice is made. By default 5,000; 3,000 beyond 16 columns; and all of up to 10,000
    rows in up to 3 columns."""

    @property
    def metric_name(self) -> str:
        return _USUAL_METRIC if self.metric == "auto" else self.metric

    def summary_rows(self, n_rows: int, n_features: int) -> int:
        if n_features <= _PLANE and n_rows <= _PLANE_ROWS:
            return self.summary_size or _PLANE_ROWS
        return self.summary_size or (_NARROW_ROWS if n_features <= _NARROW else _WIDE_ROWS)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        return self.table_cost(n_rows, n_features, n_features, 8)

    def table_cost(self, n_rows: int, n_features: int, n_columns: int, itemsize: int) -> Cost:
        size = min(n_rows, self.summary_rows(n_rows, n_features))
        matrix = 8 * size**2 if self.traits.precomputed else 0
        winners = self._winners(size, n_features, n_columns)
        fit = max(own.table_cost(n_rows, n_features, n_columns, itemsize).solver_bytes for own in winners)
        # The summary is still held while the winner is fitted, and what was measured on it is not.
        trials = matrix + size * (_BYTES_PER_VALUE * n_features + _BYTES_PER_ROW)
        return Cost(_PASSES, size, max(trials, matrix + size * 8 * n_features + fit))

    def _winners(self, size: int, n_features: int, n_columns: int) -> list[AlgorithmSpec]:
        """The costliest of each algorithm that may win."""
        k = self.n_clusters or AUTO_RANGE[1]
        compact = KMeansSpec if self.traits.by_chord else KMedoidsSpec
        tree = AgglomerativeClusteringSpec(linkage="graph", summary_size=max(size, 2))
        winners: list[AlgorithmSpec] = [compact(n_clusters=k), tree]
        if most := most_components(n_features, True) * self.traits.straight:
            winners.append(GaussianMixtureSpec(n_components=min(k, most)))
        if self.traits.has_means and n_columns >= FEWEST_DIRECTED:
            rows = None if n_columns >= VECTOR_WIDTH else TABLE_GRAPH_ROWS
            winners.append(LeidenSpec(metric=DIRECTIONS, summary_size=rows))
        return winners


def most_components(n_features: int, singled_out: bool) -> int:
    """More are afforded where their number is `singled_out`: given, or pointed to by the best candidate."""
    most = next((count for columns, count in _MIXTURES if n_features <= columns), 0)
    return _MOST_COMPONENTS if most and singled_out else most
