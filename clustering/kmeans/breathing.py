"""Breathing k-means (Fritzke, 2020): add centres where they help most, then drop those missed least.

A breath costs a few of Lloyd's iterations near the centres it changes. Each breath that fails is followed by a
shallower one, until none is left.

Departures: the paper adds centres to the clusters of most SSE. In many dimensions those are the large round
ones, which gain little from it, so here every cluster is split on trial and those that gain most are taken. The
first breath grows with k.
"""

from dataclasses import replace

import numpy as np

from clustering.kmeans.kernels import breaths
from clustering.kmeans.solution import Problem, Solution, least_sse
from clustering.neighbours import nearest

DEPTH = 5  # centres added and dropped in a breath: the paper's default
_WORTHWHILE = 0.01  # of an average cluster's SSE, for each centre: less, and none moved to another cluster
_CENTRES_PER_DEPTH = 8  # with many centres, k-means++ misplaces up to one in this many
_ROWS_PER_CENTRE, _FEWEST_ROWS = 192, 1_536  # that show where a centre is missed


def search(problem: Problem, k: int, random: np.random.Generator, hasty: bool = False) -> Solution:
    """A `hasty` search takes its breaths on a sample, which can miss a gain of about a hundredth."""
    size = max(_ROWS_PER_CENTRE * k, _FEWEST_ROWS)
    few = _thinned(problem, k, size, random) if hasty and len(problem) > 3 * size else problem
    found = breathe(few, few.settled(few.seeded(k, random)), max(DEPTH, k // _CENTRES_PER_DEPTH), random)
    return found if few is problem else refilled(problem, problem.settled(problem.at(found.centres)), k, random)


def _thinned(problem: Problem, k: int, size: int, random: np.random.Generator) -> Problem:
    """About `size` rows: half evenly from k rough cells, and half by their distance, as in a coreset."""
    w, pilot = problem.w, problem.take(random.integers(len(problem), size=size))
    cells = problem.at(pilot.seeded(k, random).centres)
    evenly = w / (len(cells.centres) * np.bincount(cells.labels, w))[cells.labels]
    chances = np.minimum(size / 2 * (evenly + w * cells.squares / (cells.sse or 1)), 1)
    kept = np.flatnonzero(random.random(len(w)) < chances)
    return replace(problem.take(kept), w=w[kept] / chances[kept])


def breathe(problem: Problem, best: Solution, depth: int, random: np.random.Generator) -> Solution:
    """A solution with as many centres, and no more SSE."""
    k = len(best.centres)
    current, depth = best, min(depth, k - 1)
    while depth and not problem.is_solved(best):
        current = _breathe_out(problem, _breathe_in(problem, current, depth, random), k)
        if current.sse >= best.sse * (1 - _WORTHWHILE * depth / k):
            depth = max(depth // 2, DEPTH) if depth > DEPTH else depth - 1
        best = least_sse([best, current])
    return refilled(problem, best, k, random)


def refilled(problem: Problem, solution: Solution, k: int, random: np.random.Generator) -> Solution:
    """With no empty cluster, and grown to k centres if that many rows differ."""
    for _ in range(2 * k):  # a round nearly always adds a centre for good
        if not (filled := np.bincount(solution.labels, minlength=len(solution.centres)) > 0).all():
            names = np.cumsum(filled, dtype=np.int32) - 1
            solution = solution._replace(centres=solution.centres[filled], labels=names[solution.labels])
        if len(solution.centres) >= k or problem.is_solved(solution):
            break
        solution = _breathe_in(problem, solution, k - len(solution.centres), random)
    return solution


def _breathe_in(problem: Problem, solution: Solution, count: int, random: np.random.Generator) -> Solution:
    """Split up to `count` clusters."""
    state, key = solution.copies(), int(random.integers(2**62))
    pairs, gains = breaths.trial_splits(problem.x, problem.w, *state, key, problem.spherical)
    grown = np.empty((len(gains) + min(count, int(np.count_nonzero(gains > -np.inf))), pairs.shape[1]))
    breaths.split(state[0], pairs, gains, grown, moved := np.zeros(len(grown), bool))
    return problem.settled(solution._replace(centres=grown), moved)


def _breathe_out(problem: Problem, solution: Solution, k: int) -> Solution:
    if len(solution.centres) == k:
        return solution
    (centres, labels, squares), ranked = solution.copies(), np.empty((2, len(problem)), np.int32)
    nearest.search(problem.x, nearest.ALL_ROWS, centres, ranked[0], ranked[1], nearest.NO_VALUES)
    breaths.drop(
        problem.x, problem.w, centres, ranked, labels, squares, kept := np.empty((k, centres.shape[1]))
    )
    return problem.settled(Solution(kept, labels, squares, np.inf))
