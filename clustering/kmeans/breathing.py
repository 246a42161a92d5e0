"""Breathing k-means (Fritzke, 2020): add centres where they help most, then drop those missed least.

A breath costs a few of Lloyd's iterations near the centres it changes. Each breath that fails is followed by a
shallower one, until none is left.

Departures: the paper adds centres to the clusters of most SSE. In many dimensions those are the large round
ones, which gain little from it, so here every cluster is split on trial and those that gain most are taken. The
first breath grows with k.
"""

import numpy as np

from clustering.jit import Array
from clustering.kmeans.solution import Problem, Solution, least_sse
from clustering.kmeans.splitting import best_of, far_rows, two_means
from clustering.neighbours.nearest import nearest_two

DEPTH = 5  # centres added and dropped in a breath: the paper's default
_CENTRES_PER_DEPTH = 8  # with many centres, k-means++ misplaces up to one in this many
_TRIAL_ITERATIONS = 3
_WORTHWHILE = 0.01  # of an average cluster's SSE, for each centre: less, and none moved to another cluster


def search(problem: Problem, k: int, random: np.random.Generator) -> Solution:
    start = problem.settled(problem.seeded(k, random))
    return breathe(problem, start, max(DEPTH, k // _CENTRES_PER_DEPTH), random)


def breathe(problem: Problem, best: Solution, depth: int, random: np.random.Generator) -> Solution:
    """A solution with as many centres, and no more SSE."""
    k = len(best.centres)
    current, depth = best, min(depth, k - 1)
    while depth and not problem.is_solved(best):
        current = _breathe_out(problem, breathe_in(problem, current, depth, random), k)
        if current.sse >= best.sse * (1 - _WORTHWHILE * depth / k):
            depth = max(depth // 2, DEPTH) if depth > DEPTH else depth - 1
        best = least_sse([best, current])
    return refilled(problem, best, k, random)


def refilled(problem: Problem, solution: Solution, k: int, random: np.random.Generator) -> Solution:
    """With no empty cluster, and grown to k centres if that many rows differ."""
    for _ in range(2 * k):  # a round nearly always adds a centre for good
        empty = np.flatnonzero(np.bincount(solution.labels, minlength=len(solution.centres)) == 0)
        if len(empty):
            solution = problem.without(solution, empty)
        if len(solution.centres) >= k or problem.is_solved(solution):
            break
        solution = breathe_in(problem, solution, k - len(solution.centres), random)
    return solution


def breathe_in(problem: Problem, solution: Solution, count: int, random: np.random.Generator) -> Solution:
    """Split up to `count` clusters."""
    centres, labels, squares, _ = solution
    # The fourth power of the distance finds a small cluster that has no centre, beside a large one that has.
    far = far_rows(problem, solution, problem.w * squares * (squares / squares.max(initial=1e-300)), random)
    starts = np.stack([centres, far], axis=1), np.stack([2 * centres - far, far], axis=1)
    trials = best_of([two_means(problem, labels, pairs, _TRIAL_ITERATIONS) for pairs in starts])
    gains = np.bincount(labels, problem.w * squares, len(centres)) - trials.sse
    chosen = np.argsort(-gains, kind="stable")[: min(count, np.isfinite(gains).sum())]
    grown = np.concatenate([centres, trials.pairs[chosen, 1]])
    grown[chosen] = trials.pairs[chosen, 0]
    return problem.settled(solution._replace(centres=grown), np.r_[chosen, len(centres) : len(grown)])


def _breathe_out(problem: Problem, solution: Solution, k: int) -> Solution:
    centres = solution.centres
    if len(centres) == k:
        return solution
    second = nearest_two(problem.x, centres)[2]
    utility = np.bincount(solution.labels, problem.w * (second**2 - solution.squares), len(centres))
    return problem.settled(problem.without(solution, _least_missed(centres, utility, k)))


def _least_missed(centres: Array, utility: Array, k: int) -> Array:
    """All but k centres. Two close ones each seem useless, so a dropped centre's neighbour is spared."""
    dropped: list[int] = []
    spared: set[int] = set()
    for j in np.argsort(utility, kind="stable").tolist():
        if j in spared:
            continue
        dropped.append(j)
        if len(dropped) == len(centres) - k:
            break
        squares = ((centres - centres[j]) ** 2).sum(axis=1)
        squares[j] = np.inf
        spared.add(int(squares.argmin()))
    return np.array(dropped)
