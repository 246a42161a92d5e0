"""The neighbour graph as undirected, weighted edges.

An edge weighs 1 / (2 + rank) from each end, so that no unit or density matters. Rows that choose each other
count for ten times as much as one row's choice, which disarms hubs: wide rows that are near everything.
An edge far longer than is usual at both ends fades, so that groups of fewer rows than neighbours stay apart.
"""

from typing import NamedTuple

import numpy as np

from clustering.blocks import parallel_map, spans
from clustering.jit import Array, jit
from clustering.neighbours.graph import NeighbourGraph
from clustering.neighbours.union_find import join

_ONE_WAY = 0.1
_ONE_WAY_RANKS = 15  # farther choices that aren't returned weigh next to nothing, and would double the edges
_USUAL_RANK, _STRETCH = 10, 1.5  # an edge fades beyond this times the squared distance to that neighbour
_FAINTEST = 1e-6
_TASK_ROWS = 8192


class Network(NamedTuple):
    """Symmetric CSR arrays without loops. Every weight is above zero."""

    starts: Array
    ends: Array
    weights: Array
    strengths: Array
    """Each node's own weight, times that of its edges as they would be without weights."""

    @staticmethod
    def of(graph: NeighbourGraph, w: Array | None = None) -> "Network":
        """An edge is multiplied by the geometric mean of its rows' w."""
        n, neighbours = len(graph.neighbours), np.ascontiguousarray(graph.neighbours)
        returned = np.empty(neighbours.shape, np.int32)
        parallel_map(lambda span: _fill_returned(neighbours, *span, returned), spans(n, _TASK_ROWS))
        starts, ends, weights, strengths = _edges(neighbours, returned, graph.squares)
        if w is not None and (w != w[0]).any():
            w = np.maximum(w / w.max(), 1e-100)
            roots = np.sqrt(w)
            weights, strengths = weights * (np.repeat(roots, np.diff(starts)) * roots[ends]), strengths * w
        return Network(starts, ends, weights, strengths)

    @property
    def size(self) -> int:
        return len(self.strengths)

    @property
    def origins(self) -> Array:
        """The other end of each edge."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.starts))

    def components(self) -> Array:
        parents, origins = np.arange(self.size), self.origins
        first, second = (side[origins < self.ends].astype(np.int64) for side in (origins, self.ends))
        join(parents, first, second, np.empty(len(first), np.bool_))
        return renumbered(parents)


def renumbered(labels: Array) -> Array:
    """int32 from 0, without gaps, in the same order."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]


@jit
def _fill_returned(neighbours: Array, lo: int, hi: int, returned: Array) -> None:
    """A row's rank among each of its neighbours' neighbours, or -1."""
    for i in range(lo, hi):
        for rank in range(neighbours.shape[1]):
            other, place = np.uint32(neighbours[i, rank]), 0
            for j in range(neighbours.shape[1]):
                place += (j + 1) * (neighbours[other, j] == i)
            returned[i, rank] = place - 1


@jit
def _edges(neighbours: Array, returned: Array, squares: Array) -> tuple[Array, Array, Array, Array]:
    n, k = neighbours.shape
    starts, strengths = np.zeros(n + 1, np.int64), np.zeros(n)
    for i in range(n):
        for rank in range(k):
            one_way = returned[i, rank] < 0 and rank < _ONE_WAY_RANKS
            starts[i + 1] += one_way or returned[i, rank] >= 0
            starts[neighbours[i, rank] + 1] += one_way
    at, reach = np.empty(n, np.int64), np.zeros(n)
    for i in range(n if k else 0):
        reach[i] = _STRETCH * squares[i, min(_USUAL_RANK, k) - 1]
    for i in range(n):
        at[i], starts[i + 1] = starts[i], starts[i + 1] + starts[i]
    ends, weights = np.empty(starts[n], np.int32), np.empty(starts[n])
    for i in range(n):
        for rank in range(k):
            other, ours = neighbours[i, rank], 1 / (2 + rank)
            theirs = 1 / (2 + returned[i, rank]) if returned[i, rank] >= 0 else 0.0
            if theirs or rank < _ONE_WAY_RANKS:
                weight = np.sqrt(ours * theirs) + _ONE_WAY * (ours + theirs)
                usual = max(reach[i], reach[other])
                if squares[i, rank] > usual:
                    fading = (
                        np.floor(usual / squares[i, rank] * 4096) / 4096
                    )  # last digits may follow the processor
                    weight = weight * (fading * fading * fading * fading + _FAINTEST)
                ends[at[i]], weights[at[i]], at[i] = other, weight, at[i] + 1
                strengths[i] += weight
                if not theirs:
                    ends[at[other]], weights[at[other]], at[other] = i, weight, at[other] + 1
                    strengths[other] += weight
    return starts, ends, weights, strengths
