"""Trial 2-means splits of many clusters at once."""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array
from clustering.kmeans.centres import moved_centres
from clustering.kmeans.kernels.halves import fill_halves, fill_winners
from clustering.kmeans.solution import Problem, Solution
from clustering.summaries.sums import cluster_sums


class Trials(NamedTuple):
    pairs: Array
    """(k, 2, d): the centres of each cluster's halves."""
    sse: Array
    """(k,): each cluster's SSE once split; infinite where a half is empty."""


def two_means(problem: Problem, labels: Array, pairs: Array, max_iter: int, tol: float = 0.0) -> Trials:
    """Lloyd's iterations within each cluster, from `pairs` (k, 2, d)."""
    points = pairs.reshape(-1, pairs.shape[2])
    for _ in range(max_iter):
        sums = cluster_sums(problem.x, problem.w, halves(problem, labels, points), points)
        points, gains = moved_centres(points, sums, problem.spherical)
        if gains.sum() <= tol * sums.squares.sum():
            break
    sse = np.where(sums.weights > 0, sums.squares - gains, np.inf)
    return Trials(points.reshape(pairs.shape), sse[::2] + sse[1::2])


def halves(problem: Problem, labels: Array, points: Array) -> Array:
    out = np.empty_like(labels)
    fill_halves(problem.x, labels, points, out)
    return out


def far_rows(problem: Problem, solution: Solution, odds: Array, random: np.random.Generator) -> Array:
    """(k, d): a row of each cluster, drawn in proportion to `odds`. Any row for an empty cluster."""
    winners = np.full(len(solution.centres), -1)
    fill_winners(solution.labels, odds / random.standard_exponential(len(odds)), winners)
    return problem.x[winners].astype(np.float64)


def best_of(rounds: list[Trials]) -> Trials:
    """Each cluster's split of least SSE."""
    pairs, sse = (np.stack(field) for field in zip(*rounds, strict=True))
    best = sse.argmin(axis=0), np.arange(sse.shape[1])
    return Trials(pairs[best], sse[best])
