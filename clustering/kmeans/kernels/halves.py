"""Choosing between two points for each row, which is all that a 2-means split or a tree of them needs."""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.nearest import squared_distance


@jit
def fill_halves(x: Array, labels: Array, pairs: Array, halves: Array) -> None:
    """For a row of label j: 2j or 2j + 1, whichever of those rows of pairs (2k, d) is nearer."""
    for i in range(len(x)):
        j = 2 * np.intp(labels[i])
        halves[i] = j + (squared_distance(x, i, pairs, j + 1) < squared_distance(x, i, pairs, j))


@jit
def fill_winners(labels: Array, scores: Array, winners: Array) -> None:
    """winners[j], which starts as -1, = the row of label j with the highest score."""
    for i in range(len(labels)):
        j = labels[i]
        if winners[j] < 0 or scores[i] > scores[winners[j]]:
            winners[j] = i


@jit
def descend(x: Array, pairs: Array, splits: Array, nodes: Array) -> None:
    """Each row's leaf. Node 0 is the root; split s has the nodes 2s + 1 and 2s + 2, with points in `pairs`.

    splits[node] is the node's split, or -1 for a leaf.
    """
    # Rows go down together, a level at a time, so that the processor never waits on one row's branch.
    active = np.empty(512, np.int64)
    for lo in range(0, len(x), len(active)):
        size = len(active) if lo + len(active) <= len(x) else len(x) - lo
        for p in range(size):
            active[p], nodes[lo + p] = lo + p, 0
        while size and splits[0] >= 0:
            left = 0
            for p in range(size):
                i = active[p]
                j = 2 * splits[nodes[i]]
                node = j + 1 + (squared_distance(x, i, pairs, j + 1) < squared_distance(x, i, pairs, j))
                nodes[i], active[left] = node, i
                left += splits[node] >= 0
            size = left
