"""Building a k-d tree (Bentley, 1975) as flat arrays.

A node splits at the mean of the column that varies most, both judged from a few of its rows. That takes one
pass per level where a median takes several, and tends to cut through the gaps between clusters.
"""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array, jit
from clustering.metrics.distance import Measure

LEAF = 32  # the most rows of a leaf: four vectors of eight
START, STOP, RIGHT, AXIS = range(4)
NO_AXIS = -1
_SAMPLE = 16  # rows that choose a split
_DEEPEST_SPLIT = 160  # below this, nodes are halved by position, which bounds the depth for any data
MAX_DEPTH = _DEEPEST_SPLIT + 64


class Tree(NamedTuple):
    """Nodes are in preorder, so a left child follows its parent. Rows are in leaf order."""

    measure: Measure
    columns: Array
    """(d, n + LEAF): padded, so that any leaf can be read as a full one."""
    nodes: Array
    """(nodes, 4): the rows START to STOP, the RIGHT child (0 for a leaf), and the split's AXIS."""
    splits: Array
    """(nodes,): the left child's values are below this, the right child's are not."""
    boxes: Array
    """(nodes, 2, d): each column's least and greatest value."""

    @property
    def points(self) -> Array:
        """(n, d): a view of the rows."""
        return self.columns[:, :-LEAF].T

    def subset(self, kept: Array) -> "Tree":
        nodes = self.nodes.copy()
        nodes[:, :RIGHT] = np.append(0, np.cumsum(kept))[nodes[:, :RIGHT]]
        columns = self.columns.take(np.append(np.flatnonzero(kept), np.full(LEAF, len(kept))), axis=1)
        return boxed(self.measure, columns, nodes, self.splits)


def padded(values: Array) -> Array:
    """A value for each row, and room to read any leaf as a full one."""
    return np.append(values, np.zeros(LEAF))


@jit(inline=True)
def _choose_split(columns: Array, lo: int, hi: int) -> tuple[int, float]:
    step = (hi - lo) // _SAMPLE
    axis, split, widest = NO_AXIS, 0.0, 0.0
    for f in range(len(columns)):
        origin, total, squares = columns[f, lo], 0.0, 0.0
        for s in range(_SAMPLE):
            offset = columns[f, np.uint64(lo + s * step)] - origin
            total += offset
            squares += offset * offset
        spread = squares - total * total / _SAMPLE
        if spread > widest:
            axis, split, widest = f, origin + total / _SAMPLE, spread
    return axis, split


@jit(inline=True)
def _partition(columns: Array, order: Array, lo: int, hi: int, axis: int, split: float, strays: Array) -> int:
    """Move the rows below the split to the front, without a branch on the data. Returns where they end."""
    at, below, found = np.uint64(lo), 0, np.uint64(0)
    for i in range(np.uint64(hi - lo)):
        below += columns[axis, at + i] < split
    for i in range(at, at + np.uint64(below)):
        strays[found] = i
        found += np.uint64(not columns[axis, i] < split)
    pairs = found
    for i in range(at + np.uint64(below), np.uint64(hi)):
        strays[found] = i
        found += np.uint64(columns[axis, i] < split)
    for f in range(len(columns)):
        for s in range(pairs):
            a, b = strays[s], strays[pairs + s]
            columns[f, a], columns[f, b] = columns[f, b], columns[f, a]
    for s in range(pairs):
        a, b = strays[s], strays[pairs + s]
        order[a], order[b] = order[b], order[a]
    return lo + below


@jit
def split_nodes(columns: Array, order: Array, nodes: Array, splits: Array, strays: Array, stack: Array) -> int:
    """Reorder columns and order in place, fill nodes and splits, and return the number of nodes."""
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, len(order), -1, 0
    top, count = 1, 0
    while top:
        top -= 1
        lo, hi, parent, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        if parent >= 0:
            nodes[parent, RIGHT] = count
        while True:
            node, count, depth = count, count + 1, depth + 1
            nodes[node, START], nodes[node, STOP], nodes[node, RIGHT], nodes[node, AXIS] = lo, hi, 0, NO_AXIS
            if hi - lo <= LEAF:
                break
            axis, split = _choose_split(columns, lo, hi)
            middle = lo
            if axis != NO_AXIS and depth < _DEEPEST_SPLIT:
                middle = _partition(columns, order, lo, hi, axis, split, strays)
            if lo < middle < hi:
                nodes[node, AXIS], splits[node] = axis, split
            else:
                middle = (lo + hi) // 2
            stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = middle, hi, node, depth
            top, hi = top + 1, middle
    return count


@jit
def fill_boxes(columns: Array, nodes: Array, boxes: Array) -> None:
    """A missing value opens its column's range to everything. A node with no rows has an empty range."""
    for node in range(len(nodes) - 1, -1, -1):
        right = nodes[node, RIGHT]
        for f in range(len(columns)):
            low, high = np.inf, -np.inf
            if right:
                a, b = boxes[node + 1, 0, f], boxes[right, 0, f]
                low = a if a < b else b
                a, b = boxes[node + 1, 1, f], boxes[right, 1, f]
                high = a if a > b else b
            else:
                missing = False
                for i in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, STOP])):
                    value = columns[f, i]
                    low, high = value if value < low else low, value if value > high else high
                    missing |= value != value
                if missing:
                    low, high = -np.inf, np.inf
            boxes[node, 0, f], boxes[node, 1, f] = low, high


def arrange(points: Array) -> tuple[Array, Array, Array, Array]:
    """The leaf order of points (n, d), and a tree's columns, nodes and splits."""
    n = len(points)
    columns = np.zeros((points.shape[1], n + LEAF))
    columns[:, :n] = points.T
    # Room for the worst case. Pages that are never written cost nothing.
    order, nodes, splits = np.arange(n), np.empty((2 * n + 1, 4), np.int64), np.empty(2 * n + 1)
    stack = np.empty((MAX_DEPTH, 4), np.int64)
    count = split_nodes(columns, order, nodes, splits, np.empty(n + 1, np.uint32), stack)
    return order, columns, nodes[:count].copy(), splits[:count].copy()


def boxed(measure: Measure, columns: Array, nodes: Array, splits: Array) -> Tree:
    boxes = np.empty((len(nodes), 2, len(columns)))
    fill_boxes(columns, nodes, boxes)
    return Tree(measure, columns, nodes, splits, boxes)
