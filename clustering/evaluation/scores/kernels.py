"""Loops behind the silhouette and chance-adjusted mutual information."""

import numpy as np

from clustering.jit import Array, jit


@jit(fast=True)
def add_distances(
    tile: Array, squared: bool, w: Array, theirs: Array, ours: Array, sums: Array, extremes: Array
) -> None:
    """Add tile (m, p), the distances from m rows of clusters `theirs` to p probes of clusters `ours`.

    sums (k, p) gains the weighted distances. extremes (2, p) holds each probe's least distance to another
    cluster and its greatest within its own. A tile that is `squared`, perhaps to below zero, is left as roots.
    """
    for j in range(len(tile)):
        label, weight = theirs[j], w[j]
        for i in range(np.uint64(tile.shape[1])):
            distance, near, far = tile[j, i], extremes[0, i], extremes[1, i]
            if squared:
                distance = tile[j, i] = np.sqrt(distance if distance > 0 else 0.0)
            sums[label, i] += weight * distance
            same = ours[i] == label
            extremes[0, i] = distance if (distance < near) & (not same) else near
            extremes[1, i] = distance if (distance > far) & same else far


@jit
def expected_information(a: float, b: float, n: float) -> float:
    """E[c log(n c / (a b))] for the overlap c of random sets of a and b among n: a hypergeometric sum.

    Terms come from the ratio of neighbouring probabilities, outwards from the mode, until they vanish.
    """
    mean = a * b / n
    variance = mean * (1 - a / n) * (n - b) / (n - 1)
    if variance > 1e6:  # the second-order expansion is then right to six digits
        return variance / (2 * mean)
    mode = np.floor((a + 1) * (b + 1) / (n + 2))
    total = mass = 0.0
    for step in range(-1, 2, 2):
        c, chance = mode, 1.0
        while chance > 1e-18:
            if step > 0 or c < mode:
                mass += chance
                total += chance * c * np.log(c / mean) if c > 0 else 0.0
            if step > 0:
                chance *= (a - c) * (b - c) / ((c + 1) * (n - a - b + c + 1))
            else:
                chance *= c * (n - a - b + c) / ((a - c + 1) * (b - c + 1))
            c += step
    return total / mass


@jit
def expected_mutual_information(
    rows: Array, row_counts: Array, columns: Array, column_counts: Array, n: float
) -> float:
    """Over a table whose distinct margins `rows` and `columns` each occur so many times."""
    total = 0.0
    for i in range(len(rows)):
        for j in range(len(columns)):
            total += row_counts[i] * column_counts[j] * expected_information(rows[i], columns[j], n)
    return total / n
