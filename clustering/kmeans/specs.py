"""The parameters of k-means, mini-batch k-means and bisecting k-means."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from clustering.metrics.traits import ProductMetric
from clustering.spec import AlgorithmSpec, Cost

# A centre's error on a summary is about 1 / (its rows) of the SSE, and a small cluster gets a fraction of them.
_ROWS_PER_CENTRE, _FEWEST_ROWS_PER_CENTRE = 256, 32
_FEWEST_SUMMARY_ROWS = 16_384
_SUMMARY_VALUES = 2**22  # past this, wide data gives each centre fewer rows
_SUMMARY_PASSES = 2
_SOLVER_COPIES = 4  # of the summary, while it is gathered and searched


class CentroidSpec(AlgorithmSpec):
    """What the three algorithms share."""

    count_field = "n_clusters"

    n_clusters: int = Field(8, ge=1)
    """The number of clusters."""
    metric: ProductMetric = "euclidean"
    """With cosine, rows and centres are scaled to length 1 (spherical k-means)."""
    summary_size: PositiveInt | None = None
    """Rows of the weighted summary that is searched. By default 256 a cluster, and at least 16,384."""

    @property
    def spherical(self) -> bool:
        return self.traits.on_sphere

    def summary_rows(self, n_features: int) -> int:
        per_centre = _SUMMARY_VALUES // (n_features * self.n_clusters)
        per_centre = min(max(per_centre, _FEWEST_ROWS_PER_CENTRE), _ROWS_PER_CENTRE)
        return self.summary_size or max(per_centre * self.n_clusters, _FEWEST_SUMMARY_ROWS)

    def _cost(self, n_rows: int, n_features: int, later_passes: int) -> Cost:
        size = min(n_rows, self.summary_rows(n_features))
        passes = (_SUMMARY_PASSES if size < n_rows else 1) + later_passes
        return Cost(passes, size, _SOLVER_COPIES * size * (n_features + 8) * 8)

    @model_validator(mode="after")
    def _summary_holds_the_centres(self) -> Self:
        if self.summary_size is not None and self.summary_size < self.n_clusters:
            raise ValueError(f"summary_size is {self.summary_size}, below n_clusters ({self.n_clusters})")
        return self


class StartedSpec(CentroidSpec):
    """An algorithm that improves a set of starting centres."""

    start_fields = ("init",)

    init: Literal["breathing", "k-means++", "random"] | list[list[float]] = "breathing"
    """The start: greedy k-means++ followed by a search that moves misplaced centres (breathing), greedy
    k-means++ alone, random rows, or the centres themselves."""
    n_init: PositiveInt | Literal["auto"] = "auto"
    """Starts to try; the one of least SSE is kept. auto: 2 for breathing, 10 for random, otherwise 1."""

    @property
    def starts(self) -> int:
        if self.n_init != "auto":
            return self.n_init
        return {"breathing": 2, "random": 10}.get(self.init, 1) if isinstance(self.init, str) else 1

    def _cost(self, n_rows: int, n_features: int, later_passes: int) -> Cost:
        if isinstance(self.init, str):
            return super()._cost(n_rows, n_features, later_passes)
        return Cost(later_passes, 0, _SOLVER_COPIES * self.n_clusters * n_features * 8)

    @model_validator(mode="after")
    def _given_centres_fit(self) -> Self:
        if isinstance(self.init, str):
            return self
        if len(self.init) != self.n_clusters or len({len(centre) for centre in self.init}) != 1:
            raise ValueError(f"init must hold n_clusters={self.n_clusters} centres of equal length")
        if self.starts != 1 or self.summary_size is not None:
            raise ValueError("n_init and summary_size don't apply where init gives the centres")
        return self


class KMeansSpec(StartedSpec):
    """k-means: a search on a weighted summary, then Lloyd's passes over all rows."""

    max_iter: PositiveInt = 300
    """The most passes over all rows from one start."""
    tol: NonNegativeFloat | Literal["auto"] = "auto"
    """Stop once moving the centres lowers the SSE by at most this share of it; 0 runs until no row moves.
    auto: 1e-4 after the breathing search, which leaves little to gain, and 1e-6 from any other start."""

    @property
    def least_gain(self) -> float:
        return (1e-4 if self.init == "breathing" else 1e-6) if self.tol == "auto" else self.tol

    def cost(self, n_rows: int, n_features: int) -> Cost:
        passes = min(3, self.max_iter) if self.init == "breathing" else min(60, self.max_iter) * self.starts
        return self._cost(n_rows, n_features, passes)


class MiniBatchKMeansSpec(StartedSpec):
    """Mini-batch k-means: centres follow the running means of random batches, drawn from all blocks."""

    batch_size: PositiveInt | None = None
    """Rows in a batch, on average. By default as many as the summary has."""
    max_iter: PositiveInt = 100
    """The most batches, counted in multiples of the whole data."""
    tol: NonNegativeFloat = 1e-5
    """Stop once a batch moves the centres by at most this share of the SSE. 0 turns this rule off."""
    max_no_improvement: PositiveInt | None = 10
    """Stop after this many batches in a row without a new low of the smoothed SSE. None turns this rule off."""

    def cost(self, n_rows: int, n_features: int) -> Cost:
        return self._cost(n_rows, n_features, 1)


class BisectingKMeansSpec(CentroidSpec):
    """Bisecting k-means: a tree of 2-means splits, grown on a weighted summary and refined on all rows."""

    makes_tree = True
    figures = ("cophenetic_correlation",)

    bisecting_strategy: Literal["best_gain", "biggest_inertia", "largest_cluster"] = "best_gain"
    """The leaf to split next: the one whose split lowers the SSE most, the one of most SSE, or the heaviest."""
    n_init: PositiveInt = 8
    """Trial splits of each leaf. The first starts along the leaf's main axis, the others from k-means++."""
    max_iter: PositiveInt = 300
    """The most Lloyd iterations of one split, and the most passes over all rows."""
    tol: NonNegativeFloat = 1e-4
    """Stop those iterations once they lower the SSE by at most this share of it."""
    refine: bool = False
    """Finish with Lloyd's passes from the leaves' centres. Rows then go to the nearest centre, and not down
    the tree."""

    def priority(self, sse: float, gain: float, weight: float) -> float:
        """Of a leaf, in the queue to be split."""
        return {"best_gain": gain, "biggest_inertia": sse, "largest_cluster": weight}[self.bisecting_strategy]

    def cost(self, n_rows: int, n_features: int) -> Cost:
        return self._cost(
            n_rows, n_features, min(10, self.max_iter) + 1 if self.refine else min(2, self.max_iter)
        )
