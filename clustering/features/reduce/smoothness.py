"""How well a row's neighbours predict each feature, when that feature has no say in who they are."""

import numpy as np

from clustering.jit import Array, jit


@jit
def add_neighbour_products(columns: Array, bounds: Array, lo: int, hi: int, k: int, out: Array) -> None:
    """out[g] += the products of rows lo..hi with their k nearest, over the features of group g.

    columns is (features, rows), and group g is features bounds[g]..bounds[g + 1]. Distances omit the group.
    """
    n = columns.shape[1]
    total, rest = np.empty(n), np.empty(n)
    nearest, best = np.empty(k, np.int64), np.empty(k)
    for i in range(lo, hi):
        for j in range(n):
            total[j] = np.inf if j == i else 0.0
        for f in range(len(columns)):
            value = columns[f, i]
            for j in range(n):
                total[j] += (columns[f, j] - value) * (columns[f, j] - value)
        for g in range(len(out)):
            for j in range(n):
                rest[j] = total[j]
            for f in range(bounds[g], bounds[g + 1]):
                value = columns[f, i]
                for j in range(n):
                    rest[j] -= (columns[f, j] - value) * (columns[f, j] - value)
            for place in range(k):
                best[place] = np.inf
            limit = np.inf
            for step in range(1, n):
                j = i + step - (n if i + step >= n else 0)  # so that ties favour no fixed rows
                square = rest[j] + 1e-9  # nor the group, through the rounding of its subtraction
                if square < limit:
                    place = k - 1
                    while place > 0 and best[place - 1] > square:
                        best[place], nearest[place] = best[place - 1], nearest[place - 1]
                        place -= 1
                    best[place], nearest[place] = rest[j], j
                    limit = best[k - 1]
            for f in range(bounds[g], bounds[g + 1]):
                for place in range(k):
                    out[g] += columns[f, i] * columns[f, nearest[place]]
