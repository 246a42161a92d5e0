"""The parameters of Leiden and spectral clustering."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from clustering.metrics.traits import AnyMetric
from clustering.spec import AlgorithmSpec, Cost

_SUMMARY_VALUES = 2**26  # 256 MB of float32, of which a fit holds three copies
_SCANNED_ROWS = 10_000  # where every pair is measured, and every row against each of these
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS, _BYTES_PER_NEIGHBOUR = 5, 50, 92
_MANY_ROWS, _THRIFTY_NEIGHBOURS = 30_000, 30  # so many rows make up for fewer neighbours


class GraphSpec(AlgorithmSpec):
    """What the two algorithms share."""

    count_field = "n_clusters"
    takes_sparse = True
    most_rows: ClassVar[int]

    n_clusters: PositiveInt | None = None
    metric: AnyMetric = "euclidean"
    """Use cosine for embeddings, pixels and text."""
    p: float | None = Field(None, ge=1)
    """The power of the minkowski metric."""
    n_neighbors: int | None = Field(None, ge=2, le=500)
    """The nearest rows that each row is linked to. By default the root of the rows, up to 50, and 30 beyond
    30,000 rows."""
    summary_size: int | None = Field(None, ge=2)
    """Rows of the sample whose graph is cut; their votes label the others. By default 200,000 for leiden and
    50,000 for spectral, fewer for very wide rows, and 10,000 under any metric but euclidean, cosine and
    haversine."""

    def neighbours(self, n_rows: int) -> int:
        return self.n_neighbors or min(
            max(math.isqrt(n_rows), 3), _MOST_NEIGHBOURS if n_rows <= _MANY_ROWS else _THRIFTY_NEIGHBOURS
        )

    def summary_rows(self, n_features: int) -> int:
        most = min(self.most_rows, _SUMMARY_VALUES // n_features) if self.traits.by_chord else 0
        return self.summary_size or max(most, _SCANNED_ROWS, 10 * (self.k or 1))

    def for_sample(self, k: int, n_rows: int) -> Self:
        """A row needs fewer neighbours than its cluster has rows, and a resolution suits one size of graph."""
        neighbours = min(self.neighbours(n_rows), max(n_rows // k // 4, _FEWEST_NEIGHBOURS))
        return self.model_copy(update={"n_clusters": k, "n_neighbors": neighbours})

    def cost(self, n_rows: int, n_features: int) -> Cost:
        return self.table_cost(n_rows, n_features, n_features, 8)

    def table_cost(self, n_rows: int, n_features: int, n_columns: int, itemsize: int) -> Cost:
        """The summary is held twice as it is gathered, and so are its directions, in float32."""
        size, value = min(n_rows, self.summary_rows(n_features)), 2 * itemsize + 8 * self.traits.on_sphere
        return Cost(1, size, size * (value * n_features + _BYTES_PER_NEIGHBOUR * self.neighbours(size)))

    @model_validator(mode="after")
    def _summary_holds_the_clusters(self) -> Self:
        if self.summary_size is not None and self.summary_size < (self.k or 1):
            raise ValueError(f"summary_size is {self.summary_size}, below n_clusters ({self.k})")
        return self


class LeidenSpec(GraphSpec):
    """Leiden: groups of rows that are mostly each other's neighbours. For embeddings, images and text."""

    cut_fields = ("resolution",)
    figures = ("modularity",)
    most_rows = 200_000

    n_clusters: PositiveInt | None = None
    """The number of clusters. None: as many as the resolution gives."""
    resolution: PositiveFloat | Literal["auto"] = "auto"
    """Higher gives more clusters; 1 is plain modularity. auto follows the clusters found, so that a few large
    ones aren't cut up, nor many small ones merged."""

    @classmethod
    def job_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Without a number of clusters, the resolution settles it, and no range is tried."""
        return {"resolution": "auto"} if given.get("n_clusters") in (None, "auto") else {}

    def for_sample(self, k: int, n_rows: int) -> Self:
        return super().for_sample(k, n_rows).model_copy(update={"resolution": "auto"})

    @model_validator(mode="after")
    def _one_way_to_settle_k(self) -> Self:
        if self.n_clusters is not None and self.resolution != "auto":
            raise ValueError("give n_clusters or resolution, not both")
        return self


class SpectralClusteringSpec(GraphSpec):
    """Spectral clustering: k-means on the leading eigenvectors of the neighbour graph."""

    most_rows = 50_000

    n_clusters: int = Field(8, ge=1, le=1000)
    """The number of clusters."""

    def table_cost(self, n_rows: int, n_features: int, n_columns: int, itemsize: int) -> Cost:
        cost = super().table_cost(n_rows, n_features, n_columns, itemsize)
        vectors = 6 * 8 * (self.n_clusters + 8)  # the bytes of a row, over the copies that the filter holds
        return cost._replace(solver_bytes=cost.solver_bytes + cost.summary_rows * vectors)
