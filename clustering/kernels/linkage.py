"""The steps of agglomeration: find a cluster's nearest, and merge two, from coordinates or from a matrix."""

import numpy as np

from clustering.kernels.jit import Array, jit

COMPLETE, AVERAGE, CENTROID, WARD = range(4)
_TILE = 512  # slots whose running sums stay in the L1 cache


@jit(fast=True)
def nearest_earlier(columns: Array, divisors: Array, lo: int, hi: int) -> tuple[int, float]:
    """Of the slots before `lo` in columns (d, slots), the one that costs least from any of lo..hi, or -1.

    The cost is the squared distance over the sum of the two slots' divisors.
    """
    width = len(columns)
    nearest, least = -1, np.inf
    costs = np.empty(_TILE)
    for start in range(0, lo, _TILE):
        m = min(_TILE, lo - start)
        others = divisors[start : start + m]
        for slot in range(lo, hi):
            for i in range(m):
                costs[i] = 0.0
            for f in range(0, width - 3, 4):  # four columns for each load and store of a sum
                a, b = columns[f, start:], columns[f + 1, start:]
                c, d = columns[f + 2, start:], columns[f + 3, start:]
                p, q, r, s = columns[f, slot], columns[f + 1, slot], columns[f + 2, slot], columns[f + 3, slot]
                for i in range(m):
                    costs[i] += (a[i] - p) ** 2 + (b[i] - q) ** 2 + (c[i] - r) ** 2 + (d[i] - s) ** 2
            for f in range(width - width % 4, width):
                a, p = columns[f, start:], columns[f, slot]
                for i in range(m):
                    costs[i] += (a[i] - p) ** 2
            own, better = divisors[slot], 0
            for i in range(m):
                better += costs[i] < least * (own + others[i])
            if better:  # rare, and the only loop that isn't vectorised
                for i in range(m):
                    if costs[i] < least * (own + others[i]):
                        nearest, least = start + i, costs[i] / (own + others[i])
    return nearest, least


@jit
def write_mean(columns: Array, a: int, b: int, share: float, slot: int) -> None:
    """The point `share` of the way from slot a to slot b."""
    for f in range(len(columns)):
        columns[f, slot] = columns[f, a] + share * (columns[f, b] - columns[f, a])


@jit(fast=True)
def write_scattered(
    x: Array, w: Array, members: Array, shrink: float, columns: Array, lo: int, hi: int
) -> None:
    """Slots lo..hi = members of x (n, d) by farthest-first traversal from their mean, shrunk toward it."""
    width = x.shape[1]
    mean, total = np.zeros(width), 0.0
    for i in members:
        total += w[i]
        for f in range(width):
            mean[f] += w[i] / total * (x[i, f] - mean[f])
    gaps, latest = np.empty(len(members)), mean
    for slot in range(lo, hi):
        farthest = 0
        for j in range(len(members)):
            row, gap = x[members[j]], 0.0
            for f in range(width):
                gap += (row[f] - latest[f]) ** 2
            gaps[j] = gap if slot <= lo + 1 else min(gap, gaps[j])  # the mean picks only the first
            if gaps[j] > gaps[farthest]:
                farthest = j
        latest = x[members[farthest]]
        for f in range(width):
            columns[f, slot] = latest[f] + shrink * (mean[f] - latest[f])


@jit
def nearest_in_row(matrix: Array, live: Array, slot: int) -> tuple[int, float]:
    """Of the slots `live`, the one nearest to `slot`, or -1."""
    nearest, least, row = -1, np.inf, matrix[slot]
    for other in live:
        if row[other] < least and other != slot:
            nearest, least = other, row[other]
    return nearest, least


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
        elif method == CENTROID:
            merged = np.sqrt(max(share_a * to_a**2 + share_b * to_b**2 - share_a * share_b * between, 0.0))
        else:
            spread = (w[a] + w[other]) * to_a**2 + (w[b] + w[other]) * to_b**2 - w[other] * between
            merged = np.sqrt(max(spread, 0.0) / (both + w[other]))
        matrix[a, other] = matrix[other, a] = merged
    w[a] = both


@jit(fast=True)
def merge_sizes(sizes: Array, a: int, b: int) -> float:
    """Move sizes[b] into sizes[a]. Returns the change in the sum of |size - size| over all pairs of slots."""
    first, second = sizes[a], sizes[b]
    sizes[a] = sizes[b] = 0.0
    change = 0.0
    for i in range(len(sizes)):
        size = sizes[i]
        change += abs(size - first - second) - abs(size - first) - abs(size - second) + size
    sizes[a] = first + second
    return change + first + second - abs(first - second)
