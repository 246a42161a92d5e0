"""A metric as a stored value: its name, and what it needs to know about the columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clustering.blocks import Block, Geometry, Rows
from clustering.blocks.sparse import DENSE_ONLY, Sparse
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics import distance
from clustering.metrics.traits import DEGREES, METRICS, Traits
from clustering.spec import AlgorithmSpec

_CODES = {name: code for code, name in enumerate(METRICS)}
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
        if spec.traits.geographic and rows.n_features != 2:
            raise InputError(f"haversine takes two columns, latitude and longitude, not {rows.n_features}.")
        if rows.sparse and not spec.traits.by_products:
            raise InputError(
                f"The {spec.traits.name} metric needs dense rows, and these are sparse. {DENSE_ONLY}"
            )
        return cls(spec.traits.name, float(getattr(spec, "p", None) or 2), rows.geometry)

    @property
    def traits(self) -> Traits:
        return METRICS[self.name]

    @property
    def precomputed(self) -> bool:
        return self.traits.precomputed

    def embed(self, x: Any) -> Any:
        """Rows as the kernels take them: float64, and on the unit sphere for cosine and haversine."""
        if isinstance(x, Sparse):
            return x.astype(np.float64).on_sphere() if self.traits.on_sphere else x
        x = np.require(x, np.float64, ["C", "W"])  # a read-only array would compile every kernel again
        if self.traits.geographic:
            latitude, longitude = x.T
            if self.geometry.radius == 1:  # a job has checked its degrees, and converted them
                _require_radians(x)
            ring = np.cos(latitude)
            return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
        if self.traits.on_sphere:
            # Rows of zeros get an axis of their own, which puts them at distance 1 from all others.
            norms = np.sqrt(np.einsum("ij,ij->i", x, x))
            return np.column_stack([x / np.where(norms > 0, norms, 1)[:, None], norms == 0])
        return (x != 0).astype(np.float64) if self.traits.presence else x

    def cartesian(self, x: Array) -> Array:
        """The points whose means are taken: on the sphere, at its radius, or else the rows themselves."""
        if self.traits.geographic:
            return self.embed(x) * self.geometry.radius
        return self.embed(x) if self.traits.on_sphere else x

    def from_squared_chords(self, squares: Array) -> Array:
        """Distances, from the squared straight lines between embedded rows. For a metric that is `by_chord`."""
        if self.traits.geographic:
            angles = 2 * np.arcsin(np.minimum(np.sqrt(squares) / 2, 1))
            return np.where(squares < np.inf, self.geometry.radius * angles, np.inf)
        return squares / 2 if self.traits.on_sphere else np.sqrt(squares)

    def to_squared_chords(self, distances: Array) -> Array:
        """The inverse, but for rounding. It keeps rising past the far side of the globe."""
        if self.traits.geographic:
            angles = distances / self.geometry.radius
            return np.where(angles < np.pi, (2 * np.sin(np.minimum(angles, np.pi) / 2)) ** 2, 4 + angles)
        with np.errstate(over="ignore"):
            return distances * 2 if self.traits.on_sphere else distances**2

    def measure(self, width: int) -> distance.Measure:
        """The kernels' form of this metric, for embedded rows of `width` columns."""
        kinds, weights = self.geometry.kinds, self.geometry.weights
        if not self.traits.mixed and self.traits.matching:
            kinds = np.full(width, distance.ASYMMETRIC if self.traits.presence else distance.NOMINAL)
        elif kinds is None or not self.traits.mixed:
            kinds = np.full(width, distance.NUMERIC)
        if weights is None:
            weights = np.ones(width)
        parameter = self.geometry.radius if self.traits.geographic else self.p
        return _CODES[self.name], float(parameter), kinds.astype(np.int8), weights.astype(np.float64)

    def pairwise(self, a: Any, b: Array, out: Array | None = None) -> Array:
        """The (len(a), len(b)) distances, on one thread."""
        out = np.empty((len(a), len(b))) if out is None else out
        if self.precomputed:
            out[:] = a.take(b[:, 0].astype(np.intp), axis=1)
            return out
        if isinstance(a, Sparse):
            out[:] = self.from_squared_chords(self.embed(a).squared_distances(self.embed(b)))
            return out
        a, columns = self.embed(a), np.ascontiguousarray(self.embed(b).T)
        distance.fill_pairwise(self.measure(a.shape[1]), a, columns, out)
        return out


def _require_radians(x: Array) -> None:
    limits = np.radians(list(DEGREES.values())) * (1 + 1e-6)
    for row, column in np.argwhere(np.abs(x) > limits)[:1]:
        raise InputError(
            f"haversine takes latitude and then longitude, in radians, but a {list(DEGREES)[column]} is "
            f"{x[row, column]:g}. If these are degrees, convert them with np.radians."
        )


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
