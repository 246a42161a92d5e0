"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on weighted rows in memory, in O(n k d).

Each centre is the best of a few rows drawn in proportion to weight times squared distance.

Departure: the candidates are compared on a systematic sample drawn in the same proportion, and not on all rows.
"""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.nearest import frozen, squared_distance

_PROBES_PER_CENTRE, _FEWEST_PROBES = 4, 768  # a cluster that lacks a centre is hit dozens of times


def plus_plus(
    x: Array, w: Array, k: int, random: np.random.Generator, resolution: float = 0.0
) -> tuple[Array, Array, Array]:
    """The positions of k rows (fewer if fewer differ), each row's nearest one, and its squared distance.

    Rows within the squared distance `resolution` count as equal.
    """
    chosen, labels, squares = np.empty(k, np.int64), np.zeros(len(x), np.int32), np.ones(len(x))
    draws = random.random((k, 2 + int(np.log(k))))
    return chosen[: _choose(frozen(x), frozen(w), resolution, draws, chosen, labels, squares)], labels, squares


@jit
def _choose(
    x: Array, w: Array, resolution: float, draws: Array, chosen: Array, labels: Array, squares: Array
) -> int:
    n, (k, trials) = len(x), draws.shape
    cumulative, gains, candidates = np.empty(n), np.empty(trials), np.empty(trials, np.int64)
    safe = np.empty(k)  # no row of a centre within this squared distance of it is nearer to the new one
    for count in range(k):
        mass = 0.0
        for i in range(n):
            mass += w[i] * squares[i] if squares[i] > resolution else 0.0
            cumulative[i] = mass
        if mass == 0:
            return count
        for t in range(trials):
            lo, hi = 0, n - 1
            while lo < hi:
                middle = (lo + hi) // 2
                lo, hi = (lo, middle) if cumulative[middle] > draws[count, t] * mass else (middle + 1, hi)
            candidates[t], gains[t] = lo, 0.0
        step = mass / (_PROBES_PER_CENTRE * k + _FEWEST_PROBES)
        probe = step / 2
        for i in range(n if count else 0):
            if cumulative[i] > probe:
                hits = np.ceil((cumulative[i] - probe) / step)
                probe += hits * step
                for t in range(trials):
                    saved = 1 - squared_distance(x, i, x, candidates[t]) / squares[i]
                    gains[t] += hits * (saved if saved > 0 else 0.0)
        best = 0
        for t in range(trials):
            best = t if gains[t] > gains[best] else best
        chosen[count] = candidates[best]
        for j in range(count):
            safe[j] = squared_distance(x, chosen[j], x, candidates[best]) / 4
        for i in range(n):
            if count == 0 or squares[i] > safe[np.uint32(labels[i])]:
                square = squared_distance(x, i, x, candidates[best])
                if count == 0 or square < squares[i]:
                    labels[i], squares[i] = count, square
    return k
