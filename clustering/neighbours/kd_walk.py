"""The steps of any search of a k-d tree, under every metric: the next leaf, and the distances to its rows.

Euclidean distances are squared here.
`scratch` is (2, SCRATCH): a leaf's distances, and after them the stack of nodes to visit with their bounds.
A point may be followed by its own bound for each node (see `screen`), which then replaces the boxes.
"""

from typing import Any

import numpy as np

from clustering.jit import Array, jit
from clustering.metrics.distance import EUCLIDEAN, GOWER, HAMMING, MANHATTAN, NUMERIC, distances_from
from clustering.neighbours.kd_build import AXIS, LEAF, MAX_DEPTH, NO_AXIS, RIGHT, START, STOP, Tree
from clustering.simd.functions import at_most, where_set
from clustering.simd.vectors import CHUNK, load, load_chunk, splat, store, total

PRECOMPUTED = GOWER + 1  # a point is a row of distances, and the tree's one column says which to read
SCRATCH = LEAF + MAX_DEPTH + 1
EFFORT = 1, SCRATCH - 1  # the place in scratch that counts the nodes visited
_CHECK = 32  # after each run of this many columns, a scan gives up if every row is too far already
_SAFELY_BELOW = 1 - 1e-12  # for a bound that rounds differently from the distance it bounds


def new_scratch() -> Array:
    return np.zeros((2, SCRATCH))


@jit(inline=True, borrow=True)
def box_bound(tree: Tree, point: Array, node: int) -> float:
    """No row of the node is nearer than this."""
    code, _, kinds, weights = tree.measure
    bound, compared = 0.0, 0.0
    width = len(tree.columns)
    if code == PRECOMPUTED:
        return bound
    if len(point) > width:
        return point[np.uint64(width + node)]
    if code == EUCLIDEAN and width >= CHUNK:
        squares = splat(0.0)
        for at in range(0, width, CHUNK):
            values, left = load_chunk(point, at, width - at), width - at
            lows = load_chunk(tree.boxes, 2 * node * width + at, left)
            highs = load_chunk(tree.boxes, (2 * node + 1) * width + at, left)
            beyond = where_set(at_most(values, lows), lows - values)
            beyond = beyond + where_set(at_most(highs, values), values - highs)
            squares = squares + beyond * beyond
        return _SAFELY_BELOW * total(squares)
    for f in range(np.uint64(len(point))):
        under, over = tree.boxes[np.uint64(node), 0, f] - point[f], point[f] - tree.boxes[np.uint64(node), 1, f]
        offset = under if under > over else over
        offset = offset if offset > 0 else 0.0
        if code == EUCLIDEAN:
            bound += offset * offset
        elif code == MANHATTAN:
            bound += offset
        elif code < HAMMING:
            bound = offset if offset > bound else bound
        else:
            bound += weights[f] * (1.0 if offset > (1.0 if kinds[f] == NUMERIC else 0.0) else offset)
            compared += weights[f]
    if code <= MANHATTAN:
        return bound
    return _SAFELY_BELOW * (bound / compared if compared > 0 else bound)


@jit(inline=True, borrow=True)
def begin(scratch: Array) -> int:
    """Put the root on the stack, and return the stack's top."""
    scratch[0, LEAF] = scratch[1, LEAF] = 0.0
    return LEAF + 1


@jit(inline=True, borrow=True)
def next_leaf(
    tree: Tree, point: Array, limit: float, scratch: Array, top: int, skipped: Array, own: int
) -> tuple[Any, int]:
    """The next leaf that may hold a row within the limit, near side first, or -1; and the stack's new top.

    With `own` >= 0, nodes whose entry in `skipped` equals it are left out.
    """
    code = tree.measure[0]
    while top > LEAF:
        top -= 1
        if scratch[1, np.uint64(top)] > limit:
            continue
        node = np.uint64(scratch[0, np.uint64(top)])
        scratch[EFFORT] += 1
        if (own >= 0 and skipped[node] == own) or box_bound(tree, point, np.int64(node)) > limit:
            continue
        popped = node
        while tree.nodes[node, RIGHT] and not (own >= 0 and skipped[node] == own):
            axis, near, far = tree.nodes[node, AXIS], node + np.uint64(1), np.uint64(tree.nodes[node, RIGHT])
            offset = (
                0.0 if axis == NO_AXIS or code == PRECOMPUTED else point[np.uint64(axis)] - tree.splits[node]
            )
            if offset >= 0 and axis != NO_AXIS:
                near, far = far, near
            bound = (
                offset * offset if code == EUCLIDEAN else abs(offset) * _SAFELY_BELOW if code < HAMMING else 0.0
            )
            scratch[0, np.uint64(top)], scratch[1, np.uint64(top)] = far, bound
            top += bound <= limit
            node = near
        if node == popped or not (own >= 0 and skipped[node] == own):
            return np.int64(node), top
    return -1, top


@jit(inline=True, borrow=True)
def scan(tree: Tree, point: Array, leaf: int, limit: float, scratch: Array) -> int:
    """Put the distances to a leaf's rows in scratch[0], and return one bit for each within the limit."""
    lo, hi, code = tree.nodes[np.uint64(leaf), START], tree.nodes[np.uint64(leaf), STOP], tree.measure[0]
    limits = splat(limit)
    if code == EUCLIDEAN:
        a = b = c = d = splat(0.0)
        for f in range(len(tree.columns)):
            if f & (_CHECK - 1) == _CHECK - 1 and not (
                at_most(a, limits) | at_most(b, limits) | at_most(c, limits) | at_most(d, limits)
            ):
                return 0
            at, value = f * tree.columns.shape[1] + lo, splat(point[np.uint64(f)])
            p, q = load(tree.columns, at) - value, load(tree.columns, at + CHUNK) - value
            r, s = load(tree.columns, at + 2 * CHUNK) - value, load(tree.columns, at + 3 * CHUNK) - value
            a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
        store(scratch, 0, a)
        store(scratch, CHUNK, b)
        store(scratch, 2 * CHUNK, c)
        store(scratch, 3 * CHUNK, d)
    elif code == PRECOMPUTED:
        for j in range(hi - lo):
            scratch[0, j] = point[int(tree.columns[0, lo + j])]
    else:
        distances_from(tree.measure, point, tree.columns, lo, hi, scratch)
    within = 0
    for at in range(0, LEAF, CHUNK):
        within |= at_most(load(scratch, at), limits) << at
    return within & ((1 << (hi - lo)) - 1)
