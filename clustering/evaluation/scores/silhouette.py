"""The silhouette (Rousseeuw, 1987) and Dunn's index (1974), from one sweep over pairs of rows.

Distances are made and summed a tile at a time, so time is quadratic in the rows and memory is linear.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clustering.blocks import concatenate, parallel_map, spans
from clustering.blocks.sparse import Sparse
from clustering.evaluation.scores.catalogue import UndefinedScore
from clustering.evaluation.scores.kernels import add_distances
from clustering.evaluation.strata import Sample
from clustering.jit import Array
from clustering.metrics.metric import Metric

_PROBES, _REFERENCES = 256, 192  # a tile stays in cache, and BLAS has a quicker path for products this small
_SPARSE_REFERENCES = 2048  # each sparse product has a cost of its own, in the number of columns
_MOST_SUMS = 2**21  # per thread: with very many clusters, a tile takes fewer probes
_DOT_PRODUCTS_FROM = 5  # features, from which BLAS beats differences
# Dot products lose the digits of a distance this much smaller than the rows' own length.
_CANCELLATION = 1e-3
# Each sampled row is both scored and scored against, which doubles the standard error as in a U-statistic.
_INTERVAL_WIDTH = 2 * 1.96
# The least of several sampled means runs low: by up to this much over the rows sampled of each cluster.
_BIAS = 0.2


class Pairs(NamedTuple):
    """What a sweep finds for each probe."""

    silhouette: Array
    nearest_other: Array
    """The least distance to a row of another cluster."""
    farthest_own: Array

    def dunn(self) -> float:
        if self.farthest_own.max() == 0:
            raise UndefinedScore("Every cluster's rows are identical, so no cluster has a diameter.")
        return float(self.nearest_other.min() / self.farthest_own.max())


def require_two(n_clusters: int) -> int:
    if n_clusters < 2:
        raise UndefinedScore(f"It takes two clusters or more, noise aside, and there are {n_clusters}.")
    return n_clusters


def silhouettes(within: Array, others: Array, nearest: Array) -> Array:
    """From the summed distance to the `others` of a row's cluster, and the mean to the nearest other cluster.

    A row alone in its cluster scores 0.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        own = within / others
        scores = (nearest - own) / np.maximum(nearest, own)
    return np.where((others > 0) & np.isfinite(scores), scores, 0.0)


def pair_distances(rows: Sample, ours: Array, theirs: Array | slice, metric: Metric) -> Array:
    """Between the rows at two sets of positions, under any metric."""
    if metric.precomputed:
        columns = rows.numbers[theirs]
        found = rows.x[np.ix_(ours, columns)].astype(np.float64)
        found[rows.numbers[ours][:, None] == columns] = 0  # whatever the diagonal holds
        return found
    return metric.pairwise(rows.x[ours], rows.x[theirs])


class _Tiles:
    """Distances from all rows to a few probes, through dot products where the metric allows."""

    def __init__(self, rows: Sample, metric: Metric, dot_products: bool) -> None:
        self.rows, self.metric, self.left = rows, metric, None
        self.sparse = isinstance(rows.x, Sparse)
        if (
            dot_products
            and not self.sparse
            and metric.traits.by_products
            and rows.x.shape[1] >= _DOT_PRODUCTS_FROM
        ):
            x = metric.embed(rows.x)
            x = x - x.mean(axis=0)
            self.squares = np.einsum("ij,ij->i", x, x)
            self.left = np.column_stack([x, self.squares, np.ones(len(x))])
        self.squared = self.left is not None and metric.traits.straight

    def __call__(self, probes: Array) -> Iterator[tuple[slice, Array]]:
        parts = [
            slice(lo, hi)
            for lo, hi in spans(len(self.rows), _SPARSE_REFERENCES if self.sparse else _REFERENCES)
        ]
        if self.left is None:
            for part in parts:
                yield part, pair_distances(self.rows, np.arange(part.start, part.stop), probes, self.metric)
            return
        # |a - b|² = (a, |a|², 1) . (-2b, 1, |b|²), and the cosine distance is half of that on the sphere.
        right = np.vstack([-2 * self.left[probes, :-2].T, np.ones(len(probes)), self.squares[probes]])
        right = np.ascontiguousarray(right * (0.5 if self.metric.traits.on_sphere else 1))
        room = np.empty((_REFERENCES, len(probes)))
        for part in parts:
            yield part, np.matmul(self.left[part], right, out=room[: part.stop - part.start])

    def inexact(self, probes: Array, distances: Array) -> Array:
        """Which probes have a distance too small for dot products to measure."""
        if self.left is None:
            return np.zeros(len(probes), bool)
        squares = distances**2 if self.squared else 2 * distances
        return squares < _CANCELLATION**2 * self.squares[probes]


def sweep_pairs(rows: Sample, probes: Array, metric: Metric, labelings: Sequence[Array] = ()) -> list[Pairs]:
    """Score the rows at `probes` against all `rows`, of which none is noise.

    Several labelings of the rows, in place of their own, share the distances.
    """
    labelings = [np.unique(labels, return_inverse=True)[1] for labels in labelings or [rows.labels]]
    totals = [np.bincount(labels, rows.w) for labels in labelings]
    step = min(max(_MOST_SUMS // sum(map(len, totals)), 8), _PROBES)

    def run(tiles: _Tiles, probes: Array) -> Array:
        groups = [probes[lo:hi] for lo, hi in spans(len(probes), step)]
        return concatenate(parallel_map(_score, groups, tiles, labelings, totals))

    tiles = _Tiles(rows, metric, dot_products=True)
    found = run(tiles, probes)
    nearest, diameter = found[:, :, 1].min(axis=1), found[:, :, 2].max(axis=0).min()
    again = tiles.inexact(probes, np.minimum(nearest, diameter))
    if again.any():
        found[again] = run(_Tiles(rows, metric, dot_products=False), probes[again])
    return [Pairs(*found[:, i].T) for i in range(len(labelings))]


def _score(probes: Array, tiles: _Tiles, labelings: list[Array], totals: list[Array]) -> Array:
    """(probes, labelings, the fields of Pairs)"""
    rows, count = tiles.rows, len(probes)
    states = [
        (labels[probes], np.zeros((len(total), count)), np.repeat([[np.inf], [0.0]], count, axis=1))
        for labels, total in zip(labelings, totals, strict=True)
    ]
    for part, tile in tiles(probes):
        for i, (labels, state) in enumerate(zip(labelings, states, strict=True)):
            add_distances(tile, tiles.squared and i == 0, rows.w[part], labels[part], *state)
    # A probe is no neighbour of itself, nor of the rows that it stands for, but its repeats are.
    itself = rows.w[probes] - np.maximum(rows.own[probes] - 1, 0)
    found = [
        (scores_from_sums(sums, total, ours, itself), *extremes)
        for (ours, sums, extremes), total in zip(states, totals, strict=True)
    ]
    return np.array(found).transpose(2, 0, 1)


def scores_from_sums(sums: Array, totals: Array, labels: Array, itself: Array) -> Array:
    """Silhouettes from sums (k, n) of weighted distances to each cluster, less the weight of a row `itself`."""
    own = labels, np.arange(len(labels))
    means = sums / totals[:, None]
    means[own] = np.inf
    others = totals[labels] - itself
    return silhouettes(sums[own], np.where(others > 1e-12 * itself, others, 0), means.min(axis=0))


def interval(rows: Sample, probes: Sample, scores: Array) -> tuple[float, float]:
    """A 95% interval for the mean silhouette of `probes` against `rows`, from the variance in each cluster."""
    mean, counts = np.average(scores, weights=probes.w), probes.sums()[probes.strata]
    centres = probes.sums(probes.w * scores)[probes.strata] / probes.sums(probes.w)[probes.strata]
    residuals = np.where(counts > 1, scores - centres, scores - mean)
    variance = np.sum((probes.w * residuals) ** 2 * counts / np.maximum(counts - 1, 1))
    half = _INTERVAL_WIDTH * np.sqrt(variance) / probes.w.sum()
    bias = _BIAS * np.average(1 / rows.sums()[rows.strata], weights=rows.w)
    return float(max(mean - half, -1)), float(min(mean + half + bias, 1))
