"""The closest sparse rows, through the rows that hold each of a query's columns (an inverted index).

A query reads its rarest columns first, which say most about it, and stops at a budget. The rows that then seem
closest are measured exactly. Rows that share no column with it are closest where they are shortest.
"""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.closest import offer

_SHORTLIST = 4  # times k


@jit(inline=True)
def _squared_distance(a: tuple[Array, ...], i: int, b: tuple[Array, ...], j: int) -> float:
    p, q, square = a[0][i], b[0][j], 0.0
    while p < a[0][i + 1] or q < b[0][j + 1]:
        ours = a[1][p] if p < a[0][i + 1] else 2**31
        theirs = b[1][q] if q < b[0][j + 1] else 2**31
        gap = (np.float64(a[2][p]) if ours <= theirs else 0.0) - (b[2][q] if theirs <= ours else 0.0)
        square, p, q = square + gap * gap, p + (ours <= theirs), q + (theirs <= ours)
    return square


@jit
def search_postings(
    points: tuple[Array, ...],
    postings: tuple[Array, ...],
    norms: Array,
    shortest: Array,
    queries: tuple[Array, ...],
    turns: Array,
    budget: int,
    found: Array,
    squares: Array,
) -> None:
    """`points`, their transpose `postings` and `queries` are `Sparse.arrays`, over the same columns.

    `turns` orders each query's values, rarest column first, and `shortest` the points by their squared `norms`.
    """
    n, size = len(norms), min(_SHORTLIST * found.shape[1], len(norms))
    starts, holders, values = postings
    dots, seen, met = np.zeros(n), np.zeros(n, np.bool_), np.empty(n + 1, np.int32)
    listed, scores = np.empty((1, size), np.int32), np.empty((1, size))
    for q in range(len(found)):
        count, spent = 0, 0
        for row in shortest[:size]:
            met[count], seen[row], count = row, True, count + 1
        for e in turns[queries[0][q] : queries[0][q + 1]]:
            column, value = queries[1][e], np.float64(queries[2][e])
            stop = min(starts[column + 1], starts[column] + budget)
            spent += stop - starts[column]
            if spent > budget:
                break
            for at in range(np.uint64(starts[column]), np.uint64(stop)):
                holder = np.uint32(holders[at])
                met[np.uint64(count)] = holder
                count, seen[holder] = count + (not seen[holder]), True
                dots[holder] += value * values[at]
        for j in range(size):
            listed[0, j], scores[0, j] = -1, np.inf
        for row in met[:count]:
            offer(listed, scores, 0, row, norms[row] - 2 * dots[row])
            dots[row], seen[row] = 0.0, False
        for row in listed[0]:
            if row >= 0:
                offer(found, squares, q, row, _squared_distance(queries, q, points, row))
