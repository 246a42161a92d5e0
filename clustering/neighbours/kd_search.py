"""Searches of a k-d tree that keep no lists of neighbours. Each is given the points of rows lo to hi."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from clustering.jit import Array, jit
from clustering.neighbours.kd_build import LEAF, START, Tree
from clustering.neighbours.kd_walk import begin, next_leaf, scan
from clustering.simd.functions import where_set
from clustering.simd.vectors import CHUNK, load, splat, total

_WIDER = 1.3  # a row's k-th distance is first sought within this multiple of the previous row's


@jit(borrow=True)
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
    """The weight of the rows within the limit of each point, until there is enough. w is `padded`."""
    for i in range(lo, hi):
        point, top, weight = points[i - lo], begin(scratch), 0.0
        while weight < enough:
            leaf, top = next_leaf(tree, point, limit, scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start, sums = scan(tree, point, leaf, limit, scratch), tree.nodes[leaf, START], splat(0.0)
            for at in range(0, LEAF, CHUNK):
                sums = sums + where_set(within >> at, load(w, start + at))
            weight += total(sums)
        out[i] = weight


@jit(inline=True, borrow=True)
def _precedes(columns: Array, a: int, b: int) -> bool:
    for f in range(len(columns)):
        if columns[f, a] < columns[f, b] or columns[f, a] > columns[f, b]:
            return columns[f, a] < columns[f, b]
    return False


@jit(borrow=True)
def find_nearest(
    tree: Tree, points: Array, lo: int, hi: int, scratch: Array, limit: float, found: Array, distances: Array
) -> None:
    """Each point's nearest row within the limit, or -1. A tie goes to the row with the least values."""
    for i in range(lo, hi):
        point, top, best, nearest = points[i - lo], begin(scratch), limit, -1
        while True:
            leaf, top = next_leaf(tree, point, best, scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start = scan(tree, point, leaf, best, scratch), tree.nodes[leaf, START]
            while within:
                j = trailing_zeros(within)
                distance, within = scratch[0, np.uint64(j)], within & (within - 1)
                if distance < best or (
                    distance == best and (nearest < 0 or _precedes(tree.columns, start + j, nearest))
                ):
                    best, nearest = distance, start + j
        found[i], distances[i] = nearest, best if nearest >= 0 else np.inf


@jit(borrow=True)
def _keep_nearest(held: Array, count: int, enough: float) -> tuple[np.int64, float]:
    """Weighted quickselect over held[:count], (distance, weight) pairs that weigh enough together.

    Moves the nearest that weigh enough to the front, and returns their number and their greatest distance.
    """
    lo, hi = np.uint64(0), np.uint64(count)
    while True:
        pivot, under, nearer, tied = held[(lo + hi) >> np.uint64(1), 0], lo, 0.0, 0.0
        for i in range(lo, hi):
            distance, weight = held[i, 0], held[i, 1]
            held[i, 0], held[i, 1] = held[under, 0], held[under, 1]
            held[under, 0], held[under, 1] = distance, weight
            under += np.uint64(distance < pivot)
            nearer += weight if distance < pivot else 0.0
            tied += weight if distance == pivot else 0.0
        if nearer >= enough:
            hi = under
            continue
        enough -= nearer + tied
        end = under + np.uint64(1)  # the ties are merged into one pair, and the farther pairs follow it
        distance, weight = held[under, 0], held[under, 1]
        for i in range(end, hi):
            held[end, 0], held[end, 1] = held[i, 0], held[i, 1]
            end += np.uint64(held[i, 0] > pivot)
        if distance > pivot:
            held[end, 0], held[end, 1] = distance, weight
            end += np.uint64(1)
        held[under, 0], held[under, 1] = pivot, tied
        lo, hi = under + np.uint64(1), end
        if enough <= 0 or lo == hi:
            return np.int64(lo), pivot


@jit(borrow=True)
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
        point, top, limit, count, weight, crowded = points[i - lo], begin(scratch), guess, 0, 0.0, LEAF
        while limit > 0 or weight < enough:
            leaf, top = next_leaf(tree, point, limit, scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start = scan(tree, point, leaf, limit, scratch), tree.nodes[leaf, START]
            while within:
                j, at = np.uint64(trailing_zeros(within)), np.uint64(count)
                held[at, 0], held[at, 1] = scratch[0, j], w[np.uint64(start) + j]
                weight, count, within = weight + held[at, 1], count + 1, within & (within - 1)
            if count >= crowded and weight >= 2 * enough:
                count, limit = _keep_nearest(held, count, enough)
                crowded = 2 * count
        if weight < enough and guess < np.inf:
            guess = guess * 2 if weight > enough / 2 and guess > 0 else np.inf
            continue
        out[i] = _keep_nearest(held, count, enough)[1] if weight >= enough else np.inf
        guess, i = out[i] * _WIDER, i + 1


@jit(borrow=True)
def thin_out(tree: Tree, points: Array, scratch: Array, turns: Array, limits: Array, kept: Array) -> None:
    """Take the tree's own rows in turn, and keep each that has no kept row within its limit."""
    for i in turns:
        point, top, covered = points[i], begin(scratch), False
        while not covered:
            leaf, top = next_leaf(tree, point, limits[i], scratch, top, tree.nodes[0], np.int64(-1))
            if leaf < 0:
                break
            within, start = scan(tree, point, leaf, limits[i], scratch), tree.nodes[leaf, START]
            while within:
                covered |= kept[np.uint64(start + trailing_zeros(within))]
                within &= within - 1
        kept[i] = not covered
