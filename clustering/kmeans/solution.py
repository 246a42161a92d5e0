"""Centres on a summary in memory, and the steps that local searches are made of."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clustering.errors import InputError
from clustering.jit import Array
from clustering.kmeans.centres import resolution
from clustering.kmeans.kernels.settle import by_movers, by_sweeps
from clustering.kmeans.kernels.strips import by_columns
from clustering.neighbours.nearest import frozen, nearest, squared_distances
from clustering.summaries.seeding import plus_plus
from clustering.summaries.summary import Summary
from clustering.summaries.sums import weighted_sum

_SEARCH_TOL = 1e-3  # of a cluster's SSE: its centre is within 3% of its radius from its mean
_MOST_ITERATIONS = 300
_SWEPT_WORK, _SWEPT_FEATURES = 240, 32  # the most centres x (features + 2), and features, for plain sweeps


class Solution(NamedTuple):
    centres: Array
    labels: Array
    squares: Array
    """Each row's squared distance to its centre."""
    sse: float

    def copies(self) -> tuple[Array, Array, Array]:
        """For a kernel to change."""
        return np.array(self.centres, np.float64, order="C"), self.labels.copy(), self.squares.copy()


@dataclass(frozen=True, eq=False)
class Problem(Summary):
    """Rows of positive weight; of length 1 if `spherical`, and then the centres are too."""

    spherical: bool = False

    def __post_init__(self) -> None:
        vars(self).update(x=frozen(self.x), w=frozen(self.w, np.float64))

    @staticmethod
    def of(summary: Summary, spherical: bool = False) -> "Problem":
        return Problem(summary.x, summary.w, summary.numbers, spherical, exact=summary.exact)

    @cached_property
    def _columns(self) -> Array:
        return by_columns(self.x)

    @property
    def resolution(self) -> float:
        return resolution(self.x.dtype, self.spherical)

    def at(self, centres: Array) -> Solution:
        labels = nearest(self.x, centres)
        return self.solution(centres, labels, squared_distances(self.x, centres, labels))

    def seeded(self, k: int, random: np.random.Generator) -> Solution:
        """Greedy k-means++. Fewer than k centres if fewer rows differ."""
        chosen, labels, squares = plus_plus(self.x, self.w, k, random, self.resolution)
        return self.solution(self.x[chosen].astype(np.float64), labels, squares)

    def is_solved(self, solution: Solution) -> bool:
        """Whether every row is on its centre."""
        return bool(solution.squares.max() <= self.resolution)

    def settled(
        self,
        start: Solution,
        moved: Array | None = None,
        tol: float = _SEARCH_TOL,
        max_iter: int = _MOST_ITERATIONS,
    ) -> Solution:
        """After Lloyd's iterations. `moved` marks the centres that the labels of `start` don't allow for."""
        state, (k, d) = start.copies(), start.centres.shape
        if k * (d + 2) <= _SWEPT_WORK and d <= _SWEPT_FEATURES:
            by_sweeps(self.x, self.w, self._columns, *state, float(tol), max_iter, self.spherical)
        else:
            moved = np.zeros(k, bool) if moved is None else moved
            by_movers(self.x, self.w, moved, *state, float(tol), max_iter, self.spherical)
        return self.solution(*state)

    def solution(self, centres: Array, labels: Array, squares: Array) -> Solution:
        return Solution(centres, labels, squares, finite_sse(weighted_sum(self.w, squares)))


def least_sse(solutions: list[Solution]) -> Solution:
    return min(solutions, key=lambda solution: solution.sse)


def finite_sse(sse: float) -> float:
    if not np.isfinite(sse):
        raise InputError("The values are too large: their squares overflow. Scale the columns.")
    return float(sse)
