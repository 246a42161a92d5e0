"""The steps of `breathing`: choosing the clusters to split, and the centres to drop."""

import numpy as np

from clustering.blocks.hashing import uniform
from clustering.jit import Array, jit
from clustering.kmeans.kernels.halves import fill_halves
from clustering.kmeans.kernels.settle import move
from clustering.neighbours.nearest import squared_distance
from clustering.simd.vectors import scratch
from clustering.summaries.sums import fill_sums

_TRIAL_ITERATIONS = 3


@jit
def split(centres: Array, pairs: Array, gains: Array, grown: Array, moved: Array) -> None:
    """`grown` gets the centres, with those that gain most replaced by their pairs and marked `moved`."""
    for j in range(len(centres)):
        _put(grown, j, centres, j)
    for new in range(len(centres), len(grown)):
        j = _greatest(gains)
        _put(grown, j, pairs, 2 * j)
        _put(grown, new, pairs, 2 * j + 1)
        gains[j], moved[j], moved[new] = -np.inf, True, True


@jit
def trial_splits(
    x: Array, w: Array, centres: Array, labels: Array, squares: Array, key: int, spherical: bool
) -> tuple[Array, Array]:
    """(2k, d): the centres of each cluster's halves; and the SSE that those save, or minus infinity."""
    k, d = centres.shape
    far, sse = _far_rows(w, labels, squares, k, key)
    best, gains, pairs = np.empty((2 * k, d)), np.empty(k), np.empty((2 * k, d))
    weights, offsets, left = np.empty(2 * k), np.empty((2 * k, d)), np.empty(2 * k)
    halves, moved = np.empty(len(x), np.int32), np.empty(2 * k, np.bool_)
    for mirrored in range(2):  # the far row against the centre, and against its own image
        for j in range(k):
            for f in range(d):
                pairs[2 * j, f] = centres[j, f] + mirrored * (centres[j, f] - x[far[j], f])
                pairs[2 * j + 1, f] = x[far[j], f]
        for _ in range(_TRIAL_ITERATIONS):
            fill_halves(x, labels, pairs, halves)
            fill_sums(x, w, halves, pairs, weights, offsets, left)
            move(pairs, weights, offsets, left, 0.0, spherical, moved)
        for j in range(k):
            filled = weights[2 * j] > 0 and weights[2 * j + 1] > 0
            gain = sse[j] - left[2 * j] - left[2 * j + 1] if filled else -np.inf
            if not mirrored or gain > gains[j]:
                gains[j] = gain
                _put(best, 2 * j, pairs, 2 * j)
                _put(best, 2 * j + 1, pairs, 2 * j + 1)
    return best, gains


@jit
def _far_rows(w: Array, labels: Array, squares: Array, k: int, key: int) -> tuple[Array, Array]:
    """A row of each cluster, and the clusters' SSE.

    Drawn by the fourth power of the distance, which finds a small group without a centre beside a large one.
    """
    far, odds, sse = np.empty(k, np.int64), scratch(k, np.float64), scratch(k, np.float64)
    unit = 1 / max(squares[_greatest(squares)], 1e-300)
    for i in range(len(w)):
        sse[labels[i]] += w[i] * squares[i]
        odds[labels[i]] += w[i] * squares[i] * (squares[i] * unit)
    for j in range(k):
        far[j], odds[j] = 0, odds[j] * uniform(key, j)
    for i in range(len(w)):
        if odds[labels[i]] > 0 and squares[i] > 0:
            odds[labels[i]] -= w[i] * squares[i] * (squares[i] * unit)
            far[labels[i]] = i
    return far, sse


@jit
def drop(
    x: Array, w: Array, centres: Array, nearest_two: Array, labels: Array, squares: Array, kept: Array
) -> None:
    """`kept` gets the centres that would be missed most. The others' rows go to the nearest of those."""
    spare, others = scratch(len(centres), np.float64), nearest_two[1]  # minus what the SSE would rise by
    for i in range(len(x)):
        others[i] = others[i] if nearest_two[0, i] == labels[i] else nearest_two[0, i]
        spare[labels[i]] -= w[i] * (squared_distance(x, i, centres, np.intp(others[i])) - squares[i])
    names = _survivors(centres, spare, len(kept))
    for j in range(len(centres)):
        if names[j] >= 0:
            _put(kept, names[j], centres, j)
    for i in range(len(x)):
        labels[i], other = names[labels[i]], names[others[i]]
        if labels[i] < 0:
            lo, hi = (other, other + 1) if other >= 0 else (0, len(kept))
            for j in range(lo, hi):
                square = squared_distance(x, i, kept, j)
                if j == lo or square < squares[i]:
                    labels[i], squares[i] = j, square


@jit
def _survivors(centres: Array, spare: Array, k: int) -> Array:
    """Each centre's new number, or -1. Two close ones each seem useless, so a dropped one's neighbour stays."""
    names, nearness = np.empty(len(centres), np.int64), np.empty(len(centres))
    for j in range(len(centres)):
        names[j] = 0
    for _ in range(len(centres) - k):
        dropped = _greatest(spare)
        for j in range(len(centres)):
            nearness[j] = -np.inf if j == dropped else -squared_distance(centres, dropped, centres, j)
        spare[_greatest(nearness)] = spare[dropped] = -np.inf
        names[dropped] = -1
    count = 0
    for j in range(len(centres)):
        if names[j] >= 0:
            names[j], count = count, count + 1
    return names


@jit
def _greatest(values: Array) -> int:
    best = 0
    for j in range(len(values)):
        best = j if values[j] > values[best] else best
    return best


@jit
def _put(target: Array, place: int, source: Array, row: int) -> None:
    for f in range(source.shape[1]):
        target[place, f] = source[row, f]
