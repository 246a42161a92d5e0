"""A metric as a stored value: its name, and what it needs to know about the columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clustering.blocks import Block, Geometry, Rows
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics import distance
from clustering.spec import METRICS, AlgorithmSpec

_MINKOWSKI_NAMES = {1.0: "manhattan", 2.0: "euclidean"}
_COLUMN_KINDS = {"hamming": distance.NOMINAL, "jaccard": distance.ASYMMETRIC}
_DIAGONAL_SLACK = 1e-3  # of a row's largest distance: room for matrices made from float32 dot products


@dataclass(frozen=True, eq=False)
class Metric:
    """With `precomputed`, a row holds its distances to the training rows, and a reference is one such row's
    number, in an array of one column. `embed` and `measure` then don't apply.
    """

    name: str = "euclidean"
    p: float = 2.0
    geometry: Geometry = Geometry()  # noqa: RUF009 (frozen)

    @classmethod
    def of(cls, spec: AlgorithmSpec, rows: Rows) -> Self:
        """The metric that `spec` asks for, on the columns of `rows`."""
        name, p = spec.metric_name, float(getattr(spec, "p", None) or 2)
        if name == "haversine" and rows.n_features != 2:
            raise InputError(f"haversine takes two columns, latitude and longitude, not {rows.n_features}.")
        return cls(_MINKOWSKI_NAMES.get(p, name) if name == "minkowski" else name, p, rows.geometry)

    @property
    def precomputed(self) -> bool:
        return self.name == "precomputed"

    def embed(self, x: Array) -> Array:
        """Rows as the kernels take them: float64, and on the unit sphere for cosine and haversine."""
        x = np.require(x, np.float64, ["C", "W"])  # a read-only array would compile every kernel again
        if self.name == "cosine":
            # Rows of zeros get an axis of their own, which puts them at distance 1 from all others.
            norms = np.sqrt(np.einsum("ij,ij->i", x, x))
            return np.column_stack([x / np.where(norms > 0, norms, 1)[:, None], norms == 0])
        if self.name == "haversine":
            latitude, longitude = x.T
            ring = np.cos(latitude)
            return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
        return (x != 0).astype(np.float64) if self.name == "jaccard" else x

    def measure(self, width: int) -> distance.Measure:
        """The kernels' form of this metric, for embedded rows of `width` columns."""
        kinds, weights = self.geometry.kinds, self.geometry.weights
        if kinds is None or self.name != "gower":
            kinds = np.full(width, _COLUMN_KINDS.get(self.name, distance.NUMERIC))
        if weights is None:
            weights = np.ones(width)
        parameter = self.geometry.radius if self.name == "haversine" else self.p
        return METRICS.index(self.name), float(parameter), kinds.astype(np.int8), weights.astype(np.float64)

    def pairwise(self, a: Array, b: Array, out: Array | None = None) -> Array:
        """The (len(a), len(b)) distances, on one thread."""
        out = np.empty((len(a), len(b))) if out is None else out
        if self.precomputed:
            out[:] = a.take(b[:, 0].astype(np.intp), axis=1)
            return out
        a, columns = self.embed(a), np.ascontiguousarray(self.embed(b).T)
        distance.fill_pairwise(self.measure(a.shape[1]), a, columns, out)
        return out

    def nearest_two(self, x: Array, references: Array) -> tuple[Array, Array, Array]:
        """Each row's nearest reference, the distance to it, and the distance to the second nearest."""
        if self.precomputed:
            gaps = np.column_stack([self.pairwise(x, references), np.full(len(x), np.inf)])
            return gaps.argmin(axis=1).astype(np.int32), gaps.min(axis=1), np.partition(gaps, 1)[:, 1]
        x = self.embed(x)
        found = np.empty(len(x), np.int32), np.empty(len(x)), np.empty(len(x))
        distance.fill_nearest_two(self.measure(x.shape[1]), x, self.embed(references), *found)
        return found


def check_dissimilarities(block: Block) -> None:
    """Refuse rows of a square matrix that can't be distances, as those of a similarity matrix can't."""
    x, at = block.x, np.arange(len(block.x))
    least, own = x.min(axis=1), x[at, block.start + at]
    slack = _DIAGONAL_SLACK * x.max(axis=1)
    for row in np.flatnonzero((least < -slack) | (own > least + slack))[:1]:
        fault = "negative" if least[row] < -slack[row] else f"below the diagonal's {own[row]:g}"
        raise InputError(
            f"The precomputed matrix holds {least[row]:g} at row {block.start + row:,}, column "
            f"{x[row].argmin():,}, which is {fault}. Give distances, not similarities."
        )
