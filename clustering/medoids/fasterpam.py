"""FasterPAM on weighted rows (Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021).

A sweep costs O(rows x candidates), whatever k is. It ends where PAM does: no single swap lowers the cost.
It departs from the paper by taking the best swap of each strip of candidates, not the first that gains,
which lets the sums vectorise.
"""

from typing import NamedTuple

import numpy as np

from clustering.errors import InputError
from clustering.jit import Array
from clustering.medoids.distances import Distances
from clustering.medoids.swaps import make_swaps, rank_medoids

NO_MEDOIDS = np.empty(0, np.int64)


class Solution(NamedTuple):
    medoids: Array
    """Places in the summary."""
    cost: float
    sweeps: int


def solve(
    distances: Distances, k: int, max_iter: int, rng: np.random.Generator, start: Array = NO_MEDOIDS
) -> Solution:
    """A local optimum from the candidates at the places `start`, filled up to k if that many differ."""
    medoids, w = _seed(distances, k, rng, np.searchsorted(distances.homes, start)), distances.summary.w
    to_medoids = distances.columns(medoids)
    nearest, first, second = np.empty(len(w), np.uint32), np.empty(len(w)), np.empty(len(w))
    rank_medoids(to_medoids, nearest, first, second)
    steps = unchanged = 0
    strips = distances.cycle()
    while unchanged < distances.n_strips and steps < max_iter * distances.n_strips:
        offset, strip = next(strips)
        swapped = make_swaps(strip, offset, w, medoids, to_medoids, nearest, first, second)
        steps, unchanged = steps + 1, 0 if swapped else unchanged + 1
    medoids = np.minimum(medoids, len(distances.homes) - 1)  # the last strip ends in copies
    return Solution(distances.homes[medoids], float((w * first).sum()), -(-steps // distances.n_strips))


def _seed(distances: Distances, k: int, rng: np.random.Generator, start: Array) -> Array:
    """k-medoids++: draw each medoid by weight times distance to those before, so never a twin of one."""
    homes = distances.homes
    w, least = distances.summary.w[homes], np.full(len(homes), np.inf)
    medoids: list[int] = []

    def take(candidate: int) -> None:
        medoids.append(candidate)
        np.minimum(least, distances.columns(np.array([candidate]))[homes, 0], out=least)
        least[candidate] = 0  # in Gower's metric, a row with no values is at 1 from itself

    for candidate in start:
        if least[candidate] > 0:
            take(candidate)
    while len(medoids) < k:
        chances = w * np.maximum(least, 0) if medoids else w
        total = chances.sum()
        if not np.isfinite(total):
            raise InputError(f"The {distances.metric.name} distances overflow float64. Scale the columns down.")
        if total == 0:
            break
        take(rng.choice(len(homes), p=chances / total))
    return np.array(medoids, np.int64)
