"""The parameters of the automatic choice."""

from typing import Any, Literal, get_args

from pydantic import Field

from clustering.graph.specs import LeidenSpec
from clustering.kmeans.specs import KMeansSpec
from clustering.metrics.traits import AnyMetric
from clustering.spec import AlgorithmSpec, Cost

# Thin shapes in a plane need every row that they can get. In more columns, neighbours cost more and show less.
_PLANE, _PLANE_ROWS, _NARROW, _NARROW_ROWS, _WIDE_ROWS = 3, 10_000, 16, 5_000, 3_000
VECTOR_WIDTH = 100  # wide rows of this many columns are vectors, and no table of unlike measurements
_PASSES = 8  # three for the summary, and the winner's
_BYTES_PER_ROW = 6_000  # its neighbours, its edges, and its label in each candidate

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
        size = min(n_rows, self.summary_rows(n_rows, n_features))
        matrix = 8 * size**2 if self.traits.precomputed else 0
        # The winner is fitted while the summary is still held.
        winners: list[AlgorithmSpec] = [KMeansSpec(n_clusters=self.n_clusters or AUTO_RANGE[1])]
        winners += [LeidenSpec()] if n_features >= VECTOR_WIDTH else []
        fit = max(winner.cost(n_rows, n_features).solver_bytes for winner in winners)
        return Cost(_PASSES, size, matrix + size * (64 * n_features + _BYTES_PER_ROW) + fit)
