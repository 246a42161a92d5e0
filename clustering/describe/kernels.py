"""Compiled loops."""

import numpy as np

from clustering.jit import Array, jit


@jit
def add_by_group(values: Array, groups: Array, w: Array, sums: Array, absent: Array, marks: Array) -> None:
    """Add a column's values into `sums` and `absent` (groups,): of w x, and of w where there is no x.

    An empty w counts each row once. `marks` (2,) counts the negative values, and those other than 0 and 1.
    """
    negative = other = lacking = 0
    for i in range(len(values)):
        value = values[i]
        finite = value - value == 0
        negative += 1 if finite & (value < 0) else 0
        other += 1 if finite & (value != 0) & (value != 1) else 0
        lacking += 0 if finite else 1
    marks[0] += negative
    marks[1] += other
    if not (lacking or len(w)):
        for i in range(len(values)):
            sums[np.uint32(groups[i])] += values[i]
        return
    for i in range(len(values)):
        value, group = np.float64(values[i]), np.uint32(groups[i])
        weight = w[i] if len(w) else 1.0
        if value - value == 0:
            sums[group] += weight * value
        else:
            absent[group] += weight


@jit
def fill_best_scores(values: Array, orders: Array, hits: Array, w: Array, total: float, scores: Array) -> None:
    """For each row of values (columns, n), half the best F1 of those below a cut, above it, or missing."""
    for c in range(len(values)):
        column, order, sums = values[c], orders[c], np.zeros((2, 2))  # of hits and w: present, and missing
        for i in range(len(order)):
            lacking = np.intp(np.isnan(column[i]))
            sums[lacking, 0], sums[lacking, 1] = sums[lacking, 0] + hits[i], sums[lacking, 1] + w[i]
        best, hit, weight = sums[1, 0] / (sums[1, 1] + total), 0.0, 0.0
        for p in range(len(order) - 1):
            hit, weight = hit + hits[order[p]], weight + w[order[p]]
            if column[order[p + 1]] > column[order[p]]:
                best = max(best, hit / (weight + total), (sums[0, 0] - hit) / (sums[0, 1] - weight + total))
        scores[c] = best
