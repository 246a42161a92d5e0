"""A few coordinates in which neighbours stay close and other rows part, after UMAP (McInnes et al., 2018).

From the leading eigenvectors, edges pull their ends together and random pairs push apart, in O(edges x epochs).

Departures: the edges are the `Network`'s; the kernel is 1 / (1 + 2 d²), which needs no power and so rounds
alike everywhere; and a new row is placed among its neighbours, with no descent of its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clustering.blocks import generator, stream
from clustering.blocks.hashing import uniform
from clustering.jit import Array, jit
from clustering.metrics.metric import Metric
from clustering.neighbours.graph import neighbour_graph
from clustering.neighbours.index import Index
from clustering.neighbours.network import Network
from clustering.neighbours.spectrum import leading_vectors

_NEIGHBOURS, _ANCHORS = 15, 10  # of a row that is laid out, and of a new one
_EPOCHS, _PUSHES = 120, 5
_START_ROUNDS, _START_SPREAD, _JITTER = 2, 3.0, 0.01  # a rough start is enough to keep groups from tangling
_STEEPNESS, _SOFTENING, _LONGEST_STEP = 2.0, 1e-3, 4.0


@dataclass(frozen=True, eq=False)
class Layout:
    index: Index
    positions: Array
    """(rows, dimensions)"""

    @staticmethod
    def of(x: Any, metric: Metric, dimensions: int, seed: int = 0, local: bool = True) -> "Layout":
        graph, random = neighbour_graph(x, metric, _NEIGHBOURS, seed, local=local), generator(seed, "layout")
        positions = (random.random((len(x), dimensions)) - 0.5) * _JITTER
        if len(x) > 1:
            network = Network.of(graph)
            start = leading_vectors(network, min(dimensions + 1, len(x)), random, _START_ROUNDS)[:, 1:]
            positions[:, : start.shape[1]] += start * (_START_SPREAD * np.sqrt(len(x)))
            rates = network.weights / network.weights.max()
            _descend(network.starts, network.ends, rates, stream(seed, "descent"), positions)
        return Layout(graph.index, positions)

    def __call__(self, x: Any) -> Array:
        """A row that was laid out keeps its place. Another joins the thickest bunch of its neighbours."""
        rows, distances = self.index.search(x, _ANCHORS)
        out = self.positions[rows[:, 0]]
        _place(np.array(self.positions), rows, distances, out)
        return out


@jit(inline=True)
def _square(positions: Array, i: int, j: int) -> float:
    square = 0.0
    for f in range(positions.shape[1]):
        square += (positions[i, f] - positions[j, f]) * (positions[i, f] - positions[j, f])
    return square


@jit
def _descend(starts: Array, ends: Array, rates: Array, key: int, positions: Array) -> None:
    n, draws, due = len(positions), 0, np.empty(len(ends))
    for e in range(len(ends)):
        due[e] = uniform(key, -1 - e)
    for epoch in range(_EPOCHS):
        step = 1 - epoch / _EPOCHS
        for i in range(n):
            for e in range(starts[i], starts[i + 1]):
                due[e] += rates[e]
                if due[e] < 1:
                    continue
                j, due[e] = np.intp(ends[e]), due[e] - 1
                pull = step * _STEEPNESS / (1 + _STEEPNESS * _square(positions, i, j))
                for f in range(positions.shape[1]):
                    move = min(pull, 0.45) * (positions[j, f] - positions[i, f])
                    positions[i, f], positions[j, f] = positions[i, f] + move, positions[j, f] - move
                for _ in range(_PUSHES):
                    j, draws = np.intp(uniform(key, draws) * n), draws + 1
                    square = _square(positions, i, j)
                    push = 1 / ((_SOFTENING + square) * (1 + _STEEPNESS * square))
                    for f in range(positions.shape[1]):
                        move = push * (positions[i, f] - positions[j, f])
                        positions[i, f] += step * min(max(move, -_LONGEST_STEP), _LONGEST_STEP)


@jit
def _place(positions: Array, rows: Array, distances: Array, out: Array) -> None:
    """The mean of the neighbours near the best supported one: that of all could lie between clusters."""
    k = rows.shape[1]
    pulls = np.empty((k, k))
    for q in range(len(rows)):
        if distances[q, 0] == 0:
            continue
        best, most = 0, 0.0
        for a in range(k):
            support = 0.0
            for b in range(k):
                spread = 1 + _square(positions, np.intp(rows[q, a]), np.intp(rows[q, b]))
                pulls[a, b] = 1 / ((2 + b) * spread * spread)
                support += pulls[a, b]
            if support > most:
                best, most = a, support
        for f in range(out.shape[1]):
            out[q, f] = 0.0
            for b in range(k):
                out[q, f] += positions[rows[q, b], f] * (pulls[best, b] / most)
