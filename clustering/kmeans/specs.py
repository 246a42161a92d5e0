"""The parameters of k-means, mini-batch k-means and bisecting k-means."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from clustering.errors import InputError
from clustering.metrics.traits import METRICS
from clustering.spec import AlgorithmSpec, Cost

# A centre's error on a summary is about 1 / (its rows) of the SSE, and a small cluster gets a fraction of them.
_ROWS_PER_CENTRE, _FEWEST_ROWS_PER_CENTRE = 256, 32
_FEWEST_SUMMARY_ROWS = 16_384
_SUMMARY_VALUES = 2**22  # past this, wide data gives each centre fewer rows
_SUMMARY_PASSES = 2
_SOLVER_COPIES = 3  # of the summary, while it is gathered and searched
_QUICK_ROWS_PER_CENTRE = 256
_QUICK_VALUES = 2**28  # of the quick search's summary, at two bytes each
# Where the quick search is the default: breathing would take seconds, and gain little.
_QUICK_CLUSTERS, _QUICK_FEATURES, _QUICK_WORK, _QUICK_CLUSTERS_IF_NARROW = 100, 64, 2**26, 2048
_FEW_CLUSTERS = 10  # a breath moves half of so few centres, and a second search seldom finds more
_SIZING_PASSES = 3
_INSIDE = 1 - 1e-12  # so that the rounding of a share, such as 0.07 x 100, moves no bound

_ChordMetric: Any = Literal[tuple(name for name, traits in METRICS.items() if traits.by_chord)]


class CentroidSpec(AlgorithmSpec):
    """What the three algorithms share."""

    count_field = "n_clusters"
    takes_sparse = True

    n_clusters: int = Field(8, ge=1)
    """The number of clusters."""
    metric: _ChordMetric = "euclidean"
    """With cosine, rows and centres are scaled to length 1 (spherical k-means). Haversine takes places."""
    summary_size: PositiveInt | None = None
    """Rows of the weighted summary that is searched. By default up to 256 a cluster, and at least 16,384."""

    @property
    def spherical(self) -> bool:
        return self.traits.on_sphere

    def summary_rows(self, n_features: int) -> int:
        return self._rows_within(_SUMMARY_VALUES, n_features, _ROWS_PER_CENTRE)

    def _rows_within(self, values: int, n_features: int, most: int) -> int:
        per_centre = values // (n_features * self.n_clusters)
        per_centre = min(max(per_centre, _FEWEST_ROWS_PER_CENTRE), most)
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

    init: Literal["auto", "breathing", "quick", "k-means++", "random"] | list[list[float]] = "auto"
    """The start: greedy k-means++ followed by a search that moves misplaced centres (breathing), a far faster
    search that leaves 1 to 3% more SSE (quick), greedy k-means++ alone, random rows, or the centres
    themselves. auto: quick from 100 clusters of 64 features, or 2,048 of any, unless the rows are few;
    otherwise breathing."""
    n_init: PositiveInt | Literal["auto"] = "auto"
    """Starts to try; the one of least SSE is kept. auto: 2 for breathing, 10 for random, otherwise 1. With
    `init` at auto too, up to 10 clusters of rows that fit the summary get one search, of a sample."""

    @property
    def searches(self) -> bool:
        return self.init in ("auto", "breathing", "quick")

    def is_quick(self, n_rows: int, n_features: int) -> bool:
        if self.init != "auto":
            return self.init == "quick"
        fewest = _QUICK_CLUSTERS if n_features >= _QUICK_FEATURES else _QUICK_CLUSTERS_IF_NARROW
        return self.n_clusters >= fewest and n_rows * n_features * self.n_clusters >= _QUICK_WORK

    def quick_rows(self, n_features: int) -> int:
        """A row's labels and scores count too."""
        return self._rows_within(_QUICK_VALUES, n_features + 32, _QUICK_ROWS_PER_CENTRE)

    def is_hasty(self, exact: bool) -> bool:
        """Whether one search of a sample will do. `exact`: the rows fit the summary."""
        return exact and self.init == self.n_init == "auto" and self.n_clusters <= _FEW_CLUSTERS

    def starts(self, once: bool = False) -> int:
        if self.n_init != "auto":
            return self.n_init
        return 2 if self.searches and not once else 10 if self.init == "random" else 1

    def _cost(self, n_rows: int, n_features: int, later_passes: int) -> Cost:
        centres = _SOLVER_COPIES * self.n_clusters * n_features * 8
        if self.is_quick(n_rows, n_features):
            size = min(n_rows, self.quick_rows(n_features))
            return Cost(_SUMMARY_PASSES + later_passes, size, size * (4 * n_features + 64) + centres)
        if isinstance(self.init, str):
            return super()._cost(n_rows, n_features, later_passes)
        return Cost(later_passes, 0, centres)

    @model_validator(mode="after")
    def _given_centres_fit(self) -> Self:
        if isinstance(self.init, str):
            return self
        if len(self.init) != self.n_clusters or len({len(centre) for centre in self.init}) != 1:
            raise ValueError(f"init must hold n_clusters={self.n_clusters} centres of equal length")
        if self.starts() != 1 or self.summary_size is not None:
            raise ValueError("n_init and summary_size don't apply where init gives the centres")
        return self


class KMeansSpec(StartedSpec):
    """k-means: a search on a weighted summary, then Lloyd's passes over all rows."""

    max_iter: PositiveInt = 300
    """The most passes over all rows from one start."""
    tol: NonNegativeFloat | Literal["auto"] = "auto"
    """Stop once moving the centres lowers the SSE by at most this share of it; 0 runs until no row moves.
    auto: 1e-4 after breathing, which leaves little to gain; no pass after the quick search, or one if its
    summary was thin; and 1e-6 from any other start."""

    size_min: NonNegativeFloat | None = None
    """The least size of a cluster. Under 1, a share of all rows; else a number of rows, or their weight."""
    size_max: PositiveFloat | None = None
    """The greatest size of a cluster, given in the same way."""

    @property
    def is_sized(self) -> bool:
        return bool(self.size_min or self.size_max)

    def sizes(self, total: float, whole: bool) -> tuple[float, float]:
        """The bounds, for rows of this total weight. If their weights are `whole`, so are the bounds."""
        lo, hi = (
            size * total if size < 1 else size for size in (self.size_min or 0, self.size_max or math.inf)
        )
        hi = min(hi, total)
        return (max(math.ceil(lo * _INSIDE), 1), math.floor(hi / _INSIDE)) if whole else (lo, hi)

    def for_choosing_k(self) -> Self:
        return self.model_copy(update={"size_min": None, "size_max": None})

    def possible_ks(self, ks: Sequence[int], total: float, whole: bool) -> list[int]:
        lo, hi = self.sizes(total, whole)
        possible = [k for k in ks if not self.is_sized or k * lo * _INSIDE <= total <= k * hi / _INSIDE]
        if possible:
            return possible
        if ks[0] * lo > total:
            fault, fix = (
                f"{ks[0]:,} clusters of at least {lo:,.10g} need {ks[0] * lo:,.10g}",
                "Lower size_min or n_clusters",
            )
        else:
            fault, fix = (
                f"{ks[-1]:,} clusters of at most {hi:,.10g} hold {ks[-1] * hi:,.10g}",
                "Raise size_max or n_clusters",
            )
        if ks[0] * lo <= total <= ks[-1] * hi:
            fault, fix = f"no clusters of {lo:,.10g} to {hi:,.10g} add up to that", "Widen the sizes"
        raise InputError(f"The sizes can't be met: the rows come to {total:,.10g}, but {fault}. {fix}.")

    @model_validator(mode="after")
    def _sizes_are_ordered(self) -> Self:
        lo, hi = self.size_min or 0, self.size_max or math.inf
        if hi < lo and (lo < 1) == (hi < 1):
            raise ValueError(f"size_min is {lo:g}, above size_max ({hi:g})")
        return self

    def passes_after_quick(self, n_rows: int, summary_rows: int) -> int:
        """A pass costs as much as the whole search, and pays only if it gives the centres many more rows."""
        if self.tol != "auto":
            return self.max_iter
        return int(2 * summary_rows < min(n_rows, _ROWS_PER_CENTRE * self.n_clusters))

    @property
    def least_gain(self) -> float:
        return (1e-4 if self.searches else 1e-6) if self.tol == "auto" else self.tol

    def cost(self, n_rows: int, n_features: int) -> Cost:
        passes = min(3, self.max_iter) if self.searches else min(60, self.max_iter) * self.starts()
        if self.is_quick(n_rows, n_features) and self.tol == "auto":
            passes = self.passes_after_quick(n_rows, self.quick_rows(n_features))
        return self._cost(n_rows, n_features, passes + _SIZING_PASSES * self.is_sized)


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
        cost = self._cost(n_rows, n_features, 1)
        batches = min(2 * 8 * n_rows * n_features, 2**27)  # one pass's, while the last's are still held
        return cost._replace(solver_bytes=cost.solver_bytes + batches)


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
