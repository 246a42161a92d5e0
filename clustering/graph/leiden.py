"""Leiden on the neighbour graph of a summary, by resolution or to a given number of clusters.

One iteration at a high resolution cuts the graph into pieces. The resolution is chosen, and many starts are
tried, on the small graph of those pieces. An iteration on the whole graph then corrects the borders.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clustering.blocks import Rows, generator
from clustering.graph.merging import merged
from clustering.graph.modularity import Modularity
from clustering.graph.problem import GraphProblem
from clustering.graph.specs import LeidenSpec
from clustering.jit import Array
from clustering.model import Algorithm, Fit, Model

_PIECES, _FINER = 30.0, 3  # the pieces' resolution: at least this, and this many times the one wanted
_STARTS, _ROUNDS = 8, 6
# Modularity splits clusters of a large share too readily, and merges small ones. A resolution in step with
# the number of clusters undoes that. It is 1 at this many; above, its root keeps knots of near copies in check.
_PLAIN_CLUSTERS = 22
_ROWS_PER_NEIGHBOUR = 200  # with more, any cut severs a smaller share of the edges: as if by a fourth root
_ABOVE_NOISE = 2.5  # times the rate of edges between clusters, up to 1, so that noise merges none
_SURPLUS, _STEP = 1.5, 1.25  # clusters found for each one wanted; the resolution's growth until there are


class Communities(NamedTuple):
    labels: Array
    resolution: float
    modularity: float


def fit(rows: Rows, spec: LeidenSpec, seed: int) -> Fit:
    problem = GraphProblem.pose(rows, spec, seed)
    labels, resolution, modularity = communities(problem, spec, seed)
    found = problem.fit(rows, labels, resolution=resolution, modularity=modularity)
    return found if spec.k else replace(found, resolved={"resolution": resolution})


def sweep(rows: Rows, spec: LeidenSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    problem = GraphProblem.pose(rows, spec, seed)
    return [problem.model(communities(problem, spec.with_k(k), seed).labels) for k in ks]


def communities(problem: GraphProblem, spec: LeidenSpec, seed: int) -> Communities:
    """Of the problem's nodes."""
    if problem.network.size == 1:
        return Communities(np.zeros(1, np.int32), 1.0, 0.0)
    whole, given = Modularity.of(problem.network), None if spec.resolution == "auto" else spec.resolution
    pieces = whole.improved(max(_PIECES, _FINER * (spec.k or given or 1)), generator(seed, "pieces"))
    small, trials, random = whole.contracted(pieces), generator(seed, "trials"), generator(seed, "leiden")
    resolution = given or (_enough(small, spec.k, trials) if spec.k else _fitting(small, problem, trials))
    starts = (small.improved(resolution, random, small.improved(resolution, random)) for _ in range(_STARTS))
    start = max(starts, key=lambda labels: small.value(labels, resolution))
    labels = whole.improved(resolution, random, start[pieces])
    if spec.k:
        while labels.max() + 1 < min(spec.k, len(labels)):
            labels = whole.improved(resolution := 2 * resolution, random, labels)
        labels = problem.joined(merged(whole.contracted(labels).network, spec.k)[labels], spec.k)
        labels = whole.moved(labels, resolution / _SURPLUS, random, keep_count=True)
    return Communities(labels, resolution, whole.value(labels))


def _fitting(small: Modularity, problem: GraphProblem, random: np.random.Generator) -> float:
    """The resolution that suits the clusters that it gives."""
    (n, neighbours), resolution = problem.graph.neighbours.shape, 1.0
    plain = _PLAIN_CLUSTERS * math.sqrt(math.sqrt(max(n / neighbours / _ROWS_PER_NEIGHBOUR, 1)))
    for _ in range(_ROUNDS):
        inside, chance = small.shares(small.improved(resolution, random))
        if chance > 1 - 1e-9:  # one cluster
            break
        noise, count = (1 - inside) / (1 - chance), inside / chance / plain
        suited = min(_ABOVE_NOISE * noise, 1) + min(count, math.sqrt(count))
        resolution = float(f"{min(suited, _PIECES / _FINER):.3g}")
    return resolution


def _enough(small: Modularity, k: int, random: np.random.Generator) -> float:
    """About the least resolution that gives a surplus of clusters."""
    resolution, wanted = math.sqrt(k) / 32, min(_SURPLUS * k, small.network.size)
    while small.improved(resolution, random).max() + 1 < wanted:
        resolution *= _STEP
    return resolution


ALGORITHM = Algorithm(fit, sweep=sweep)
