"""The OPTICS ordering on a k-d tree, with the textbook's result and ties.

Each node knows its next row and its greatest reachability. So the root names the row to take, and a taken row
skips every node whose reachabilities it can't lower. A row at first makes offers only nearby, and looks
farther only once the next reachability lies beyond what it has seen.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from clustering.jit import Array, jit
from clustering.neighbours.kd_build import RIGHT, START, STOP, Tree
from clustering.neighbours.kd_walk import box_bound, scan

_TAKEN = -1.0  # in place of a reachability: no offer is lower
_FARTHER = 4.0  # each look goes this many times as far as the last


class Queue(NamedTuple):
    """The rows not yet taken. Rows are in leaf order, except in `predecessors`."""

    pending: Array
    """For each row: its reachability so far. Starts at infinity."""
    worst: Array
    """For each node: its greatest pending reachability."""
    upcoming: Array
    """For each node: the row with the least, and among equals the least number; or -1."""
    visited: Array
    """Scratch: the nodes that the last offer went through, parents first."""
    numbers: Array
    predecessors: Array


@jit(inline=True, borrow=True)
def _sooner(a: int, b: int, pending: Array, numbers: Array) -> int:
    if a < 0 or b < 0:
        return a if b < 0 else b
    return a if pending[a] < pending[b] or (pending[a] == pending[b] and numbers[a] < numbers[b]) else b


@jit(borrow=True)
def _refresh(nodes: Array, queue: Queue, count: int) -> None:
    pending, worst, upcoming, visited, numbers, _ = queue
    for at in range(count - 1, -1, -1):
        node = visited[at]
        right, best, greatest = nodes[node, RIGHT], -1, _TAKEN
        if right:
            best = _sooner(upcoming[node + 1], upcoming[right], pending, numbers)
            greatest = worst[right] if worst[right] > worst[node + 1] else worst[node + 1]
        else:
            for i in range(nodes[node, START], nodes[node, STOP]):
                best = best if pending[i] == _TAKEN else _sooner(i, best, pending, numbers)
                greatest = pending[i] if pending[i] > greatest else greatest
        upcoming[node], worst[node] = best, greatest


@jit(borrow=True)
def _offer(tree: Tree, point: Array, scratch: Array, queue: Queue, row: int, core: float, limit: float) -> None:
    """Lower the reachabilities within the limit of a taken row."""
    nodes, (pending, worst, upcoming, visited, numbers, predecessors) = tree.nodes, queue
    visited[0], at, count, changed = 0, 0, 1, upcoming[0] == row
    while at < count:
        node, at = visited[at], at + 1
        if nodes[node, RIGHT]:
            for child in (node + 1, nodes[node, RIGHT]):
                wanted = upcoming[child] == row
                if not wanted and core < worst[child]:
                    bound = box_bound(tree, point, child)
                    wanted = bound < worst[child] and bound <= limit
                if wanted:
                    visited[count], count = child, count + 1
            continue
        within = scan(tree, point, node, limit, scratch)
        while within:
            j = trailing_zeros(within)
            i, within = nodes[node, START] + j, within & (within - 1)
            offer = scratch[0, np.uint64(j)] if scratch[0, np.uint64(j)] > core else core
            if offer < pending[i]:
                pending[i], predecessors[numbers[i]], changed = offer, numbers[row], True
    if changed:
        _refresh(nodes, queue, count)


@jit(borrow=True)
def fill_order(
    tree: Tree,
    points: Array,
    scratch: Array,
    queue: Queue,
    cores: Array,
    limit: float,
    batches: Array,
    ordering: Array,
    reach: Array,
) -> None:
    """Fill ordering with rows in leaf order, and reach by row number.

    batches (n + 1, 2) is a stack of (first step, distance): every row taken since has looked at least that far.
    """
    for node in range(len(tree.nodes)):
        queue.visited[node] = node
    _refresh(tree.nodes, queue, len(tree.nodes))
    batches[0, 0], batches[0, 1], top = 0, limit, 0
    for step in range(len(ordering)):
        while top and batches[top, 1] < queue.pending[queue.upcoming[0]]:
            far = _FARTHER * batches[top, 1] if batches[top, 1] > 0 else queue.pending[queue.upcoming[0]]
            far = far if far < batches[top - 1, 1] else batches[top - 1, 1]
            for earlier in range(int(batches[top, 0]), step):
                row = ordering[earlier]
                _offer(tree, points[row], scratch, queue, row, cores[row], far)
            batches[top, 1] = far
            top -= far == batches[top - 1, 1]
        row = ordering[step] = queue.upcoming[0]
        reach[queue.numbers[row]], queue.pending[row] = queue.pending[row], _TAKEN
        far = batches[top, 1]
        if _FARTHER * _FARTHER * cores[row] < far:
            top, far = top + 1, _FARTHER * cores[row]
            batches[top, 0], batches[top, 1] = step, far
        _offer(tree, points[row], scratch, queue, row, cores[row], far)
