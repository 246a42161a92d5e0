"""Searches of a k-d tree under every metric. None keeps a list of neighbours.

Euclidean distances are squared here. Each search takes points[lo:hi] and writes their places in its outputs.
`scratch` is (2, SCRATCH): a leaf's distances, and after them the stack of nodes to visit with their bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from clustering.kernels.distance import EUCLIDEAN, GOWER, HAMMING, MANHATTAN, NUMERIC, distances_from
from clustering.kernels.jit import Array, jit
from clustering.kernels.kd_build import AXIS, LEAF, MAX_DEPTH, NO_AXIS, RIGHT, START, STOP, Tree
from clustering.kernels.simd import CHUNK, load, splat, store

PRECOMPUTED = GOWER + 1  # a point is a row of distances, and the tree's one column says which to read
MIXED, EMPTY = -1, -2  # the group of a node whose rows are of several groups, and of one with no rows
SCRATCH = LEAF + MAX_DEPTH
_SAFELY_BELOW = 1 - 1e-12  # for a bound that rounds differently from the distance it bounds
_WIDER = 1.3  # a row's k-th distance is first sought within this multiple of the previous row's


def borrowing(function: Any) -> Any:
    """Compile a kernel that allocates nothing, and so needs no reference counts for threads to fight over."""
    kernel = jit(function, inline=function.__name__.startswith("_"))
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
def _box_bound(tree: Tree, point: Array, node: int) -> float:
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
def _start(scratch: Array) -> int:
    scratch[0, LEAF] = scratch[1, LEAF] = 0.0
    return LEAF + 1


@borrowing
def _next_leaf(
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
        if (own >= 0 and skipped[node] == own) or _box_bound(tree, point, np.int64(node)) > limit:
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
def _scan(tree: Tree, point: Array, leaf: int, limit: float, scratch: Array) -> int:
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


@borrowing
def count_within(
    tree: Tree,
    points: Array,
    lo: int,
    hi: int,
    scratch: Array,
    w: Array,
    limit: float,
    enough: float,
    out: Array,
) -> None:
    """The weight of the rows within the limit of each point. Counting stops once there is enough."""
    for i in range(lo, hi):
        point, top, total = points[i], _start(scratch), 0.0
        while total < enough:
            leaf, top = _next_leaf(tree, point, limit, scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start = _scan(tree, point, leaf, limit, scratch), tree.nodes[leaf, START]
            while within:
                total += w[np.uint64(start + trailing_zeros(within))]
                within &= within - 1
        out[i] = total


@borrowing
def _precedes(columns: Array, a: int, b: int) -> bool:
    for f in range(len(columns)):
        if columns[f, a] < columns[f, b] or columns[f, a] > columns[f, b]:
            return columns[f, a] < columns[f, b]
    return False


@borrowing
def find_nearest(
    tree: Tree, points: Array, lo: int, hi: int, scratch: Array, limit: float, found: Array, gaps: Array
) -> None:
    """Each point's nearest row within the limit, or -1. A tie goes to the least values, whatever their order."""
    for i in range(lo, hi):
        point, top, best, nearest = points[i], _start(scratch), limit, -1
        while True:
            leaf, top = _next_leaf(tree, point, best, scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start = _scan(tree, point, leaf, best, scratch), tree.nodes[leaf, START]
            while within:
                j = trailing_zeros(within)
                gap, within = scratch[0, np.uint64(j)], within & (within - 1)
                if gap < best or (gap == best and (nearest < 0 or _precedes(tree.columns, start + j, nearest))):
                    best, nearest = gap, start + j
        found[i], gaps[i] = nearest, best if nearest >= 0 else np.inf


@borrowing
def keep_nearest(held: Array, count: int, enough: float) -> tuple[int, float]:
    """Weighted quickselect over held[:count], (distance, weight) pairs that weigh enough together.

    Moves the nearest that weigh enough to the front, and returns their number and their greatest distance.
    """
    lo, hi = np.uint64(0), np.uint64(count)
    while True:
        pivot, under, nearer, tied = held[(lo + hi) >> np.uint64(1), 0], lo, 0.0, 0.0
        for i in range(lo, hi):
            gap, weight = held[i, 0], held[i, 1]
            held[i, 0], held[i, 1] = held[under, 0], held[under, 1]
            held[under, 0], held[under, 1] = gap, weight
            under += np.uint64(gap < pivot)
            nearer += weight if gap < pivot else 0.0
            tied += weight if gap == pivot else 0.0
        if nearer >= enough:
            hi = under
            continue
        enough -= nearer + tied
        end = under + np.uint64(1)  # the ties are merged into one pair, and the farther pairs follow it
        gap, weight = held[under, 0], held[under, 1]
        for i in range(end, hi):
            held[end, 0], held[end, 1] = held[i, 0], held[i, 1]
            end += np.uint64(held[i, 0] > pivot)
        if gap > pivot:
            held[end, 0], held[end, 1] = gap, weight
            end += np.uint64(1)
        held[under, 0], held[under, 1] = pivot, tied
        lo, hi = under + np.uint64(1), end
        if enough <= 0 or lo == hi:
            return np.int64(lo), pivot


@borrowing
def find_kth(
    tree: Tree,
    points: Array,
    lo: int,
    hi: int,
    scratch: Array,
    w: Array,
    enough: float,
    held: Array,
    out: Array,
) -> None:
    """The least distance from each point within which the rows weigh enough. held is (n + 1, 2) of scratch."""
    guess, i = np.inf, lo
    while i < hi:
        point, top, limit, count, total, crowded = points[i], _start(scratch), guess, 0, 0.0, LEAF
        while limit > 0 or total < enough:
            leaf, top = _next_leaf(tree, point, limit, scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start = _scan(tree, point, leaf, limit, scratch), tree.nodes[leaf, START]
            while within:
                j, at = np.uint64(trailing_zeros(within)), np.uint64(count)
                held[at, 0], held[at, 1] = scratch[0, j], w[np.uint64(start) + j]
                total, count, within = total + held[at, 1], count + 1, within & (within - 1)
            if count >= crowded and total >= 2 * enough:
                count, limit = keep_nearest(held, count, enough)
                crowded = 2 * count
        if total < enough and guess < np.inf:
            guess = guess * 2 if total > enough / 2 and guess > 0 else np.inf
            continue
        out[i] = keep_nearest(held, count, enough)[1] if total >= enough else np.inf
        guess, i = out[i] * _WIDER, i + 1


@borrowing
def label_nodes(nodes: Array, groups: Array, out: Array) -> None:
    """The group that all of a node's rows are in, MIXED or EMPTY."""
    for node in range(len(nodes) - 1, -1, -1):
        lo, hi, right = nodes[node, START], nodes[node, STOP], nodes[node, RIGHT]
        if right:
            a, b = out[node + 1], out[right]
            out[node] = b if a == EMPTY else a if b in (a, EMPTY) else MIXED
        elif lo == hi:
            out[node] = EMPTY
        else:
            differences = 0
            for i in range(np.uint64(lo), np.uint64(hi)):
                differences |= groups[i] ^ groups[lo]
            out[node] = MIXED if differences else groups[lo]


@borrowing
def find_foreign(
    tree: Tree,
    points: Array,
    lo: int,
    hi: int,
    scratch: Array,
    cores: Array,
    groups: Array,
    node_groups: Array,
    ceilings: Array,
    floors: Array,
    found: Array,
) -> None:
    """One round of Borůvka: for the tree's own rows, the nearest row of another group.

    The distance is mutual reachability, max(distance, both cores). floors[i] is a lower bound on row i's, exact
    where found[i] >= 0; both carry over between rounds. A row that can't be its group's first best is skipped.
    ceilings[g] bounds group g's best. Threads race to lower it, and any value that wins is a true bound.
    """
    last_group, last_best = -1, np.inf
    for i in range(lo, hi):
        own = groups[i]
        if found[i] >= 0 and groups[found[i]] == own:
            found[i] = -1
        if found[i] < 0:
            point, top, best, floor, nearest = points[i], _start(scratch), ceilings[own], floors[i], -1
            if floor > best or (own == last_group and floor >= last_best):
                continue
            while nearest < 0 or best > floor:
                leaf, top = _next_leaf(tree, point, best, scratch, top, node_groups, own)
                if leaf < 0:
                    break
                within, start = _scan(tree, point, leaf, best, scratch), tree.nodes[leaf, START]
                while within and (nearest < 0 or best > floor):
                    j = np.uint64(trailing_zeros(within))
                    row, within = np.uint64(start) + j, within & (within - 1)
                    gap = scratch[0, j] if scratch[0, j] > cores[row] else cores[row]
                    gap = gap if gap > floor else floor
                    if groups[row] != own and (gap < best or (gap == best and nearest < 0)):
                        best, nearest = gap, np.int64(row)
            found[i], floors[i] = nearest, best if nearest >= 0 else np.nextafter(best, np.inf)
        if found[i] >= 0:
            if floors[i] < ceilings[own]:
                ceilings[own] = floors[i]
            if own != last_group or floors[i] < last_best:
                last_group, last_best = own, floors[i]


@borrowing
def pick_edges(groups: Array, floors: Array, found: Array, best: Array, picked: Array) -> int:
    """List each group's first row with the least distance to another group. best is -1 before and after."""
    count = 0
    for i in range(len(groups)):
        if found[i] >= 0:
            own = groups[i]
            if best[own] < 0:
                best[own], picked[count], count = i, own, count + 1
            elif floors[i] < floors[best[own]]:
                best[own] = i
    for e in range(count):
        own = picked[e]
        picked[e], best[own] = best[own], -1
    return count
