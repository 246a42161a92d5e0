"""The loop behind the count of rows on borders."""

import numpy as np

from clustering.jit import Array, jit


@jit
def fill_margins(
    squares: Array, floors: Array, ends: Array, count: int, nearest: Array, margins: Array
) -> None:
    """For each row of squares (p, m), its squared distances to rows sorted by cluster, which stop at `ends`:
    the nearest cluster, and how much farther the next is.

    A cluster's distance is the mean over its `count` nearest rows. Squares up to the row's floor are itself.
    """
    least = np.empty(count)
    for i in range(len(squares)):
        first, second, start = np.inf, np.inf, 0
        for cluster in range(len(ends)):
            found = 0
            for j in range(start, ends[cluster]):
                square = squares[i, j]
                if (found < count or square < least[count - 1]) and square > floors[i]:
                    found += found < count
                    at = found - 1
                    while at > 0 and least[at - 1] > square:
                        least[at] = least[at - 1]
                        at -= 1
                    least[at] = square
            start, mean = ends[cluster], 0.0
            for at in range(found):
                mean += np.sqrt(least[at]) / found
            if mean < first:
                nearest[i], first, second = cluster, mean, first
            elif mean < second:
                second = mean
        margins[i] = second - first
