"""Insertion into a CF tree of stable cluster features: weight, mean and squared deviations.

Nodes are rows of flat arrays. `features[node]` is (d + 2, entries): the means by column, then the weights, then
the squared deviations. `children[node, entry]` is the node that an inner entry sums up. A node has room for one
entry more than the branching factor, and is split when that one is used.
"""

import numpy as np

from clustering.kernels.jit import Array, jit

ROOT, DEPTH, NODES, LEAVES = range(4)  # the places in `state`
MOST_DEPTH = 64  # a split leaves two entries or more on each side, so the leaves double with each level
_ENTRY_BITS = 2**11 - 1  # the low bits of a squared distance that carry the entry's number instead


@jit(fast=True, inline=True)
def _closest(node: Array, count: int, point: Array, gaps: Array, bits: Array) -> int:
    """The entry nearest to point (d + 2,), with gaps = each entry's squared distance. `bits` views `gaps`."""
    width = len(point) - 2
    for i in range(count):
        gaps[i] = 0.0
    for f in range(0, width - 3, 4):
        p, q, r, s = point[f], point[f + 1], point[f + 2], point[f + 3]
        for i in range(count):
            gaps[i] += (
                (node[f, i] - p) ** 2
                + (node[f + 1, i] - q) ** 2
                + (node[f + 2, i] - r) ** 2
                + (node[f + 3, i] - s) ** 2
            )
    for f in range(width - width % 4, width):
        for i in range(count):
            gaps[i] += (node[f, i] - point[f]) ** 2
    least = np.iinfo(np.int64).max
    for i in range(count):  # floats above 0 sort as their bits do, and an integer minimum vectorises
        least = min(least, (bits[i] & ~_ENTRY_BITS) | i)
    return least & _ENTRY_BITS


@jit(fast=True, inline=True)
def _absorb(node: Array, entry: int, point: Array) -> None:
    """Chan, Golub and LeVeque's update, which subtracts no large sums."""
    width = len(point) - 2
    weight, gap = node[width, entry], 0.0
    share = point[width] / (weight + point[width])
    for f in range(width):
        step = point[f] - node[f, entry]
        node[f, entry] += share * step
        gap += step * step
    node[width, entry] += point[width]
    node[width + 1, entry] += point[width + 1] + weight * share * gap


@jit
def _sum_up(node: Array, count: int, parent: Array, entry: int) -> None:
    point = np.empty(len(node))
    for f in range(len(node)):
        parent[f, entry] = node[f, 0]
    for i in range(1, count):
        for f in range(len(node)):
            point[f] = node[f, i]
        _absorb(parent, entry, point)


@jit
def _split(features: Array, children: Array, counts: Array, node: int, sibling: int) -> None:
    """Share a node's entries between two far-apart ones. Each side gets a quarter or more, and two at least."""
    count, width = counts[node], features.shape[1] - 2
    lean, seed = np.zeros(count), 0
    for turn in range(3):  # the entry farthest from the first, the one farthest from that, and back
        farthest, most = 0, -1.0
        for i in range(count):
            gap = 0.0
            for f in range(width):
                gap += (features[node, f, i] - features[node, f, seed]) ** 2
            lean[i] = gap - lean[i] if turn == 2 else gap
            if gap > most:
                farthest, most = i, gap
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


@jit
def _split_upward(features: Array, children: Array, counts: Array, state: Array, path: Array) -> None:
    """Split the overfull nodes of path (level, 2), which holds each level's node and the entry taken there."""
    for level in range(state[DEPTH], -1, -1):
        node, sibling = path[level, 0], state[NODES]
        if counts[node] < children.shape[1]:
            return
        _split(features, children, counts, node, sibling)
        state[NODES] += 1
        if level:
            parent, entry = path[level - 1, 0], path[level - 1, 1]
        else:
            parent, entry = state[NODES], 0
            state[ROOT], counts[parent], children[parent, 0] = parent, 1, node
            state[NODES] += 1
            state[DEPTH] += 1
        _sum_up(features[node], counts[node], features[parent], entry)
        _sum_up(features[sibling], counts[sibling], features[parent], counts[parent])
        children[parent, counts[parent]] = sibling
        counts[parent] += 1


@jit(fast=True)
def insert(
    features: Array,
    children: Array,
    counts: Array,
    state: Array,
    points: Array,
    radius: float,
    allowance: float,
    max_leaves: int,
    costs: Array,
) -> int:
    """Insert points (m, d + 2) until there are more than `max_leaves` leaves. Returns how many were taken.

    The nearest leaf absorbs a point if its radius stays within `radius`, or if the squared deviations rise by
    at most `allowance`. For each point that becomes a leaf, costs[leaves so far] is the rise that was refused.
    """
    width = points.shape[1] - 2
    gaps, path = np.empty(children.shape[1]), np.empty((MOST_DEPTH, 2), np.int64)
    bits = gaps.view(np.int64)
    for row in range(len(points)):
        if state[LEAVES] > max_leaves:
            return row
        point, node, depth, entry = points[row], state[ROOT], state[DEPTH], 0
        for level in range(depth + 1):
            entry = _closest(features[node], counts[node], point, gaps, bits)
            path[level, 0], path[level, 1] = node, entry
            if level < depth:
                _absorb(features[node], entry, point)
                node = children[node, entry]
        rise = np.inf
        if counts[node]:
            weight = features[node, width, entry] + point[width]
            rise = gaps[entry] * features[node, width, entry] * (point[width] / weight)
            spread = features[node, width + 1, entry] + point[width + 1] + rise
            if rise <= allowance or spread <= weight * radius * radius:
                _absorb(features[node], entry, point)
                continue
        for f in range(width + 2):
            features[node, f, counts[node]] = point[f]
        children[node, counts[node]] = -1
        costs[state[LEAVES]] = rise
        counts[node] += 1
        state[LEAVES] += 1
        if counts[node] == children.shape[1]:
            _split_upward(features, children, counts, state, path)
    return len(points)
