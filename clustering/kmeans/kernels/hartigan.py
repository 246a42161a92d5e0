"""Hartigan's method (1975) on sparse rows: a row moves if that lowers the SSE once both means have moved.

Lloyd's steps stall on such rows, because each has rare columns that only it gave to its centre. A sweep costs
what one of those steps does.
"""

import numpy as np

from clustering.jit import Array, jit

_NEGLIGIBLE = 1e-9  # of a row's own squares, or of its cluster's weight


@jit(inline=True)
def _held(square: float, weight: float, spherical: bool) -> float:
    """What a cluster's centre takes off the SSE, from the squared length of its rows' total."""
    return 2 * np.sqrt(max(square, 0.0)) if spherical else square / weight if weight > 0 else 0.0


@jit
def move_rows(
    rows: tuple[Array, ...], w: Array, labels: Array, totals: Array, spherical: bool, sweeps: int, tol: float
) -> float:
    """Improve the labels of `Sparse.arrays`, and return the SSE, less a constant.

    totals (features, k), zeros at first, becomes the clusters' sums.
    """
    (starts, columns, values), k = rows, totals.shape[1]
    weights, squares, lengths, dots, whole = np.zeros(k), np.zeros(k), np.zeros(len(w)), np.empty(k), 0.0
    for i in range(len(w)):
        weights[labels[i]] += w[i]
        for e in range(starts[i], starts[i + 1]):
            totals[columns[e], labels[i]] += w[i] * values[e]
            lengths[i] += np.float64(values[e]) * values[e]
        whole += w[i] * lengths[i]
    for f in range(len(totals)):
        for j in range(k):
            squares[j] += totals[f, j] * totals[f, j]
    held, gains = np.empty(k), np.empty(k)
    for j in range(k):
        held[j] = _held(squares[j], weights[j], spherical)
    for _ in range(sweeps):
        saved = 0.0
        for i in range(len(w)):
            own, weight, itself = labels[i], w[i], w[i] * w[i] * lengths[i]
            if weights[own] - weight <= _NEGLIGIBLE * weights[own]:
                continue
            for j in range(k):
                dots[j] = itself
            for e in range(starts[i], starts[i + 1]):
                value, column = 2 * weight * values[e], np.uint32(columns[e])
                for j in range(k):
                    dots[j] += value * totals[column, j]
            for j in range(k):
                gains[j] = _held(squares[j] + dots[j], weights[j] + weight, spherical) - held[j]
            left = squares[own] - dots[own] + 2 * itself
            loss = held[own] - _held(left, weights[own] - weight, spherical)
            best, gains[own] = own, loss + _NEGLIGIBLE * weight * lengths[i]
            most = gains[own]
            for j in range(k):
                if gains[j] > most:
                    best, most = j, gains[j]
            if best != own:
                labels[i], squares[own], squares[best] = best, left, squares[best] + dots[best]
                weights[own], weights[best] = weights[own] - weight, weights[best] + weight
                held[own], held[best], saved = held[own] - loss, held[best] + most, saved + most - loss
                for e in range(starts[i], starts[i + 1]):
                    totals[columns[e], own] -= weight * values[e]
                    totals[columns[e], best] += weight * values[e]
        if saved <= tol * whole:
            break
    return -held.sum()
