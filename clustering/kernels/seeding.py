"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on weighted rows in memory.

Each centre is the best of a few rows drawn in proportion to weight times squared distance. That takes
O(n k d log k) at most; the triangle inequality skips the rows that a candidate can't win.
"""

import numpy as np

from clustering.kernels.jit import Array, jit
from clustering.kernels.nearest import frozen, squared_gap


def plus_plus(
    x: Array, w: Array, k: int, random: np.random.Generator, resolution: float = 0.0
) -> tuple[Array, Array, Array]:
    """The positions of k rows (fewer if fewer differ), each row's nearest one, and its squared distance.

    Rows within the squared distance `resolution` count as equal.
    """
    chosen, labels, gaps = np.empty(k, np.int64), np.zeros(len(x), np.int32), np.ones(len(x))
    draws = random.random((k, 2 + int(np.log(k))))
    return chosen[: _choose(frozen(x), frozen(w), resolution, draws, chosen, labels, gaps)], labels, gaps


@jit
def _choose(
    x: Array, w: Array, resolution: float, draws: Array, chosen: Array, labels: Array, gaps: Array
) -> int:
    n, (k, trials) = len(x), draws.shape
    cumulative, gains, candidates = np.empty(n), np.empty(trials), np.empty(trials, np.int64)
    # A row can go to a candidate only if its squared distance is above safe[its centre, candidate].
    safe, safest = np.empty((k, trials)), np.empty(k)
    for count in range(k):
        mass = 0.0
        for i in range(n):
            mass += w[i] * gaps[i] if gaps[i] > resolution else 0.0
            cumulative[i] = mass
        if mass == 0:
            return count
        for t in range(trials):
            lo, hi = 0, n - 1
            while lo < hi:
                middle = (lo + hi) // 2
                lo, hi = (lo, middle) if cumulative[middle] > draws[count, t] * mass else (middle + 1, hi)
            candidates[t], gains[t] = lo, 0.0
        for j in range(count):
            safest[j] = np.inf
            for t in range(trials):
                safe[j, t] = squared_gap(x, chosen[j], x, candidates[t]) / 4
                safest[j] = safe[j, t] if safe[j, t] < safest[j] else safest[j]
        for i in range(n if count else 0):
            if gaps[i] > safest[labels[i]]:
                for t in range(trials):
                    if gaps[i] > safe[labels[i], t]:
                        saved = gaps[i] - squared_gap(x, i, x, candidates[t])
                        gains[t] += w[i] * (saved if saved > 0 else 0.0)
        best = 0
        for t in range(trials):
            best = t if gains[t] > gains[best] else best
        chosen[count] = candidates[best]
        for i in range(n):
            if count == 0 or gaps[i] > safe[labels[i], best]:
                gap = squared_gap(x, i, x, candidates[best])
                if count == 0 or gap < gaps[i]:
                    labels[i], gaps[i] = count, gap
    return k
