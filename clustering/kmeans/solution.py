"""Centres on a summary in memory, and the steps that local searches are made of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustering.errors import InputError
from clustering.jit import Array
from clustering.kmeans.centres import resolution
from clustering.kmeans.kernels.settle import settle
from clustering.neighbours.nearest import frozen, nearest, squared_distances
from clustering.summaries.seeding import plus_plus
from clustering.summaries.summary import Summary
from clustering.summaries.sums import weighted_sum

_SEARCH_TOL = 1e-3  # of a cluster's SSE: its centre is within 3% of its radius from its mean
_MOST_ITERATIONS = 300


class Solution(NamedTuple):
    centres: Array
    labels: Array
    squares: Array
    """Each row's squared distance to its centre."""
    sse: float


@dataclass(frozen=True, eq=False)
class Problem(Summary):
    """Rows of positive weight; of length 1 if `spherical`, and then the centres are too."""

    spherical: bool = False

    def __post_init__(self) -> None:
        vars(self).update(x=frozen(self.x), w=frozen(self.w, np.float64))

    @staticmethod
    def of(summary: Summary, spherical: bool = False) -> "Problem":
        return Problem(summary.x, summary.w, summary.numbers, spherical, exact=summary.exact)

    def at(self, centres: Array) -> Solution:
        labels = nearest(self.x, centres)
        return self._solution(centres, labels, squared_distances(self.x, centres, labels))

    def seeded(self, k: int, random: np.random.Generator) -> Solution:
        """Greedy k-means++. Fewer than k centres if fewer rows differ."""
        chosen, labels, squares = plus_plus(self.x, self.w, k, random, resolution(self.x.dtype, self.spherical))
        return self._solution(self.x[chosen].astype(np.float64), labels, squares)

    def is_solved(self, solution: Solution) -> bool:
        """Whether every row is on its centre."""
        return bool(solution.squares.max() <= resolution(self.x.dtype, self.spherical))

    def settled(
        self,
        start: Solution,
        moved: Array | None = None,
        tol: float = _SEARCH_TOL,
        max_iter: int = _MOST_ITERATIONS,
    ) -> Solution:
        """After Lloyd's iterations. `moved` lists the centres that the labels of `start` don't allow for."""
        centres, labels, squares = (
            np.array(start.centres, np.float64),
            start.labels.copy(),
            start.squares.copy(),
        )
        marks = np.zeros(len(centres), bool)
        if moved is not None:
            marks[moved] = True
        settle(self.x, self.w, centres, marks, labels, squares, tol, max_iter, self.spherical)
        return self._solution(centres, labels, squares)

    def without(self, solution: Solution, dropped: Array) -> Solution:
        """With the rows of the `dropped` centres given to the nearest that remain."""
        kept = np.ones(len(solution.centres), bool)
        kept[dropped] = False
        centres, orphans = solution.centres[kept], np.flatnonzero(~kept[solution.labels])
        labels, squares = (np.cumsum(kept, dtype=np.int32) - 1)[solution.labels], solution.squares.copy()
        x = self.x[orphans]
        labels[orphans] = nearest(x, centres)
        squares[orphans] = squared_distances(x, centres, labels[orphans])
        return self._solution(centres, labels, squares)

    def _solution(self, centres: Array, labels: Array, squares: Array) -> Solution:
        return Solution(centres, labels, squares, finite_sse(weighted_sum(self.w, squares)))


def least_sse(solutions: list[Solution]) -> Solution:
    return min(solutions, key=lambda solution: solution.sse)


def finite_sse(sse: float) -> float:
    if not np.isfinite(sse):
        raise InputError("The values are too large: their squares overflow. Scale the columns.")
    return float(sse)
