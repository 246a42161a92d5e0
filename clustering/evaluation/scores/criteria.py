"""Scores that rest on cluster means, and so take time linear in the rows. Their moments leave out noise."""

from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, parallel_map, spans
from clustering.blocks.sparse import Sparse
from clustering.evaluation.scores.catalogue import UndefinedScore
from clustering.evaluation.scores.silhouette import require_two, silhouettes
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.wide import lifted, nearest_two
from clustering.summaries.any_rows import squared_distances
from clustering.summaries.moments import ClusterMoments

_TILE_VALUES = 2**20  # distances from sparse rows to means, held at once


def sse(clusters: ClusterMoments) -> float:
    return float(clusters.scatter.sum())


def mean_squared_distance(clusters: ClusterMoments) -> float:
    """The sum of P_j times the mean squared distance between distinct rows of cluster j: 2 S / (n - 1)."""
    others = clusters.weights - np.minimum(1, clusters.weights / clusters.members)
    means = np.divide(2 * clusters.scatter, others, out=np.zeros(len(others)), where=others > 0)
    return float(np.average(means, weights=clusters.weights))


def _squared_offsets(clusters: ClusterMoments) -> Array:
    return np.square(clusters.means - clusters.centre).sum(axis=1)


def between(clusters: ClusterMoments) -> float:
    return float(_squared_offsets(clusters).sum())


def between_weighted(clusters: ClusterMoments) -> float:
    return float(np.average(_squared_offsets(clusters), weights=clusters.weights))


def calinski_harabasz(clusters: ClusterMoments) -> float:
    """Caliński and Harabasz (1974). Weights that average under 1 are shares, and don't lessen the row count."""
    k, weight = require_two(len(clusters.labels)), clusters.weights.sum()
    if sse(clusters) == 0:
        raise UndefinedScore("Every cluster's rows are identical, so there is no within-cluster variance.")
    n = max(weight, clusters.members.sum())
    return float(between_weighted(clusters) * weight / (k - 1) / (sse(clusters) / (n - k)))


def davies_bouldin(clusters: ClusterMoments, radii: Array) -> float:
    """Davies and Bouldin (1979), from each cluster's mean distance to its mean. Quadratic in the clusters."""
    k = require_two(len(clusters.labels))
    worst = np.concatenate(parallel_map(_worst_ratios, spans(k, max(2**20 // k, 64)), clusters.means, radii))
    if not np.isfinite(worst).all():
        raise UndefinedScore("Two clusters have the same mean.")
    return float(worst.mean())


def _worst_ratios(span: tuple[int, int], means: Array, radii: Array) -> Array:
    own = np.arange(*span)
    distances = Metric().pairwise(means[own], means)
    distances[np.arange(len(own)), own] = np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        return ((radii[own, None] + radii) / distances).max(axis=1)


class AboutMeans(NamedTuple):
    """Weighted sums over rows, once the means are known."""

    radii: Array
    """Per cluster, of the distance to its mean."""
    squared_silhouette: float


def about_means(
    block: Block, labels: Array, clusters: ClusterMoments, metric: Metric, silhouette: bool
) -> AboutMeans:
    """One block's share. The squared silhouette costs a factor of k more, and is 0 unless asked for."""
    places = np.full(max(labels.max(initial=0), clusters.labels.max()) + 2, -1, np.int32)
    places[clusters.labels] = np.arange(len(clusters.labels))
    x, labels = metric.cartesian(block.x), places.take(labels)
    w, labels = block.weights * (labels >= 0), np.maximum(labels, 0)
    squares = squared_distances(x, clusters.means, labels)
    radii = np.bincount(labels, w * np.sqrt(squares), len(clusters.labels))
    return AboutMeans(
        radii, float(w @ _squared_silhouettes(x, w, labels, squares, clusters)) if silhouette else 0.0
    )


def _squared_silhouettes(x: Array, w: Array, labels: Array, squares: Array, clusters: ClusterMoments) -> Array:
    """Silhouettes under squared distance: a row's mean of those to a cluster is |x - m|² + the variance."""
    variances, nearest = clusters.scatter / clusters.weights, np.empty(len(x))
    if isinstance(x, Sparse):
        for lo, hi in spans(len(x), max(_TILE_VALUES // len(variances), 64)):
            table = x[lo:hi].squared_distances(clusters.means) + variances
            table[np.arange(hi - lo), labels[lo:hi]] = np.inf
            nearest[lo:hi] = table.min(axis=1)
    else:
        for lo, hi in spans(len(x), max(_TILE_VALUES // 4 // x.shape[1], len(variances))):
            best, first, second = nearest_two(*lifted(x[lo:hi], clusters.means, variances))
            nearest[lo:hi] = np.where(best == labels[lo:hi], second, first) ** 2 + variances.min()
    weights = clusters.weights.take(labels)
    within = weights * squares + clusters.scatter.take(labels)
    return silhouettes(within, weights - np.minimum(w, 1), np.maximum(nearest, 0))
