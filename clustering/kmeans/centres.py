"""The model that is a set of centres, and the geometry that cosine adds to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustering.blocks import Block, Rows
from clustering.errors import InputError
from clustering.jit import Array
from clustering.model import Assignment, Model, margin
from clustering.neighbours.nearest import nearest, nearest_two, squared_distances
from clustering.summaries.sums import Sums

_SHORTER = 1 - 2.0**-44  # by far more than a length's rounding, and far less than any use of a centre can tell


@dataclass(frozen=True, eq=False)
class CentreModel(Model):
    """A row belongs to its nearest centre."""

    centres: Array
    """(k, d) float64."""
    spherical: bool = False
    """Whether rows are scaled to length 1, as the centres are, and distances are 1 - cosine."""

    @property
    def n_clusters(self) -> int:
        return len(self.centres)

    def embed(self, x: Array) -> Array:
        return unit_rows(x) if self.spherical else x

    def label(self, x: Array) -> Array:
        return nearest(self.embed(x), self.centres)

    def assign(self, x: Array) -> Assignment:
        return self._assignment(x, *nearest_two(self.embed(x), self.centres))

    def _assignment(self, x: Array, labels: Array, own: Array, other: Array) -> Assignment:
        if self.spherical:
            directed = x.any(axis=1)  # a row of zeros is at distance 1 from everything
            own, other = (np.where(directed, chord**2 / 2, 1) for chord in (own, other))
        return Assignment(labels, {"distance": own, "margin": margin(own, np.maximum(own, other))})


def unit_rows(x: Array) -> Array:
    """Rows scaled to length 1, in their own type. Zeros stay zeros."""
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


def embedded(rows: Rows, spherical: bool) -> Rows:
    """The rows as the centres see them. On the sphere, rows of zeros have no direction and so no weight."""
    if not spherical:
        return rows
    rows = replace(rows, blocks=rows.blocks.map(_unit_block), weighted=True, in_memory=False).cached()
    if rows.total_weight == 0:
        raise InputError("Every row is zero, so none has a direction. Use the euclidean metric.")
    return rows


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
