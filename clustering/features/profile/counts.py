"""Distinct values with their counts: the mergeable form of categories and distributions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustering.jit import Array
from clustering.summaries.quantiles import places_at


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
    picked = np.append(places_at(counts.weights, np.arange(1, size) / size), len(counts.values) - 1)
    picked = picked[np.append(picked[:-1] < picked[1:], True)]
    rows, weights = (np.add.reduceat(field, np.append(0, picked[:-1] + 1)) for field in counts[1:3])
    return Counts(counts.values[picked], rows, weights, complete=False)
