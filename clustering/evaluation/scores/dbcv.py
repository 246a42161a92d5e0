"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander, 2014).

Quadratic in the rows. Two departures: noise is left out, as in every internal score, where the paper scales
the score by the share of rows in clusters; and equal rows add nothing to each other's density, which would
be infinite.
"""

import numpy as np

from clustering.blocks import parallel_map, spans
from clustering.evaluation.scores.catalogue import UndefinedScore
from clustering.evaluation.scores.silhouette import pair_distances, require_two
from clustering.evaluation.strata import Sample
from clustering.jit import Array
from clustering.metrics.metric import Metric

EXACT_ROWS = 2_000  # the distances within a cluster are held whole
# A sample gives every cluster a few rows, or a share of a budget. That bounds the clusters.
_FEWEST_PER_CLUSTER, _MOST_PER_CLUSTER, _STRATA_ROWS, _MOST_CLUSTERS = 5, 100, 6_000, 2_000


def dbcv_sample(rows: Sample, size: int = EXACT_ROWS) -> Sample:
    """The rows to score, from a sample without noise."""
    k = require_two(len(np.unique(rows.labels)))
    if k > _MOST_CLUSTERS:
        raise UndefinedScore(f"DBCV is computed for up to {_MOST_CLUSTERS:,} clusters, and there are {k:,}.")
    return rows.thin(size, min(max(_STRATA_ROWS // k, _FEWEST_PER_CLUSTER), _MOST_PER_CLUSTER))


def dbcv(rows: Sample, metric: Metric) -> float:
    order = np.argsort(rows.labels, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(rows.labels[order])) + 1)
    inner, cores, sparseness = zip(*(_describe(own, rows, metric) for own in members), strict=True)
    nodes, core = np.concatenate(inner), np.concatenate(cores)

    def nearest_other(span: tuple[int, int]) -> Array:
        ours = slice(*span)
        reach = np.maximum(pair_distances(rows, nodes[ours], nodes, metric), np.maximum.outer(core[ours], core))
        reach[rows.labels[nodes[ours], None] == rows.labels[nodes]] = np.inf
        return reach.min(axis=1)

    nearest = np.concatenate(parallel_map(nearest_other, spans(len(nodes), 64)))
    separation = np.minimum.reduceat(nearest, np.cumsum([0, *map(len, inner[:-1])]))
    larger = np.maximum(separation, sparseness)
    validity = (separation - sparseness) / np.where(larger > 0, larger, 1)
    weights = np.array([rows.w[own].sum() for own in members])
    alone = [len(own) == 1 and rows.own[own[0]] <= 1 for own in members]
    return float(np.average(np.where(alone, 0, validity), weights=weights))


def _describe(own: Array, rows: Sample, metric: Metric) -> tuple[Array, Array, float]:
    """A cluster's inner nodes, their core distances, and the longest edge between them in its spanning tree."""
    distances = pair_distances(rows, own, own, metric)
    np.fill_diagonal(distances, 0)
    core = _core_distances(distances, rows.w[own], 2 if metric.precomputed else rows.x.shape[1])
    parents, lengths = _spanning_tree(distances, core)
    inner = np.bincount(parents[1:], minlength=len(own)) + (np.arange(len(own)) > 0) > 1
    edges = inner & inner[parents] & (lengths > 0)
    inner |= not inner.any()
    return own[inner], core[inner], float(lengths[edges].max() if edges.any() else lengths.max())


def _core_distances(distances: Array, w: Array, dimension: int) -> Array:
    """The power mean, of order -dimension, of each row's distances. Scaling by the least avoids overflow."""
    distances = np.where(distances > 0, distances, np.inf)
    least = distances.min(axis=1)
    if np.isinf(least).all():
        return np.zeros(len(distances))
    with np.errstate(invalid="ignore"):
        means = (least[:, None] / distances) ** dimension @ w / (np.isfinite(distances) @ w)
        return np.where(np.isfinite(least), least * means ** (-1 / dimension), 0)


def _spanning_tree(distances: Array, core: Array) -> tuple[Array, Array]:
    """Prim's tree under mutual reachability, rooted at row 0: each row's parent and the length of that edge."""
    parents, lengths, outside = np.zeros(len(core), int), np.zeros(len(core)), np.ones(len(core), bool)
    best, row = np.full(len(core), np.inf), 0
    for _ in range(len(core) - 1):
        outside[row], best[row] = False, np.inf
        reach = np.maximum(np.maximum(distances[row], core), core[row])
        closer = outside & (reach < best)
        best[closer], parents[closer] = reach[closer], row
        row = int(best.argmin())
        lengths[row] = best[row]
    return parents, lengths
