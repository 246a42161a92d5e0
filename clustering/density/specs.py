"""Parameters of the density and grid algorithms."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from clustering.metrics.traits import AnyMetric, StraightMetric
from clustering.spec import AlgorithmSpec, Cost

Auto = Literal["auto"]
Share = Annotated[float, Field(gt=0, le=1)]
SummarySize = Annotated[int, Field(ge=100)]
RowWeight = Annotated[
    PositiveFloat | Auto,
    Field(
        description="The weight that counts as one row. `auto` is 1; or the mean weight, if that is less and "
        "either the weights are shares or a size is `auto`."
    ),
]
AssignNoise = Annotated[
    bool, Field(description="Whether noise joins its nearest cluster, so that all rows have one.")
]

_MOST_EXACT_ROWS = 4_000_000  # of two columns: well under 1 GB in any solver here
_FEW_COLUMNS = 4  # up to here, a tree finds a nearest row in about constant time
SUBSPACE_BEAM = 24  # subspaces kept at each size
SUBSPACE_DIMENSIONS = 6  # deeper cells are too empty to judge
GRID_SAMPLE_ROWS = 50_000  # enough to place the bins, and to see a cell that holds 0.05% of the rows


def _searching(n_rows: int, n_features: int) -> int:
    """The bytes of trees over a block and over the scores' sample, whose rows are widened and sorted."""
    return min(n_rows, 20_000) * (1_200 + min(13 * n_features, 8_000))


class NeighbourSpec(AlgorithmSpec):
    """What the algorithms that measure density by neighbours share."""

    leaves_noise = True

    def exact_rows(self, n_features: int) -> int:
        """The most rows that are solved exactly, where `summary_size` is not given."""
        raise NotImplementedError

    def budget(self, n_features: int) -> int:
        return getattr(self, "summary_size", None) or self.exact_rows(n_features)

    def is_exact(self, n_rows: int, n_features: int) -> bool:
        return self.traits.precomputed or n_rows <= self.budget(n_features)

    def bubbles(self, n_features: int) -> int:
        """The size of the summary. Every row is searched against it, which is slow for many columns."""
        default = min(self.exact_rows(n_features), 200_000) if n_features <= _FEW_COLUMNS else 10_000
        return getattr(self, "summary_size", None) or default

    def cost(self, n_rows: int, n_features: int) -> Cost:
        exact = self.is_exact(n_rows, n_features)
        held = n_rows if exact else self.bubbles(n_features)
        return Cost(1 if exact else 3, held, held * (48 * n_features + 200) + _searching(n_rows, n_features))

    @model_validator(mode="after")
    def _a_matrix_is_not_summarised(self) -> Self:
        if self.traits.precomputed and getattr(self, "summary_size", None):
            raise ValueError("a precomputed matrix is always solved exactly, so leave out summary_size")
        return self


class DBSCANSpec(NeighbourSpec):
    """Clusters of any shape: chains of rows that each have `min_samples` rows within `eps`."""

    length_fields = ("eps",)

    eps: PositiveFloat | Auto = 0.5
    """The radius of a row's neighbourhood. `auto` takes the knee of the k-distance curve."""
    min_samples: PositiveInt | Auto = 5
    """The rows within `eps`, itself included, that make a row a core row. `auto` grows with the data."""
    min_cluster_size: PositiveInt | Auto = 1
    """A cluster of fewer rows becomes noise. `auto` grows with the data."""
    metric: AnyMetric = "euclidean"
    """The distance between rows."""
    p: Annotated[float, Field(ge=1)] | None = None
    """The power of the minkowski metric; 2 if omitted."""
    method: Literal["auto", "exact", "sampled", "summary"] = "auto"
    """`sampled` counts some rows' neighbours among all rows; `summary` solves a weighted sample alone. `auto`
    is exact up to `summary_size` rows. Beyond, it is `summary` if `eps` and `min_samples` are `auto`."""
    summary_size: SummarySize | None = None
    """The most rows, or sampled core rows, to hold: by default 4 million of two columns, fewer of more."""
    row_weight: RowWeight = "auto"
    assign_noise: AssignNoise = False

    @classmethod
    def job_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Whoever gives an eps has a fixed `min_samples` in mind."""
        if given.get("eps", "auto") == "auto":
            return {"eps": "auto", "min_samples": "auto", "min_cluster_size": "auto"}
        return {name: cls.model_fields[name].default for name in ("eps", "min_samples", "min_cluster_size")}

    @property
    def summarises(self) -> bool:
        """Whether many rows are solved on a summary: where no radius was given, none must be kept."""
        return self.method == "summary" or (self.method == "auto" and self.eps == self.min_samples == "auto")

    def exact_rows(self, n_features: int) -> int:
        if self.summarises:  # an automatic neighbourhood holds hundreds of rows, which many columns make slow
            return max(8 * _MOST_EXACT_ROWS // max(n_features, 2) ** 3, 30_000)
        return max(2 * _MOST_EXACT_ROWS // max(n_features, 2), 100_000)

    def is_exact(self, n_rows: int, n_features: int) -> bool:
        return super().is_exact(n_rows, n_features) if self.method == "auto" else self.method == "exact"

    def cost(self, n_rows: int, n_features: int) -> Cost:
        exact = self.is_exact(n_rows, n_features)
        most = self.bubbles(n_features) if self.summarises else self.budget(n_features)
        held = n_rows if exact else min(n_rows, most)
        return Cost(
            1 if exact or self.summarises else 9,
            held,
            held * (48 * n_features + 110) + _searching(n_rows, n_features),
        )

    @model_validator(mode="after")
    def _method_fits(self) -> Self:
        if self.method in ("sampled", "summary") and self.traits.precomputed:
            raise ValueError(f"a precomputed matrix is always solved exactly, so method can't be {self.method}")
        if self.method == "exact" and self.summary_size:
            raise ValueError("method exact holds every row, so leave out summary_size")
        return self


class OPTICSSpec(NeighbourSpec):
    """An ordering of the rows whose reachability plot shows the clusters at every density."""

    length_fields = ("eps", "max_eps", "cuts")

    min_samples: PositiveInt | Share | Auto = 5
    """The rows, itself included, that set a row's core distance: a count, a share of all rows, or `auto`."""
    max_eps: Annotated[float, Field(gt=0, allow_inf_nan=True)] | None = None
    """Rows farther apart are never neighbours. No limit if omitted."""
    metric: AnyMetric = "euclidean"
    """The distance between rows."""
    p: Annotated[float, Field(ge=1)] | None = None
    """The power of the minkowski metric; 2 if omitted."""
    cluster_method: Literal["xi", "dbscan", "stability", "auto"] = "xi"
    """How the plot is cut: at steep slopes, at the level `eps`, or into its most lasting valleys.
    `auto` is `dbscan` if `eps` is given, `xi` if `xi` is, and otherwise `stability`."""
    eps: PositiveFloat | None = None
    """For `dbscan`: the level of the cut; `max_eps` if omitted."""
    xi: Annotated[float, Field(gt=0, lt=1)] | None = None
    """For `xi`: the relative step in the plot that counts as steep; 0.05 if omitted."""
    predecessor_correction: bool = True
    """For `xi` in an exact fit: drop a cluster's last rows if they were reached from outside it."""
    min_cluster_size: PositiveInt | Share | Auto | None = None
    """The fewest rows of a cluster: a count, a share or `auto`. If omitted, it is `auto` for `stability`
    and for summaries, `min_samples` for `xi`, and a `dbscan` cut keeps every cluster."""
    cuts: tuple[PositiveFloat, ...] | None = None
    """Levels of eps whose cluster counts and noise shares are reported; five typical ones if omitted."""
    summary_size: SummarySize | None = None
    """The most rows that are ordered exactly, and the number of data bubbles beyond that."""
    row_weight: RowWeight = "auto"
    assign_noise: AssignNoise = False

    @classmethod
    def job_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """As for DBSCAN, whoever gives an eps has a fixed `min_samples` in mind."""
        fixed = given.get("eps") or given.get("max_eps") or given.get("cuts")
        min_samples = cls.model_fields["min_samples"].default if fixed else "auto"
        return {"min_samples": min_samples, "cluster_method": "auto"}

    @property
    def extraction(self) -> str:
        if self.cluster_method != "auto":
            return self.cluster_method
        return "dbscan" if self.eps else "xi" if self.xi or not self.predecessor_correction else "stability"

    def exact_rows(self, n_features: int) -> int:
        if n_features <= _FEW_COLUMNS:
            return 200_000
        return 50_000 if n_features <= 4 * _FEW_COLUMNS else 20_000  # here the ordering takes quadratic time

    @model_validator(mode="after")
    def _options_fit_the_method(self) -> Self:
        method, limit = self.extraction, self.max_eps or float("inf")
        if self.eps and method != "dbscan":
            raise ValueError(f"eps applies to cluster_method dbscan, not {method}")
        if (self.xi or not self.predecessor_correction) and method != "xi":
            raise ValueError(f"xi and predecessor_correction apply to cluster_method xi, not {method}")
        if method == "dbscan" and (self.eps or limit) == float("inf"):
            raise ValueError("cluster_method dbscan needs eps or max_eps")
        if max((self.eps or 0, *(self.cuts or ()))) > limit:
            raise ValueError(f"eps and cuts can't exceed max_eps, which is {limit}")
        return self


class HDBSCANSpec(NeighbourSpec):
    """The clusters that last longest over all densities, so that each may have its own."""

    length_fields = ("cluster_selection_epsilon",)

    min_cluster_size: Annotated[int, Field(ge=2)] | Auto = 5
    """The fewest rows of a cluster. `auto` grows with the data."""
    min_samples: PositiveInt | Auto | None = None
    """The rows, itself included, that set a row's core distance. If omitted, it follows `min_cluster_size`."""
    cluster_selection_epsilon: NonNegativeFloat = 0.0
    """Clusters nearer to each other than this stay together."""
    max_cluster_size: PositiveInt | None = None
    """For `eom`: a larger cluster gives way to its parts."""
    metric: AnyMetric = "euclidean"
    """The distance between rows."""
    p: Annotated[float, Field(ge=1)] | None = None
    """The power of the minkowski metric; 2 if omitted."""
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    """The most lasting clusters (excess of mass), or the smallest."""
    allow_single_cluster: bool = False
    """Whether all the data may be one cluster."""
    summary_size: SummarySize | None = None
    """The most rows that are solved exactly, and the number of data bubbles beyond that."""
    row_weight: RowWeight = "auto"
    assign_noise: AssignNoise = False

    @classmethod
    def job_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return {"min_cluster_size": "auto"}

    def exact_rows(self, n_features: int) -> int:
        return max(4 * _MOST_EXACT_ROWS // max(n_features, 2) ** 2, 50_000)

    @model_validator(mode="after")
    def _max_size_needs_eom(self) -> Self:
        if self.max_cluster_size and self.cluster_selection_method != "eom":
            raise ValueError("max_cluster_size applies to cluster_selection_method eom, not leaf")
        return self


class GridClusteringSpec(AlgorithmSpec):
    """Dense cells of a grid, joined to their neighbours; for many columns, in the subspaces that have any."""

    length_fields = ("cell_size",)
    leaves_noise = True

    n_bins: Annotated[int, Field(ge=2, le=1_000_000)] | Auto = "auto"
    """The cells across each column's range. `auto` follows the rows' spacing,
    and is 10 for subspaces (6 if rows are few)."""
    cell_size: PositiveFloat | None = None
    """The side of a cell, in place of `n_bins`."""
    min_samples: PositiveInt | Auto = "auto"
    """The rows that make a cell dense. `auto` sets it where the rows thin out."""
    min_cluster_size: PositiveInt | Auto = "auto"
    """A cluster of fewer rows becomes noise. `auto` grows with the data."""
    subspaces: bool | Auto = "auto"
    """Whether each cluster has columns of its own, as in CLIQUE. `auto`: for more than four columns."""
    max_dimensions: Annotated[int, Field(ge=1, le=12)] | None = None
    """For subspaces: the most columns of a cluster; 6 if omitted."""
    metric: StraightMetric = "euclidean"
    """The grid lies along the columns, and so honours no other metric."""
    row_weight: RowWeight = "auto"
    assign_noise: AssignNoise = False

    def searches_subspaces(self, n_features: int) -> bool:
        if self.subspaces == "auto":
            return n_features > _FEW_COLUMNS or self.max_dimensions is not None
        return self.subspaces

    def cost(self, n_rows: int, n_features: int) -> Cost:
        held = min(n_rows, GRID_SAMPLE_ROWS)
        if not self.searches_subspaces(n_features):
            return Cost(2, held, held * (40 * n_features + 400))
        # At worst every subspace kept holds every row, in 4 bytes: each column, and each depth's beam.
        subspaces = n_features + SUBSPACE_BEAM * ((self.max_dimensions or SUBSPACE_DIMENSIONS) - 1)
        return Cost(2, held, held * (28 * n_features + 200 + 4 * subspaces))

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.cell_size and self.n_bins != "auto":
            raise ValueError("give n_bins or cell_size, not both")
        if self.max_dimensions and self.subspaces is False:
            raise ValueError("max_dimensions applies to subspaces, which is off")
        return self
