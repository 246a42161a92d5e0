"""DIANA's two steps on a square matrix of distances: a cluster's diameter, and its split."""

import numpy as np

from clustering.jit import Array, jit


@jit
def measure(matrix: Array, w: Array, members: Array, sums: Array, reach: Array) -> None:
    """For each member: the weighted sum of its distances to the members, and the greatest of them."""
    for i in members:
        row, total, most = matrix[i], 0.0, 0.0
        for j in members:
            total += w[j] * row[j]
            most = max(most, row[j])
        sums[i], reach[i] = total, most


@jit
def diameter(matrix: Array, members: Array, reach: Array) -> float:
    """`reach` bounds each member's greatest distance from above, and is tightened only where that matters."""
    widest = 0.0
    for i in members:
        if reach[i] > widest:
            row, most = matrix[i], 0.0
            for j in members:
                most = max(most, row[j])
            reach[i], widest = most, max(widest, most)
    return widest


@jit
def split(matrix: Array, w: Array, unit: float, members: Array, sums: Array) -> int:
    """Move a splinter group to the end of `members`, and return how many stay. Both keep their own `sums`.

    The member farthest on average starts the group. Then, one at a time, the member most nearer to the group
    than to the others joins it. Its average to the others leaves out one `unit` of weight, which is itself.
    """
    n = len(members)
    to_splinter, splinter_weight = np.zeros(n), 0.0
    mover = 0
    for i in range(n):
        if sums[members[i]] > sums[members[mover]]:
            mover = i
    staying = n
    while mover >= 0:
        moved, moved_sum = members[mover], to_splinter[mover]
        staying -= 1
        for i in range(mover, staying):  # keeps the members in order, so that rows are read forwards
            members[i], to_splinter[i] = members[i + 1], to_splinter[i + 1]
        members[staying], to_splinter[staying] = moved, moved_sum
        splinter_weight += w[moved]
        row, others_weight = matrix[moved], -unit
        for i in range(n):
            to_splinter[i] += w[moved] * row[members[i]]
            others_weight += w[members[i]] if i < staying else 0.0
        mover, most = -1, 0.0
        for i in range(staying if staying > 1 else 0):
            lead = (sums[members[i]] - to_splinter[i]) * splinter_weight - to_splinter[i] * others_weight
            if lead > most:
                mover, most = i, lead
    for i in range(n):
        sums[members[i]] = sums[members[i]] - to_splinter[i] if i < staying else to_splinter[i]
    return staying
