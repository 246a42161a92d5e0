"""The model that is a set of centres, and the geometry that cosine and haversine add to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustering.blocks import Block, Rows
from clustering.blocks.sparse import Sparse
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Assignment, Model, margin
from clustering.spec import AlgorithmSpec
from clustering.summaries.any_rows import nearest, nearest_two, squared_distances
from clustering.summaries.sums import Sums

# SSE ratio. Two searches of the same rows differ by less, so it isn't worth redrawing clusters that people use.
CLEARLY_WORSE = 1.01
_SHORTER = 1 - 2.0**-44  # by far more than a length's rounding, and far less than any use of a centre can tell


@dataclass(frozen=True, eq=False)
class CentreModel(Model):
    """A row belongs to its nearest centre."""

    centres: Array
    """(k, d) float64."""
    spherical: bool = False
    """Whether rows are scaled to length 1, as the centres are, and distances are 1 - cosine."""
    globe: Metric | None = None
    """Where rows are places: the metric that puts them on the sphere, and measures along it."""

    @property
    def locations(self) -> Array:
        """The centres in the rows' own coordinates."""
        if self.globe is None:
            return self.centres
        x, y, z = self.centres.T
        return np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])

    @property
    def n_clusters(self) -> int:
        return len(self.centres)

    def embed(self, x: Array) -> Array:
        if self.globe:
            return self.globe.embed(x)
        return unit_rows(x) if self.spherical else x

    def label(self, x: Array) -> Array:
        return nearest(self.embed(x), self.centres)

    def assign(self, x: Array) -> Assignment:
        return self._assignment(x, *nearest_two(self.embed(x), self.centres))

    def _assignment(self, x: Array, labels: Array, own: Array, other: Array) -> Assignment:
        own, other = self._distances(x, own), self._distances(x, other)
        return Assignment(labels, {"distance": own, "margin": margin(own, np.maximum(own, other))})

    def _distances(self, x: Array, chords: Array) -> Array:
        if self.globe:
            return self.globe.from_squared_chords(chords**2)
        # A row of zeros is at distance 1 from everything.
        return np.where(x.any(axis=1), chords**2 / 2, 1) if self.spherical else chords


def globe_of(rows: Rows, spec: AlgorithmSpec) -> Metric | None:
    """Of the rows before they are embedded."""
    return Metric.of(spec, rows) if spec.traits.geographic else None


def unit_rows(x: Any) -> Any:
    """Rows scaled to length 1, in their own type. Zeros stay zeros."""
    if isinstance(x, Sparse):
        return x.unit()
    lengths = np.sqrt(squared_distances(x, np.zeros((1, x.shape[1])), np.zeros(len(x), np.int32)))
    extreme = ~((lengths > 1e-150) & (lengths < 1e150))  # their squares underflow or overflow
    lengths[extreme] = np.hypot.reduce(x[extreme], axis=1, initial=0, dtype=np.float64)
    return np.divide(x, np.where(lengths > 0, lengths, 1)[:, None], out=np.empty(x.shape, x.dtype))


def untied(centres: Array, spherical: bool) -> Array:
    """On the sphere a row of zeros ties with every centre. This gives it the first, whatever the rounding."""
    return np.concatenate([centres[:1] * _SHORTER, centres[1:]]) if spherical else centres


def resolution(dtype: np.dtype[Any], spherical: bool) -> float:
    """The squared distance up to which rows are equal: scaling leaves parallel rows a rounding apart."""
    return float(4 * np.finfo(dtype).eps) ** 2 if spherical else 0.0


def embedded(rows: Rows, spec: AlgorithmSpec) -> Rows:
    """The rows as the centres see them. On the sphere, rows of zeros have no direction and so no weight."""
    if globe := globe_of(rows, spec):
        blocks = rows.blocks.map(_placed_block, globe)
        return replace(
            rows, blocks=blocks, n_features=3, dtype=np.dtype(np.float64), in_memory=False, narrow=None
        ).cached()
    if not spec.traits.on_sphere:
        return rows
    rows = replace(rows, blocks=rows.blocks.map(_unit_block), weighted=True)
    if rows.narrow is None:  # else a cache of unit rows would be two to four times the rows' own
        rows = replace(rows, in_memory=False).cached()
    if rows.total_weight == 0:
        raise InputError("Every row is zero, so none has a direction. Use the euclidean metric.")
    return rows


def _placed_block(block: Block, globe: Metric) -> Block:
    return block._replace(x=globe.embed(block.x))


def _unit_block(block: Block) -> Block:
    return Block(unit_rows(block.x), block.weights * block.x.any(axis=1), block.start)


def moved_centres(anchors: Array, sums: Sums, spherical: bool) -> tuple[Array, Array]:
    """The best centre for each cluster's rows, and the SSE that it saves. An empty cluster's stays."""
    centres, weights = anchors + sums.shifts, sums.weights
    if spherical:
        lengths = np.linalg.norm(centres, axis=1)
        centres = np.where(lengths[:, None] > 0, unit_rows(centres), anchors)
        weights = weights * lengths
    steps = centres - anchors
    return centres, weights * (steps * steps).sum(axis=1)
