"""Compiled loops."""

import numpy as np

from clustering.jit import Array, jit


@jit
def add_by_group(values: Array, groups: Array, w: Array, sums: Array, absent: Array, marks: Array) -> None:
    """Add a column's values into `sums` and `absent` (groups,): of w x, and of w where there is no x.

    An empty w counts each row once. `marks` (2,) counts the negative values, and those other than 0 and 1.
    """
    negative = other = 0
    for i in range(len(values)):
        value, group = np.float64(values[i]), np.uint32(groups[i])
        weight = w[i] if len(w) else 1.0
        if value - value == 0:
            sums[group] += weight * value
            negative += 1 if value < 0 else 0
            other += 1 if (value != 0) & (value != 1) else 0
        else:
            absent[group] += weight
    marks[0] += negative
    marks[1] += other
