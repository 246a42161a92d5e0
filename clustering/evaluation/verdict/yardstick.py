"""What k-means makes of made-up rows: the yardstick of the verdict and of the gap statistic."""

from typing import Any

import numpy as np

from clustering.evaluation.scores import criteria
from clustering.jit import Array
from clustering.kmeans.solution import Problem
from clustering.summaries.moments import cluster_moments
from clustering.summaries.summary import Summary

_STARTS = 2
_LOOSE = 1e-2  # of a cluster's SSE
_MANY_CLUSTERS = 100  # from here, starts differ little, and seeding would cost more than the iterations


def kmeans_labels(x: Array, k: int, random: np.random.Generator, dtype: Any, starts: int = _STARTS) -> Array:
    """Rows take the data's `dtype`, for which the kernels are compiled already."""
    problem = Problem.of(Summary.whole((x - x.mean(axis=0)).astype(dtype)))
    if k > _MANY_CLUSTERS:
        centres = random.permutation(problem.distinct()[0].x)[:k].astype(np.float64)
        return problem.settled(problem.at(centres), tol=_LOOSE).labels
    return min((problem.settled(problem.seeded(k, random)) for _ in range(starts)), key=lambda s: s.sse).labels


def explained_variance(x: Array, labels: Array, w: Array | None = None) -> float:
    """The share of the variance of x that lies between its clusters."""
    clusters = cluster_moments(x, w, labels).clusters()
    between = criteria.between_weighted(clusters) * clusters.weights.sum()
    return float(between / (between + criteria.sse(clusters) or 1))
