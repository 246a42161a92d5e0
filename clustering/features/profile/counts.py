"""Distinct values with their counts: the mergeable form of categories, distributions and quantiles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustering.jit import Array


class Counts(NamedTuple):
    values: Array
    rows: Array
    weights: Array
    complete: bool = True
    """False once rare values have been forgotten."""

    def take(self, index: Array) -> "Counts":
        return Counts(self.values[index], self.rows[index], self.weights[index], self.complete)


def counts_of(values: Array, w: Array | None = None) -> Counts:
    """Sorted by value, without NaN."""
    present = ~np.isnan(values)
    if w is None:
        distinct, rows = np.unique(values[present], return_counts=True)
        return Counts(distinct, rows, rows.astype(np.float64))
    return merge_counts([Counts(values, np.ones(len(values)), w).take(present)])


def merge_counts(parts: Sequence[Counts]) -> Counts:
    """Sorted by value."""
    values, rows, weights = (np.concatenate(field) for field in zip(*(part[:3] for part in parts), strict=True))
    distinct, place = np.unique(values, return_inverse=True)
    complete = all(part.complete for part in parts)
    return Counts(distinct, np.bincount(place, rows), np.bincount(place, weights), complete)


def heaviest(counts: Counts, size: int) -> Counts:
    return counts.take(np.argsort(-counts.weights, kind="stable")[:size])._replace(complete=False)


def thin(counts: Counts, size: int) -> Counts:
    """At most `size` of the sorted values, evenly spaced in weight, each also counting for those skipped."""
    if len(counts.values) <= size:
        return counts
    rows, weights = np.cumsum(counts.rows), np.cumsum(counts.weights)
    picked = np.searchsorted(weights, np.arange(1, size) * (weights[-1] / size))
    picked = np.unique(np.append(picked, len(weights) - 1))
    rows, weights = (np.diff(cumulative[picked], prepend=0) for cumulative in (rows, weights))
    return Counts(counts.values[picked], rows, weights, complete=False)


def quantiles(values: Array, weights: Array, levels: Sequence[float]) -> Array:
    """Of sorted values. Whole weights give NumPy's quantiles of the repeated values. NaN if there are none."""
    values, weights = values[weights > 0].astype(np.float64), weights[weights > 0]
    if len(values) == 0:
        return np.full(len(levels), np.nan)
    cumulative = np.cumsum(weights)
    if (weights == np.rint(weights)).all():
        share, rank = np.modf(np.multiply(levels, cumulative[-1] - 1))
        ends = rank, rank + (share > 0)
    else:  # the midpoint where a level falls between two values, to within rounding
        share, rank = np.full(len(levels), 0.5), np.multiply(levels, cumulative[-1])
        ends = rank * (1 - 1e-12), rank * (1 + 1e-12)
    below, above = (values[np.searchsorted(cumulative[:-1], end, "right")] for end in ends)
    return np.where(below == above, below, below * (1 - share) + above * share)
