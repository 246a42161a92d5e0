"""Insertion into a CF tree of stable cluster features: weight, mean and squared deviations.

Nodes are rows of flat arrays. `features[node]` is (d + 2, entries): the means by column, then the weights, then
the squared deviations. `children[node, entry]` is the node that an inner entry sums up, and -1 for a leaf. A
node has room for one entry more than the branching factor, and is split when that one is used.

Inner entries only steer the descent, so they are updated when a leaf is made, and not when one absorbs a point.
"""

import math
from typing import NamedTuple

import numpy as np

from clustering.jit import Array, jit
from clustering.simd.strips import STEP, TAG_BITS, least_tagged, load_step, squared_distances, store_step
from clustering.simd.vectors import scratch

ROOT, DEPTH, NODES, LEAVES = range(4)  # the places in `state`
MOST_DEPTH = 64  # a split leaves two entries or more on each side, so the leaves double with each level
# In more columns than this, a heavy leaf's mean is nearer to most rows than their own neighbours are. So the
# leaf is then chosen by the rise in squared deviations.
_NARROW = 32
_NO_ENTRY = 2**63 - 1


class Nodes(NamedTuple):
    features: Array
    """Padded to a multiple of STEP entries."""
    children: Array
    counts: Array
    """Each node's entries."""
    state: Array
    costs: Array
    """For each leaf in order of making, the rise in squared deviations that was refused."""
    path: Array
    """Scratch (MOST_DEPTH, 2): each level's node, and the entry taken there."""
    squares: Array
    """Scratch: a value for each padded entry."""
    vacancy: Array
    """A zero for each padded entry, then STEP infinities: added, they rule out vacant entries."""
    point: Array
    """Scratch (d + 2,)."""


def new_nodes(n_features: int, branching: int, most_leaves: int) -> Nodes:
    room = branching + 1
    count = most_leaves // (max(2, room // 4) - 1) + 2  # a geometric series of the emptiest nodes
    shape = count, n_features + 2, -(-room // STEP) * STEP
    return Nodes(
        features=scratch(math.prod(shape), np.float64).reshape(shape),
        children=np.empty((count, room), np.int64),
        counts=np.empty(count, np.int64),
        state=np.empty(4, np.int64),
        costs=np.empty(most_leaves),
        path=np.empty((MOST_DEPTH, 2), np.int64),
        squares=scratch(shape[2], np.float64),
        vacancy=np.repeat([0, np.inf], [shape[2], STEP]),
        point=np.empty(shape[1]),
    )


@jit(inline=True, borrow=True)
def _closest(tree: Nodes, node: int, point: Array) -> int:
    """The node's entry nearest to the point. Leaves each entry's squared distance in `squares`."""
    _, height, room = tree.features.shape
    count, least = tree.counts[node], _NO_ENTRY
    for lo in range(0, count, STEP):
        p, q, r, s = chunks = squared_distances(tree.features, node * height * room + lo, room, point[:-2])
        store_step(tree.squares, lo, chunks)
        a, b, c, d = load_step(tree.vacancy, room - count + lo)
        least = min(least, least_tagged(p + a, q + b, r + c, s + d) | lo)
    return min(least & TAG_BITS, count - 1)  # in range even if a distance has overflowed


@jit(borrow=True)
def _cheapest(squares: Array, weights: Array, count: int, weight: float) -> int:
    """The entry whose squared deviations would rise least."""
    entry, least = 0, np.inf
    for i in range(count):
        rise = squares[i] * weights[i] / (weights[i] + weight)
        if rise < least:
            entry, least = i, rise
    return entry


@jit(inline=True, borrow=True)
def _absorb(node: Array, entry: int, point: Array) -> None:
    """Chan, Golub and LeVeque's update, which subtracts no large sums."""
    width, at = np.uint64(len(point) - 2), np.uint64(entry)
    weight, square = node[width, at], 0.0
    share = point[width] / (weight + point[width])
    for f in range(width):
        step = point[f] - node[f, at]
        node[f, at] += share * step
        square += step * step
    node[width, at] += point[width]
    node[-1, at] += point[-1] + weight * share * square


@jit(borrow=True)
def _sum_up(node: Array, count: int, parent: Array, entry: int, point: Array) -> None:
    for f in range(len(node)):
        parent[f, entry] = node[f, 0]
    for i in range(1, count):
        for f in range(len(node)):
            point[f] = node[f, i]
        _absorb(parent, entry, point)


@jit(borrow=True)
def _split(features: Array, children: Array, counts: Array, node: int, sibling: int, lean: Array) -> None:
    """Share a node's entries between two far-apart ones. Each side gets a quarter or more, and two at least."""
    count, width, seed = counts[node], features.shape[1] - 2, 0
    for turn in range(3):  # the entry farthest from the first, the one farthest from that, and back
        farthest, most = 0, -1.0
        for i in range(count):
            square = 0.0
            for f in range(width):
                square += (features[node, f, i] - features[node, f, seed]) ** 2
            lean[i] = square - lean[i] if turn == 2 else square
            if square > most:
                farthest, most = i, square
        seed = farthest
    moving = 0
    for i in range(count):
        moving += lean[i] < 0
    fewest = max(2, count // 4)
    counts[sibling] = min(max(moving, fewest), count - fewest)
    for entry in range(counts[sibling]):
        mover = 0
        for i in range(count):
            if lean[i] < lean[mover]:
                mover = i
        count -= 1
        for f in range(width + 2):
            features[sibling, f, entry] = features[node, f, mover]
            features[node, f, mover] = features[node, f, count]
        children[sibling, entry] = children[node, mover]
        children[node, mover], lean[mover] = children[node, count], lean[count]
    counts[node] = count


@jit(borrow=True)
def _add_leaf(tree: Nodes, point: Array, rise: float) -> None:
    """Put the point at the end of the path, and split the overfull nodes from there upward."""
    features, children, counts, state, costs, path = tree[:6]
    depth = state[DEPTH]
    for level in range(depth):
        _absorb(features[path[level, 0]], path[level, 1], point)
    node = path[depth, 0]
    for f in range(len(point)):
        features[node, f, counts[node]] = point[f]
    children[node, counts[node]], costs[state[LEAVES]] = -1, rise
    counts[node] += 1
    state[LEAVES] += 1
    for level in range(depth, -1, -1):
        node, sibling = path[level, 0], state[NODES]
        if counts[node] < children.shape[1]:
            return
        _split(features, children, counts, node, sibling, tree.squares)
        state[NODES] += 1
        if level:
            parent, entry = path[level - 1, 0], path[level - 1, 1]
        else:
            parent, entry = state[NODES], 0
            state[ROOT], counts[parent], children[parent, 0] = parent, 1, node
            state[NODES] += 1
            state[DEPTH] += 1
        _sum_up(features[node], counts[node], features[parent], entry, tree.point)
        _sum_up(features[sibling], counts[sibling], features[parent], counts[parent], tree.point)
        children[parent, counts[parent]] = sibling
        counts[parent] += 1


@jit(borrow=True)
def insert(tree: Nodes, points: Array, radius: float, allowance: float, max_leaves: int) -> int:
    """Insert points (m, d + 2) until there are more than `max_leaves` leaves. Returns how many were taken.

    The nearest leaf absorbs a point if its radius stays within `radius`, or if the squared deviations rise by
    at most `allowance`.
    """
    state, path = tree.state, tree.path
    for row in range(len(points)):
        if state[LEAVES] > max_leaves:
            return row
        point, node, entry = points[row], state[ROOT], 0
        for level in range(state[DEPTH] + 1):
            node = tree.children[node, entry] if level else node
            entry = _closest(tree, node, point)
            path[level, 0], path[level, 1] = node, entry
        leaves, rise = tree.features[node], np.inf
        if tree.counts[node]:
            if len(point) - 2 > _NARROW:
                entry = _cheapest(tree.squares, leaves[-2], tree.counts[node], point[-2])
            weight = leaves[-2, entry] + point[-2]
            rise = tree.squares[entry] * leaves[-2, entry] * (point[-2] / weight)
            if rise <= allowance or leaves[-1, entry] + point[-1] + rise <= weight * radius * radius:
                _absorb(leaves, entry, point)
                continue
        _add_leaf(tree, point, rise)
    return len(points)
