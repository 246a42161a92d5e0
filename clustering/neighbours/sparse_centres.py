"""Sparse rows against dense centres, as |x|² + |c|² - 2 x·c in float64, in O(values x k)."""

from typing import NamedTuple

import numpy as np

from clustering.blocks.sparse import RESOLVED, Sparse
from clustering.jit import Array, jit
from clustering.neighbours.nearest import frozen


class CentreTable(NamedTuple):
    """Centres by column, so that one value of a row meets all of them in one stretch of memory."""

    columns: Array
    """(features, k): -2 c."""
    norms: Array

    @staticmethod
    def of(centres: Array, used: Array | None = None) -> "CentreTable":
        """Of all columns, or only of those `used`."""
        used = np.arange(centres.shape[1]) if used is None else used.astype(np.int64)
        columns = np.empty((len(used), len(centres)))
        _fill_table(frozen(centres, np.float64), used, columns)
        return CentreTable(columns, np.einsum("ij,ij->i", centres, centres, dtype=np.float64))

    def nearest_two(self, x: Sparse) -> tuple[Array, Array, Array]:
        """Each row's nearest centre, the earliest on a tie, and the squared distances to it and to the next."""
        found = np.empty(len(x), np.int32), np.empty(len(x)), np.empty(len(x))
        _fill_nearest(*x.arrays, frozen(self.columns), frozen(self.norms), *found)
        return found


def nearest_two(x: Sparse, centres: Array) -> tuple[Array, Array, Array]:
    """Unsquared."""
    x, used = x.narrowed()
    labels, first, second = CentreTable.of(centres, used).nearest_two(x)
    return labels, np.sqrt(first), np.sqrt(second)


def squared_distances(x: Sparse, centres: Array, labels: Array) -> Array:
    """From each row to centres[label]."""
    lengths = x.squares() + np.einsum("ij,ij->i", centres, centres, dtype=np.float64)[labels]
    met = centres[np.repeat(labels, x.counts), x.columns].astype(np.float64, copy=False)
    squares = lengths - 2 * x.row_sums(x.values * met)
    return np.where(squares < RESOLVED * lengths, 0, squares)


@jit
def _fill_table(centres: Array, used: Array, columns: Array) -> None:
    for first in range(0, len(centres), 8):  # a cache line of the table at a time
        for place in range(len(used)):
            for j in range(first, min(first + 8, len(centres))):
                columns[place, j] = -2 * centres[j, used[place]]


@jit
def _fill_nearest(
    starts: Array,
    columns: Array,
    values: Array,
    table: Array,
    norms: Array,
    labels: Array,
    first: Array,
    second: Array,
) -> None:
    scores = np.empty(len(norms))
    for i in range(len(labels)):
        length, e, stop = 0.0, starts[i], starts[i + 1]
        for j in range(len(scores)):
            scores[j] = norms[j]
        while e < stop:
            # Four values a sweep, so that four rows of the table are on their way at once. Spare ones are 0.
            p, q, r = min(e + 1, stop - 1), min(e + 2, stop - 1), min(e + 3, stop - 1)
            a, b = np.float64(values[e]), np.float64(values[p]) * (p > e)
            c, d = np.float64(values[q]) * (q > p), np.float64(values[r]) * (r > q)
            f, g, h, m = (
                np.uint32(columns[e]),
                np.uint32(columns[p]),
                np.uint32(columns[q]),
                np.uint32(columns[r]),
            )
            for j in range(len(scores)):
                scores[j] += (a * table[f, j] + b * table[g, j]) + (c * table[h, j] + d * table[m, j])
            length, e = length + (a * a + b * b) + (c * c + d * d), e + 4
        best, least, next_least = 0, np.inf, np.inf
        for j in range(len(scores)):
            next_least = min(next_least, max(least, scores[j]))
            if scores[j] < least:
                best, least = j, scores[j]
        labels[i], first[i], second[i] = best, least + length, max(next_least + length, 0.0)
        if first[i] < RESOLVED * (length + norms[best]):
            first[i] = 0.0
