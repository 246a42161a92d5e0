"""The steps of agglomeration: find a cluster's nearest, and merge two, from coordinates or from a matrix."""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.nearest import squared_distance
from clustering.simd.functions import absolute
from clustering.simd.strips import STEP, any_negative, load_step, squared_distances, store_step
from clustering.simd.vectors import CHUNK, load, load_chunk, scratch, splat, total

COMPLETE, AVERAGE, CENTROID = range(3)
_TIES = 1 + 1e-12  # widens a bound enough to let an equal cost through


@jit
def find_ward_nearest(
    means: Array, divisors: Array, live: Array, queries: Array, nearest: Array, costs: Array
) -> None:
    """For each of `queries`: the other of `live` that costs least, and that cost.

    All are rows of means (n, d). The cost is the squared distance over the sum of the two divisors. A tie
    goes to the least XOR of the two numbers, so that equidistant rows pair off and don't all choose one.
    """
    width = means.shape[1]
    tile, others, squares = scratch(width * STEP, np.float64), np.ones(STEP), np.empty(STEP)
    for query in queries:
        costs[query] = np.inf
    for start in range(0, len(live), STEP):
        step = live[start : start + STEP]
        for i in range(len(step)):
            others[i] = divisors[step[i]]
            for f in range(width):
                tile[f * STEP + i] = means[step[i], f]
        _improve(means, divisors, step, tile, others, queries, nearest, costs, squares)


@jit(borrow=True)
def _improve(
    means: Array,
    divisors: Array,
    step: Array,
    tile: Array,
    others: Array,
    queries: Array,
    nearest: Array,
    costs: Array,
    squares: Array,
) -> None:
    a, b, c, d = load_step(others, 0)
    for signed in queries:
        query = np.uint64(signed)
        p, q, r, s = chunks = squared_distances(tile, 0, STEP, means[query])
        own, bound = splat(divisors[query]), splat(costs[query] * _TIES)
        if any_negative(
            p - bound * (a + own), q - bound * (b + own), r - bound * (c + own), s - bound * (d + own)
        ):
            store_step(squares, 0, chunks)
            for i in range(len(step)):
                cost = squares[i] / (divisors[query] + others[i])
                wins_tie = cost == costs[query] and step[i] ^ signed < nearest[query] ^ signed
                if (cost < costs[query] or wins_tie) and step[i] != signed:
                    nearest[query], costs[query] = step[i], cost


def new_slots(x: Array, count: int) -> tuple[Array, Array]:
    """Columns (d, over `count` slots) that start with the rows of x, and the scratch of `nearest_earlier`."""
    room = (count // STEP + 1 | 1) * STEP  # an odd number of steps keeps columns off the same cache lines
    columns = scratch(x.shape[1] * room, np.float64).reshape(-1, room)
    columns[:, : len(x)] = x.T
    return columns, np.empty(STEP)


@jit(borrow=True)
def nearest_earlier(columns: Array, lo: int, hi: int, squares: Array) -> tuple[int, float]:
    """Of the slots before `lo` in columns (d, slots), the nearest to any of lo..hi, or -1, and the distance.

    `columns` and `squares` come from `new_slots`.
    """
    nearest, lowest = -1, np.inf
    for start in range(0, lo, STEP):
        for slot in range(lo, hi):
            p, q, r, s = chunks = squared_distances(columns, start, columns.shape[1], columns[:, slot])
            bound = splat(lowest)
            if any_negative(p - bound, q - bound, r - bound, s - bound):
                store_step(squares, 0, chunks)
                for i in range(min(STEP, lo - start)):
                    if squares[i] < lowest:
                        nearest, lowest = start + i, squares[i]
    return nearest, np.sqrt(lowest)


@jit
def write_mean(columns: Array, a: int, b: int, share: float, slot: int) -> None:
    """The point `share` of the way from slot a to slot b."""
    for f in range(len(columns)):
        columns[f, slot] = columns[f, a] + share * (columns[f, b] - columns[f, a])


@jit
def write_scattered(
    x: Array, w: Array, members: Array, shrink: float, columns: Array, lo: int, hi: int
) -> None:
    """Slots lo..hi = members of x (n, d) by farthest-first traversal from their mean, shrunk toward it."""
    width = x.shape[1]
    mean, weight = np.zeros((1, width)), 0.0
    for i in members:
        weight += w[i]
        share = w[i] / weight
        for f in range(width):
            mean[0, f] += share * (x[i, f] - mean[0, f])
    squares, points, latest = np.empty(len(members)), mean, 0
    for slot in range(lo, hi):
        farthest = 0
        for j in range(len(members)):
            square = squared_distance(x, members[j], points, latest)
            squares[j] = square if slot <= lo + 1 else min(square, squares[j])  # the mean picks only the first
            if squares[j] > squares[farthest]:
                farthest = j
        points, latest = x, members[farthest]
        for f in range(width):
            columns[f, slot] = x[latest, f] + shrink * (mean[0, f] - x[latest, f])


@jit
def nearest_in_row(matrix: Array, live: Array, slot: int) -> tuple[int, float]:
    """Of the slots `live`, the one nearest to `slot`, or -1."""
    nearest, lowest, row = -1, np.inf, matrix[slot]
    for other in live:
        if row[other] < lowest and other != slot:
            nearest, lowest = other, row[other]
    return nearest, lowest


@jit
def merge_rows(method: int, matrix: Array, w: Array, live: Array, a: int, b: int) -> None:
    """Slot a becomes the union of a and b, by Lance and Williams's formulas, and b is taken out of `live`."""
    both, kept = w[a] + w[b], 0
    share_a, share_b, between = w[a] / both, w[b] / both, matrix[a, b] ** 2
    for other in live:
        if other == b:
            continue
        live[kept] = other
        kept += 1
        to_a, to_b = matrix[a, other], matrix[b, other]
        if method == COMPLETE:
            merged = max(to_a, to_b)
        elif method == AVERAGE:
            merged = share_a * to_a + share_b * to_b
        else:
            merged = np.sqrt(max(share_a * to_a**2 + share_b * to_b**2 - share_a * share_b * between, 0.0))
        matrix[a, other] = matrix[other, a] = merged
    w[a] = both


@jit
def merge_sizes(sizes: Array, a: int, b: int) -> float:
    """Move sizes[b] into sizes[a]. Returns the change in the sum of |size - size| over all pairs of slots."""
    first, second = sizes[a], sizes[b]
    sizes[a] = sizes[b] = 0.0
    change, one, other = splat(0.0), splat(first), splat(second)
    for i in range(0, len(sizes), CHUNK):
        size = load(sizes, i) if i + CHUNK <= len(sizes) else load_chunk(sizes, i, len(sizes) - i)
        terms = absolute(size - (one + other)) + size - (absolute(size - one) + absolute(size - other))
        change = change + terms
    sizes[a] = first + second
    return total(change) + first + second - abs(first - second)
