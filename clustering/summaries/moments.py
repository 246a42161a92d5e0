"""Weights, means and squared deviations, in partial results that merge without cancellation."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from clustering.jit import Array
from clustering.summaries.any_rows import cluster_sums, dense_rows


class Moments(NamedTuple):
    weight: Any
    """One number, or an array that broadcasts against `mean`."""
    mean: Array
    """(..., d). Zero where there is no weight."""
    squares: Array
    """Weighted, about the mean: of each column (..., d), of all columns together (...), or a matrix (d, d)."""


def merge_moments(parts: Iterable[Moments]) -> Moments:
    """By Chan, Golub and LeVeque's (1983) update. Squares that overflow are left for the caller to refuse."""
    with np.errstate(over="ignore", invalid="ignore"):
        return functools.reduce(_merge_two, parts)


def _merge_two(a: Moments, b: Moments) -> Moments:
    weight, step = a.weight + b.weight, b.mean - a.mean
    share = b.weight / np.where(weight > 0, weight, 1)
    pull = step * (a.weight * share)
    between = np.outer(pull, step) if a.squares.ndim > step.ndim else pull * step
    if a.squares.ndim < step.ndim:
        between = between.sum(axis=-1)
    return Moments(weight, a.mean + share * step, a.squares + b.squares + between)


class ClusterMoments(NamedTuple):
    """One entry per label that occurs, so that a block's share is small however many clusters there are."""

    labels: Array
    rows: Array
    members: Array
    """Rows of positive weight."""
    weights: Array
    means: Array
    scatter: Array
    """The weighted sum of squared distances to the mean."""

    def clusters(self) -> "ClusterMoments":
        """Without noise, and without clusters that weigh nothing."""
        kept = (self.labels >= 0) & (self.weights > 0)
        return ClusterMoments._make(field[kept] for field in self)

    def spread(self, values: Array, n_clusters: int) -> Array:
        """Values of these entries, indexed by label: noise last, and zero for labels that don't occur."""
        out = np.zeros((n_clusters + 1, *values.shape[1:]), values.dtype)
        out[self.labels] = values
        return out

    @property
    def centre(self) -> Array:
        return self.means[0] + np.average(self.means - self.means[0], axis=0, weights=self.weights)


def cluster_moments(x: Array, w: Array | None, labels: Array) -> ClusterMoments:
    """Labels count from -1. Sums are taken about a row of each cluster, so that the squares don't cancel."""
    strata = np.add(labels, 1, dtype=np.intp)
    rows = np.bincount(strata)
    present = np.flatnonzero(rows)
    places = (np.cumsum(rows > 0, dtype=np.int32) - 1).take(strata)
    anchors, members = np.zeros(len(present), np.intp), rows[present]
    if w is None:
        anchors[places] = np.arange(len(x))
    else:
        weighed = np.flatnonzero(w)
        anchors[places[weighed]], members = weighed, np.bincount(places[weighed], minlength=len(present))
    origins = dense_rows(x, anchors)
    sums = cluster_sums(x, w, places, origins)
    means = np.where(members[:, None] > 0, origins + sums.shifts, 0)
    return ClusterMoments(present - 1, rows[present], members, sums.weights, means, sums.scatter)


def merge_cluster_moments(parts: list[ClusterMoments]) -> ClusterMoments:
    labels = np.unique(np.concatenate([part.labels for part in parts]))
    total = ClusterMoments(labels, *(np.zeros((len(labels), *f.shape[1:]), f.dtype) for f in parts[0][1:]))
    for part in parts:
        at = np.searchsorted(labels, part.labels)
        so_far = Moments(total.weights[at, None], total.means[at], total.scatter[at])
        merged = merge_moments([so_far, Moments(part.weights[:, None], part.means, part.scatter)])
        total.weights[at, None], total.means[at], total.scatter[at] = merged
        total.rows[at] += part.rows
        total.members[at] += part.members
    return total
