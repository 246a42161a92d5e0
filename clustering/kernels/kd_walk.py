"""The steps of any search of a k-d tree, under every metric: the next leaf, and the distances to its rows.

Euclidean distances are squared here.
`scratch` is (2, SCRATCH): a leaf's distances, and after them the stack of nodes to visit with their bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from clustering.kernels.distance import EUCLIDEAN, GOWER, HAMMING, MANHATTAN, NUMERIC, distances_from
from clustering.kernels.jit import Array, jit
from clustering.kernels.kd_build import AXIS, LEAF, MAX_DEPTH, NO_AXIS, RIGHT, START, STOP, Tree
from clustering.kernels.simd import CHUNK, load, splat, store

PRECOMPUTED = GOWER + 1  # a point is a row of distances, and the tree's one column says which to read
SCRATCH = LEAF + MAX_DEPTH
_SAFELY_BELOW = 1 - 1e-12  # for a bound that rounds differently from the distance it bounds


def borrowing(kernel: Any) -> Any:
    """For a kernel that allocates nothing, and so needs no reference counts for threads to fight over."""
    kernel.targetoptions["_nrt"] = False
    return kernel


@intrinsic
def _at_most(_: Any, values: Any, limits: Any) -> Any:
    """One bit for each value of a vector that is within its limit."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *args), ir.IntType(values.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(values, limits), generate


@borrowing
@jit(inline=True)
def box_bound(tree: Tree, point: Array, node: int) -> float:
    """No row of the node is nearer than this."""
    code, _, kinds, weights = tree.measure
    bound, compared = 0.0, 0.0
    if code == PRECOMPUTED:
        return bound
    for f in range(np.uint64(len(point))):
        under, over = tree.boxes[np.uint64(node), 0, f] - point[f], point[f] - tree.boxes[np.uint64(node), 1, f]
        gap = under if under > over else over
        gap = gap if gap > 0 else 0.0
        if code == EUCLIDEAN:
            bound += gap * gap
        elif code == MANHATTAN:
            bound += gap
        elif code < HAMMING:
            bound = gap if gap > bound else bound
        else:
            bound += weights[f] * (1.0 if gap > (1.0 if kinds[f] == NUMERIC else 0.0) else gap)
            compared += weights[f]
    if code <= MANHATTAN:
        return bound
    return _SAFELY_BELOW * (bound / compared if compared > 0 else bound)


@borrowing
@jit(inline=True)
def begin(scratch: Array) -> int:
    """Put the root on the stack, and return the stack's top."""
    scratch[0, LEAF] = scratch[1, LEAF] = 0.0
    return LEAF + 1


@borrowing
@jit(inline=True)
def next_leaf(
    tree: Tree, point: Array, limit: float, scratch: Array, top: int, skipped: Array, own: int
) -> tuple[int, int]:
    """The next leaf that may hold a row within the limit, near side first, or -1; and the stack's new top.

    With `own` >= 0, nodes whose entry in `skipped` equals it are left out.
    """
    code = tree.measure[0]
    while top > LEAF:
        top -= 1
        if scratch[1, np.uint64(top)] > limit:
            continue
        node = np.uint64(scratch[0, np.uint64(top)])
        if (own >= 0 and skipped[node] == own) or box_bound(tree, point, np.int64(node)) > limit:
            continue
        popped = node
        while tree.nodes[node, RIGHT] and not (own >= 0 and skipped[node] == own):
            axis, near, far = tree.nodes[node, AXIS], node + np.uint64(1), np.uint64(tree.nodes[node, RIGHT])
            gap = 0.0 if axis == NO_AXIS or code == PRECOMPUTED else point[np.uint64(axis)] - tree.splits[node]
            if gap >= 0 and axis != NO_AXIS:
                near, far = far, near
            bound = gap * gap if code == EUCLIDEAN else abs(gap) * _SAFELY_BELOW if code < HAMMING else 0.0
            scratch[0, np.uint64(top)], scratch[1, np.uint64(top)] = far, bound
            top += bound <= limit
            node = near
        if node == popped or not (own >= 0 and skipped[node] == own):
            return np.int64(node), top
    return -1, top


@borrowing
@jit(inline=True)
def scan(tree: Tree, point: Array, leaf: int, limit: float, scratch: Array) -> int:
    """Put the distances to a leaf's rows in scratch[0], and return one bit for each within the limit."""
    lo, hi, code = tree.nodes[np.uint64(leaf), START], tree.nodes[np.uint64(leaf), STOP], tree.measure[0]
    if code == EUCLIDEAN:
        a = b = c = d = splat(0.0)
        for f in range(len(point)):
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
        within |= _at_most(load(scratch, at), splat(limit)) << at
    return within & ((1 << (hi - lo)) - 1)
