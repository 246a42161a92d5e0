"""The parameters of k-medoids."""

from typing import Self

from pydantic import Field, model_validator

from clustering.metrics.traits import AnyMetric
from clustering.spec import AlgorithmSpec, Cost

DEFAULT_SUMMARY = 4_000  # all its distances take 128 MB, and are computed once
ROWS_PER_MEDOID = 10  # with fewer, a sample says little about where each medoid belongs
KEPT_DISTANCES = 20_000_000  # 160 MB. A larger matrix is computed anew in each sweep
STRIP = 128  # candidates weighed at once: their running sums stay in the fastest cache


class KMedoidsSpec(AlgorithmSpec):
    """k-medoids: k real rows that minimise the sum of distances, in any metric.

    FasterPAM on data that fits the summary. Beyond it, several samples are solved and then scored on all
    rows (CLARA).
    """

    count_field = "n_clusters"

    n_clusters: int = Field(8, ge=1, le=2_000)
    """The number of medoids."""
    metric: AnyMetric = "euclidean"
    """The distance between two rows."""
    p: float = Field(2, ge=1)
    """The power of the minkowski metric."""
    n_init: int = Field(5, ge=1, le=100)
    """Independent starts, of which the best is kept. Beyond `summary_size`, each has a sample of its own."""
    max_iter: int = Field(100, ge=1)
    """The most sweeps of a start, each of which tries every row as a medoid."""
    summary_size: int | None = Field(None, ge=1, le=200_000)
    """The most rows solved exactly, and the size of each sample. By default 4,000, or 10 for each cluster."""

    @property
    def sample_rows(self) -> int:
        return self.summary_size or max(DEFAULT_SUMMARY, ROWS_PER_MEDOID * self.n_clusters)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        exact, solved = n_rows <= self.sample_rows, min(n_rows, self.sample_rows)
        held, passes = min(n_rows, self.n_init * self.sample_rows), 2 if exact else 3
        values = min(held * solved, KEPT_DISTANCES) + held * (2 * self.n_clusters + 2 * STRIP)
        if self.traits.precomputed:  # each sample and shortlist is cut from the matrix by a pass
            return Cost(passes + (1 if exact else self.n_init + 7), held, 8 * (values + 2 * solved**2))
        return Cost(passes, held, 8 * (values + 3 * held * n_features))

    @model_validator(mode="after")
    def _summary_holds_the_medoids(self) -> Self:
        if self.sample_rows < self.n_clusters:
            raise ValueError(f"summary_size is {self.summary_size}, below n_clusters ({self.n_clusters})")
        return self
