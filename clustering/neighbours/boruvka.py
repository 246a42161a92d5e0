"""One round of Borůvka's algorithm on a k-d tree: each group of rows finds its nearest other group."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from clustering.jit import Array, jit
from clustering.neighbours.kd_build import RIGHT, START, STOP, Tree
from clustering.neighbours.kd_walk import begin, next_leaf, scan
from clustering.neighbours.union_find import find

_NEARBY_LEAVES = 8  # about all that a ball touches in two columns, and a small part of them in many
MIXED, EMPTY = -1, -2  # the group of a node whose rows are of several groups, and of one with no rows


@jit(borrow=True)
def join_nearby(
    tree: Tree, points: Array, lo: int, hi: int, scratch: Array, limit: float, parents: Array, reached: Array
) -> None:
    """A head start that saves most rounds: each row not yet reached joins those around it, within lo to hi."""
    for i in range(lo, hi):
        if reached[i]:
            continue
        point, top, root = points[i], begin(scratch), find(parents, i)
        for _ in range(_NEARBY_LEAVES):
            leaf, top = next_leaf(tree, point, limit, scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start = scan(tree, point, leaf, limit, scratch), tree.nodes[leaf, START]
            while within:
                row, within = start + trailing_zeros(within), within & (within - 1)
                if lo <= row < hi:
                    other, reached[row] = find(parents, row), True
                    root, other = (root, other) if root < other else (other, root)
                    parents[other] = root
    for i in range(lo, hi):
        parents[i] = parents[parents[i]]


@jit(borrow=True)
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


@jit(borrow=True)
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
    every_row: bool,
) -> None:
    """For the tree's own rows, the nearest row of another group.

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
            point, top, best, floor, nearest = points[i - lo], begin(scratch), ceilings[own], floors[i], -1
            if floor > best or (own == last_group and floor >= last_best and not every_row):
                continue
            while nearest < 0 or best > floor:
                leaf, top = next_leaf(tree, point, best, scratch, top, node_groups, own)
                if leaf < 0:
                    break
                within, start = scan(tree, point, leaf, best, scratch), tree.nodes[leaf, START]
                while within and (nearest < 0 or best > floor):
                    j = np.uint64(trailing_zeros(within))
                    row, within = np.uint64(start) + j, within & (within - 1)
                    distance = scratch[0, j] if scratch[0, j] > cores[row] else cores[row]
                    distance = distance if distance > floor else floor
                    if groups[row] != own and (distance < best or (distance == best and nearest < 0)):
                        best, nearest = distance, start + np.int64(j)
            found[i], floors[i] = nearest, best if nearest >= 0 else np.nextafter(best, np.inf)
        if found[i] >= 0:
            if floors[i] < ceilings[own]:
                ceilings[own] = floors[i]
            if own != last_group or floors[i] < last_best:
                last_group, last_best = own, floors[i]


@jit(borrow=True)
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
