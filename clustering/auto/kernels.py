"""The loop that compares candidates with each other."""

import numpy as np

from clustering.jit import Array, jit


@jit
def compare(labels: Array, counts: Array, separations: Array, agreements: Array, splits: Array) -> None:
    """For clusterings labels (m, n) of `counts` clusters, fill their ARIs (m, m).

    splits (m, k) gets, for each cluster, the greatest share of its pairs of rows that another clustering parts,
    where a row counts as much as its cluster there stands apart: separations (m, k).
    """
    m, n = labels.shape
    table = np.empty((separations.shape[1], separations.shape[1]))
    for a in range(m):
        agreements[a, a] = 1.0
        for b in range(a):
            for i in range(counts[a]):
                for j in range(counts[b]):
                    table[i, j] = 0
            for row in range(n):
                table[labels[a, row], labels[b, row]] += 1
            both, of_a = _split(table, counts[a], counts[b], separations[b], splits[a])
            both, of_b = _split(table.T, counts[b], counts[a], separations[a], splits[b])
            expected = of_a * of_b / (n * (n - 1))
            room = (of_a + of_b) / 2 - expected
            agreements[a, b] = agreements[b, a] = (both - expected) / room if room > 0 else 1.0


@jit(inline=True)
def _split(table: Array, ours: int, theirs: int, separations: Array, splits: Array) -> tuple[float, float]:
    """Raises `splits`, and returns the ordered pairs of rows in one cell, and in one row, of the table."""
    in_cells = in_rows = 0.0
    for i in range(ours):
        size = apart = squares = 0.0
        for j in range(theirs):
            size += table[i, j]
            in_cells += table[i, j] * (table[i, j] - 1)
            apart += table[i, j] * separations[j]
            squares += (table[i, j] * separations[j]) ** 2
        in_rows += size * (size - 1)
        if size:
            splits[i] = max(splits[i], (apart * apart - squares) / (size * size))
    return in_cells, in_rows
