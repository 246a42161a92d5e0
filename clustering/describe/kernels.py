"""Compiled loops."""

import numpy as np

from clustering.jit import Array, jit


@jit
def add_by_group(tile: Array, groups: Array, w: Array, sums: Array, absent: Array, marks: Array) -> None:
    """Add a tile (columns, rows) into `sums` and `absent` (columns, groups): of w x, and of w without an x.

    `marks` (columns, 2) counts the values below zero, and those that are neither 0 nor 1.
    """
    for f in range(len(tile)):
        values, own, negative, other = tile[f], sums[f], 0, 0
        for i in range(len(values)):
            value, group = np.float64(values[i]), np.uint32(groups[i])
            if value - value == 0:
                own[group] += w[i] * value
                negative += value < 0
                other += (value != 0) & (value != 1)
            else:
                absent[f, group] += w[i]
        marks[f, 0] += negative
        marks[f, 1] += other
