"""The loops that measure the borders of one clustering. See `Terrain` for what each measurement means."""

import numpy as np

from clustering.jit import Array, jit

_BINS = 16  # between two clusters' means; half as many again lie beyond each
_WIDTHS = (2, 4, 7)  # of the windows that are compared, in bins


@jit(fast=True)
def sum_clusters(rows: Array, labels: Array, d: int, grouped: Array, starts: Array, scatter: Array) -> Array:
    """Sort rows (n, d + extras) by cluster into `grouped`, from `starts`. Returns their means (k, d + extras),
    and adds the products of the first d columns, about their means, to scatter (k, d, d)."""
    k, width = len(scatter), rows.shape[1]
    means, places = np.zeros((k, width)), starts.copy()
    for i in range(len(rows)):
        label = labels[i]
        for f in range(width):
            grouped[places[label], f] = rows[i, f]
            means[label, f] += rows[i, f]
        places[label] += 1
    offset = np.empty(d)
    for c in range(k):
        for f in range(width):
            means[c, f] /= starts[c + 1] - starts[c]
        for i in range(starts[c], starts[c + 1]):
            for f in range(d):
                offset[f] = grouped[i, f] - means[c, f]
            for f in range(d):
                for g in range(d):
                    scatter[c, f, g] += offset[f] * offset[g]
    return means


@jit
def sum_crossings(first: Array, second: Array, marks: Array, labels: Array, sums: Array, least: Array) -> None:
    """For each pair of clusters (lower first), the sums and the least of marks (edges, m) over their edges.

    sums (k, k, m + 1) ends with the count.
    """
    for e in range(len(first)):
        a, b = labels[first[e]], labels[second[e]]
        if a != b:
            a, b = min(a, b), max(a, b)
            for f in range(marks.shape[1]):
                sums[a, b, f] += marks[e, f]
                least[a, b, f] = min(least[a, b, f], marks[e, f])
            sums[a, b, -1] += 1


@jit(fast=True)
def scan_pairs(
    grouped: Array, starts: Array, pairs: Array, lines: Array, saddles: Array, dimensions: Array, out: Array
) -> None:
    """For each pair, look along lines (p, d + 1), which put its means at 0 and 1, and above saddles (p, 2).

    out (p, 4) gets the surest dip's standard errors and depth, and the lesser prominence at each saddle.
    """
    d = lines.shape[1] - 1
    below = np.empty(2 * _BINS + 1)
    for p in range(len(pairs)):
        for b in range(len(below)):
            below[b] = 0
        out[p, 2] = out[p, 3] = np.inf
        for side in range(2):
            lo, hi, fine, broad = starts[pairs[p, side]], starts[pairs[p, side] + 1], 0.0, 0.0
            for i in range(lo, hi):
                place = lines[p, d]
                for f in range(d):
                    place += lines[p, f] * grouped[i, f]
                if -0.5 < place < 1.499:
                    below[int((place + 0.5) * _BINS) + 1] += 1
                fine += min(max((saddles[p, 0] - grouped[i, d]) * dimensions[p] / 2, 0.0), 1.0)
                broad += min(max((saddles[p, 1] - grouped[i, d + 1]) * dimensions[p] / 2, 0.0), 1.0)
            out[p, 2] = min(out[p, 2], fine / np.sqrt(hi - lo))
            out[p, 3] = min(out[p, 3], broad / np.sqrt(hi - lo))
        for b in range(1, len(below)):
            below[b] += below[b - 1]
        out[p, 0] = out[p, 1] = 0.0
        for width in _WIDTHS:
            for at in range(_BINS // 2 + 1, 3 * _BINS // 2 - width):
                left = right = 0.0
                for b in range(at - width + 1):
                    left = max(left, below[b + width] - below[b])
                for b in range(at + width, 2 * _BINS - width + 1):
                    right = max(right, below[b + width] - below[b])
                peak, valley = min(left, right), below[at + width] - below[at]
                errors = (peak - valley) / np.sqrt(peak + valley + 1)
                if errors > out[p, 0]:
                    out[p, 0], out[p, 1] = errors, (peak - valley) / (peak + valley + 2)
