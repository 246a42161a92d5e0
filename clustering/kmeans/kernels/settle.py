"""Lloyd's iterations on rows in memory, at a cost that follows the centres that move.

A local search changes a few centres at a time. A row whose own centre stood still can only go to one that
moved, and a row within half the distance from its centre to any such rival stays without a search. Where
centres are few and rows narrow, searching every row costs less than that test.
"""

import numpy as np

from clustering.jit import Array, jit
from clustering.kmeans.kernels.strips import sweep
from clustering.neighbours.nearest import search, squared_distance
from clustering.simd.vectors import scratch
from clustering.summaries.sums import fill_sums


@jit
def _list_doubtful(
    x: Array, centres: Array, movers: Array, moved: Array, labels: Array, squares: Array, rows: Array
) -> tuple[int, int]:
    """Count the rows to search: in rows[0] among all centres, in rows[1] among the movers."""
    k = len(centres)
    safe = np.empty(k)
    for j in range(k):
        safe[j] = np.inf
    for mover in movers:
        for j in range(k):
            if j != mover and (j > mover or not moved[j]):
                half = squared_distance(centres, mover, centres, j) / 4
                safe[j] = half if half < safe[j] else safe[j]
                safe[mover] = half if half < safe[mover] else safe[mover]
    everywhere = nearby = 0
    for i in range(len(x)):
        own = np.uint32(labels[i])
        if moved[own]:
            squares[i] = squared_distance(x, i, centres, np.intp(own))
        doubtful = squares[i] >= safe[own]
        rows[0, everywhere] = rows[1, nearby] = i
        everywhere += doubtful & moved[own]
        nearby += doubtful & (not moved[own])
    return everywhere, nearby


@jit
def move(
    centres: Array, weights: Array, offsets: Array, sse: Array, tol: float, spherical: bool, moved: Array
) -> int:
    """Move each centre, with its sums, to its mean where that saves over `tol` of its SSE. Counts those."""
    k, d = centres.shape
    target, count = np.empty(d), 0
    for j in range(k):
        moved[j] = False
        if weights[j] == 0:
            continue
        norm = shift = 0.0
        for f in range(d):
            target[f] = centres[j, f] + offsets[j, f] / weights[j]
            norm += target[f] * target[f]
        length = np.sqrt(norm) if spherical else 1.0
        for f in range(d):
            target[f] /= length
            shift += (target[f] - centres[j, f]) * (target[f] - centres[j, f])
        moved[j] = weights[j] * shift > tol * sse[j]
        for f in range(d if moved[j] else 0):
            step, centres[j, f] = target[f] - centres[j, f], target[f]
            sse[j] += step * (weights[j] * step - 2 * offsets[j, f])
            offsets[j, f] -= weights[j] * step
        count += moved[j]
    return count


@jit
def by_sweeps(
    x: Array,
    w: Array,
    columns: Array,
    centres: Array,
    labels: Array,
    squares: Array,
    tol: float,
    max_iter: int,
    spherical: bool,
) -> None:
    """Update centres (k, d), labels and squared distances in place. `columns` are the rows `by_columns`."""
    (k, d), moved = centres.shape, np.empty(len(centres), np.bool_)
    owners, found = scratch(len(columns) // d, np.float64), scratch(len(columns) // d, np.float64)
    weights, offsets, sse, changed = np.empty(k), np.empty((k, d)), np.empty(k), np.empty(len(owners), np.int32)
    for iteration in range(max_iter + 1):
        stale, moves = iteration == 0, 0
        for p in range(sweep(columns, centres, owners, found, changed)):
            i = changed[p]
            if i < len(x) and not stale:
                moves += 1
                for j, weight in ((np.intp(labels[i]), -w[i]), (np.intp(owners[i]), w[i])):
                    square = 0.0
                    for f in range(d):
                        offset = x[i, f] - centres[j, f]
                        offsets[j, f], square = offsets[j, f] + weight * offset, square + offset * offset
                    weights[j], sse[j], labels[i] = weights[j] + weight, sse[j] + weight * square, j
                    stale |= weights[j] < 1e-4 * w[i]  # what is left may be rounding
        for row in range(len(x) if stale else 0):
            labels[row] = owners[row]
        if iteration == max_iter or not (moves or stale):
            break
        if stale:
            fill_sums(x, w, labels, centres, weights, offsets, sse)
        if not move(centres, weights, offsets, sse, tol, spherical, moved):
            break
    for row in range(len(x)):
        squares[row] = found[row]


@jit
def by_movers(
    x: Array,
    w: Array,
    moved: Array,
    centres: Array,
    labels: Array,
    squares: Array,
    tol: float,
    max_iter: int,
    spherical: bool,
) -> None:
    """The same, from labels and squares that are right but for the centres marked in `moved`."""
    n, (k, d) = len(x), centres.shape
    rows, found, pending = np.empty((2, n), np.int32), np.empty(n, np.int32), np.empty(n, np.int32)
    everyone, movers, moving = np.empty(k, np.int64), np.empty(k, np.int64), np.empty((k, d))
    weights, offsets, sse, changed = np.empty(k), np.empty((k, d)), np.empty(k), np.empty(k, np.bool_)
    for iteration in range(max_iter + 1):
        count = 0
        for j in range(k):
            everyone[j], changed[j] = j, iteration == 0
            if moved[j]:
                movers[count] = j
                for f in range(d):
                    moving[count, f] = centres[j, f]
                count += 1
        if count == 0 and iteration > 0:
            return
        sizes = _list_doubtful(x, centres, movers[:count], moved, labels, squares, rows)
        for turn in range(2):
            listed, size = rows[turn], sizes[turn]
            rivals, names = (moving[:count], movers) if turn else (centres, everyone)
            if size:
                search(x, listed, rivals, found[:size], found[:0], squares[:0])
            for p in range(size):
                i, j = np.intp(listed[p]), names[found[p]]
                if j != labels[i]:
                    square = squared_distance(x, i, centres, j)
                    if square < squares[i] or (square == squares[i] and j < labels[i]):
                        changed[j] = changed[labels[i]] = True
                        labels[i], squares[i] = j, square
        if iteration < max_iter:
            for row in range(n):
                pending[row] = labels[row] if changed[np.uint32(labels[row])] else -1
            fill_sums(x, w, pending, centres, weights, offsets, sse)
            move(centres, weights, offsets, sse, tol, spherical, moved)
