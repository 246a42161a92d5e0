"""FasterPAM's swap step, vectorised across a strip of candidate medoids.

Swapping candidate c for medoid j changes the cost by `changes[k, c] + changes[j, c]`: what the rows nearer
to c than to their medoid gain, whichever medoid leaves, and what the other rows of j lose by moving to c or
to their second-nearest medoid.
"""

import numpy as np

from clustering.jit import Array, jit

_LEAST_GAIN = 1e-12  # of the cost. A smaller gain may be rounding, and swaps could then cycle


@jit(inline=True)
def _rank(to_medoids: Array, row: int, nearest: Array, first: Array, second: Array) -> None:
    owner, best, runner_up = 0, np.inf, np.inf
    for j in range(to_medoids.shape[1]):
        distance = to_medoids[row, j]
        loser = best if distance < best else distance
        runner_up = loser if loser < runner_up else runner_up
        owner = j if distance < best else owner
        best = distance if distance < best else best
    nearest[row], first[row], second[row] = owner, best, runner_up


@jit(inline=True)
def _tally(strip: Array, row: int, w: float, owner: int, first: float, second: float, changes: Array) -> None:
    shared = len(changes) - 1
    for c in range(strip.shape[1]):
        distance = strip[row, c]
        change = w * ((distance if distance < second else second) - first)
        changes[shared, c] += change if distance < first else 0.0
        changes[owner, c] += 0.0 if distance < first else change


@jit
def rank_medoids(to_medoids: Array, nearest: Array, first: Array, second: Array) -> None:
    """Each row's nearest medoid and its two least distances, from to_medoids (n, k)."""
    for row in range(len(to_medoids)):
        _rank(to_medoids, row, nearest, first, second)


@jit
def make_swaps(
    strip: Array,
    offset: int,
    w: Array,
    medoids: Array,
    to_medoids: Array,
    nearest: Array,
    first: Array,
    second: Array,
) -> bool:
    """Make the best swap with candidates offset..offset + b until none gains. Returns whether any did.

    strip (n, b) holds the rows' distances to those candidates. The other arrays are kept up to date.
    """
    n, k = to_medoids.shape
    changes = np.empty((k + 1, strip.shape[1]))
    for j in range(k + 1):
        for c in range(strip.shape[1]):
            changes[j, c] = 0.0
    for row in range(n):
        _tally(strip, row, w[row], nearest[row], first[row], second[row], changes)
    swapped = False
    while True:
        change, leaving, entering = 0.0, -1, -1
        for j in range(k):
            for c in range(strip.shape[1]):
                if changes[j, c] + changes[k, c] < change:
                    change, leaving, entering = changes[j, c] + changes[k, c], j, c
        if leaving < 0:
            return swapped
        # The running sums have been added to and taken from, so the winner is checked afresh.
        before = after = 0.0
        for row in range(n):
            distance, kept = strip[row, entering], second[row] if nearest[row] == leaving else first[row]
            before += w[row] * first[row]
            after += w[row] * (distance if distance < kept else kept)
        if not after < before - _LEAST_GAIN * abs(before):
            return swapped
        swapped, medoids[leaving] = True, offset + entering
        for row in range(n):
            old, new = to_medoids[row, leaving], strip[row, entering]
            to_medoids[row, leaving] = new
            if (old <= second[row]) | (new < second[row]):
                _tally(strip, row, -w[row], nearest[row], first[row], second[row], changes)
                _rank(to_medoids, row, nearest, first, second)
                _tally(strip, row, w[row], nearest[row], first[row], second[row], changes)
