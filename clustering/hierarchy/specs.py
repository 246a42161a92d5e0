"""Parameters of the hierarchical algorithms."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from clustering.metrics.traits import AnyMetric, StraightMetric
from clustering.spec import AlgorithmSpec, Cost

# Rows solved exactly by default: a few seconds from coordinates, or 0.8 GB as a matrix of distances.
EXACT_ROWS, EXACT_MATRIX_ROWS = 30_000, 10_000
# Past those, labelling costs rows x leaves, and more leaves than this barely change the top of a tree.
SAMPLED_ROWS = 5_000
# Rows that a solver takes at most: minutes of quadratic time, or a matrix of 12.8 GB.
MOST_ROWS, MOST_MATRIX_ROWS = 250_000, 40_000
# Above this many columns, reading a stored distance beats computing it again.
WIDE = 48
# BIRCH's cap where it picks its own threshold: its tree stays in a core's cache. Wide rows are all
# about equally far apart, and need more leaves to keep their clusters apart.
LEAVES, WIDE_LEAVES = 1_000, 4_000
# A default summary grows with the count, so that each cluster has several leaves.
LEAVES_PER_CLUSTER = 8

# A leaf's share of the merges in waiting, of the labelling's table, and of the report's figures.
_BYTES_PER_LEAF = 4_000
_CURE_WORK = SAMPLED_ROWS**2 * 128  # rows² x features
_LEAF_RADIUS = 0.5  # scikit-learn's threshold, for a BIRCH whose leaves are its clusters

Count = Annotated[int, Field(ge=1)]
SummarySize = Annotated[int, Field(ge=2, le=MOST_ROWS)]


class TreeSpec(AlgorithmSpec):
    """A hierarchy over real rows, cut by count or by distance."""

    count_field = "n_clusters"
    length_fields = ("distance_threshold",)
    cut_fields = ("distance_threshold",)
    makes_tree = True
    figures = ("cophenetic_correlation",)

    n_clusters: Count | None = None
    """The number of clusters. It is 2 if neither this nor `distance_threshold` is given."""
    distance_threshold: Annotated[float, Field(ge=0)] | None = None
    """Cut by distance and not by count: clusters this far apart, or farther, stay apart."""
    summary_size: SummarySize | None = None
    """Data of up to this many rows is solved exactly, and larger data on a weighted sample of this size.
    By default up to 30,000 rows are exact (fewer for wide rows, CURE, and methods that store
    all distances), and a sample has 5,000."""

    @property
    def k(self) -> int | None:
        return self.n_clusters or (2 if self.distance_threshold is None else None)

    def with_k(self, k: int) -> Self:
        return self.model_copy(update={"n_clusters": k, "distance_threshold": None})

    def needs_matrix(self) -> bool:
        """Whether the solver can't do without all distances between its rows."""
        return True

    def stores_matrix(self, n_leaves: int, n_features: int) -> bool:
        return self.needs_matrix()

    def exact_rows(self, n_features: int) -> int:
        return EXACT_MATRIX_ROWS if self.needs_matrix() or n_features > WIDE else EXACT_ROWS

    def favours_rare_rows(self) -> bool:
        """Whether rare far rows are sought out, and added to the uniform sample."""
        return self.traits.has_means

    def seeks_compact_clusters(self) -> bool:
        return True

    def summary_rows(self, n_rows: int, n_features: int) -> int:
        if self.summary_size:
            return min(n_rows, self.summary_size)
        exact_rows = self.exact_rows(n_features)
        if n_rows <= exact_rows:
            return n_rows
        return min(max(SAMPLED_ROWS, LEAVES_PER_CLUSTER * (self.k or 1)), exact_rows)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        size = self.summary_rows(n_rows, n_features)
        matrix = 8 * size**2 if self.stores_matrix(size, n_features) else 0
        return Cost(1 if size == n_rows else 3, size, matrix + size * (32 * n_features + _BYTES_PER_LEAF))

    @model_validator(mode="after")
    def _is_solvable(self) -> Self:
        if self.n_clusters is not None and self.distance_threshold is not None:
            raise ValueError("n_clusters and distance_threshold each say where to cut. Give only one")
        if self.needs_matrix() and (self.summary_size or 0) > MOST_MATRIX_ROWS:
            raise ValueError(
                f"summary_size is {self.summary_size:,}, but this method stores every distance between its "
                f"rows. Use {MOST_MATRIX_ROWS:,} or fewer"
            )
        return self


class AgglomerativeClusteringSpec(TreeSpec):
    """Merge the two closest clusters until one is left, and cut the tree."""

    linkage: Literal["ward", "single", "complete", "average", "centroid", "genie", "density", "graph"] = "ward"
    """The distance between clusters. `genie` is single linkage that keeps cluster sizes from growing too
    unequal. `density` parts the most prominent peaks of density, and `graph` the groups that fewest
    neighbours link. `ward` and `centroid` are Euclidean only."""
    metric: AnyMetric = "euclidean"
    """The distance between rows."""
    p: float = Field(2, ge=1)
    """The power of the minkowski metric."""
    gini_threshold: float = Field(0.3, ge=0, le=1)
    """For `genie`: while the Gini index of cluster sizes is above this, the smallest cluster must merge."""
    n_neighbors: int = Field(10, ge=2, le=200)
    """For `density` and `graph`: the neighbours of each row. Fewer follow thinner shapes; more smooth noise."""

    def uses_neighbours(self) -> bool:
        return self.linkage in ("density", "graph")

    def exact_rows(self, n_features: int) -> int:
        return EXACT_MATRIX_ROWS if self.uses_neighbours() else super().exact_rows(n_features)

    def needs_matrix(self) -> bool:
        return self.linkage in ("complete", "average") or self.traits.precomputed

    def stores_matrix(self, n_leaves: int, n_features: int) -> bool:
        pays = self.linkage == "centroid" and n_features > WIDE and n_leaves <= EXACT_MATRIX_ROWS
        return pays or self.needs_matrix()

    def seeks_compact_clusters(self) -> bool:
        return self.linkage not in ("single", "genie") and not self.uses_neighbours()

    @model_validator(mode="after")
    def _suits_linkage(self) -> Self:
        if self.linkage in ("ward", "centroid") and not self.traits.straight:
            raise ValueError(
                f"{self.linkage} linkage needs the euclidean metric, but metric is {self.metric}. "
                "Set linkage to average, complete, single or genie"
            )
        if self.linkage != "genie" and self.gini_threshold != type(self).model_fields["gini_threshold"].default:
            raise ValueError(f"gini_threshold applies to genie linkage, but linkage is {self.linkage}")
        if not self.uses_neighbours() and self.n_neighbors != type(self).model_fields["n_neighbors"].default:
            raise ValueError(f"n_neighbors applies to density and graph linkage, but linkage is {self.linkage}")
        return self


class DivisiveClusteringSpec(TreeSpec):
    """DIANA: split the widest cluster until each row stands alone, and cut the tree. Heights are diameters."""

    metric: AnyMetric = "euclidean"
    """The distance between rows."""
    p: float = Field(2, ge=1)
    """The power of the minkowski metric."""


class CURESpec(TreeSpec):
    """Merge the clusters whose scattered representatives are closest. Finds long and unequal clusters."""

    metric: StraightMetric = "euclidean"
    """The distance between rows."""
    n_representatives: int = Field(10, ge=1, le=1_000)
    """Scattered points that stand for a cluster. More of them follow a longer or more winding shape."""
    shrink: float = Field(0.1, ge=0, le=1)
    """How far representatives move toward their cluster's mean: 0 is near single linkage, 1 is centroid."""
    outlier_share: float = Field(0.4, ge=0, lt=1)
    """The largest share of the rows that may be left out of the tree, as outliers or as the fringes of
    clusters. They are still labelled. 0 keeps all."""

    def needs_matrix(self) -> bool:
        return False

    def exact_rows(self, n_features: int) -> int:
        """Each representative searches, and each merge reads its whole cluster."""
        affordable = max(math.isqrt(_CURE_WORK // n_features), LEAVES, LEAVES_PER_CLUSTER * (self.k or 1))
        return min(SAMPLED_ROWS, affordable) if n_features > WIDE else EXACT_MATRIX_ROWS

    def favours_rare_rows(self) -> bool:
        return False

    def seeks_compact_clusters(self) -> bool:
        return False


class BirchSpec(AlgorithmSpec):
    """Absorb the rows into a bounded tree of small clusters in one pass, then join those by Ward linkage."""

    count_field = "n_clusters"
    length_fields = ("threshold",)
    makes_tree = True
    figures = ("cophenetic_correlation",)

    n_clusters: Count | None = 3
    """The number of clusters. None makes each leaf a cluster."""
    threshold: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
    """A leaf absorbs a row if its radius stays within this. With `auto`, and wherever this would give more
    than `summary_size` leaves, they grow just enough to fit. Without `n_clusters`, `auto` is 0.5."""
    branching_factor: int = Field(50, ge=3, le=1_024)
    """The most entries in a node of the tree."""
    summary_size: SummarySize | None = None
    """The cap on leaves. By default it is 10,000 for that many rows or fewer, or with a given threshold, and
    otherwise 1,000 (4,000 for more than 48 columns); but at least 8 for each cluster."""
    metric: StraightMetric = "euclidean"
    """The distance between rows."""

    @property
    def radius(self) -> float:
        if self.threshold != "auto":
            return self.threshold
        return 0.0 if self.n_clusters else _LEAF_RADIUS

    def max_leaves(self, n_rows: int, n_features: int) -> int:
        usual = LEAVES if n_features <= WIDE else WIDE_LEAVES
        if self.radius or self.threshold == 0 or n_rows <= EXACT_MATRIX_ROWS:
            usual = EXACT_MATRIX_ROWS
        return self.summary_size or min(max(usual, LEAVES_PER_CLUSTER * (self.k or 1)), MOST_ROWS)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        size = min(n_rows, self.max_leaves(n_rows, n_features))
        # A combine step holds eight summaries, their concatenation and a tree, while others wait or are built.
        copies = min(max(5 * n_rows // max(size, 1), 20), 48)
        return Cost(1, size, size * (copies * 8 * (n_features + 2) + _BYTES_PER_LEAF))
