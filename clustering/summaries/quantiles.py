"""Weighted quantiles, by one definition.

Weights count as repeats: where every distinct value has a whole weight, the quantiles are NumPy's of the
repeated values. Other weights only have proportions, so the quantile is the limit of that as the repeats grow:
the value at which the level's share of the weight is reached, or the midpoint where that falls between two.
"""

import numpy as np
from numpy.typing import ArrayLike

from clustering.jit import Array, jit

_ROUNDING = 1e-12  # relative: sums of weights that differ by less are equal


def quantiles(values: Array, w: Array, levels: ArrayLike) -> Array:
    """Of ascending values. NaN if none has weight."""
    return group_quantiles(values, w, np.array([len(values)]), levels)[0]


def group_quantiles(values: Array, w: Array, sizes: Array, levels: ArrayLike) -> Array:
    """(groups, levels), of consecutive groups of these sizes, each ascending."""
    values, w, levels = (np.array(part, np.float64) for part in (values, w, levels))
    out = np.full((len(sizes), len(levels)), np.nan)
    _fill_quantiles(values, w, np.cumsum(sizes), levels, out)
    return out


def places_at(w: Array, shares: ArrayLike) -> Array:
    """The first places at which the running weight reaches these shares of the whole."""
    totals = np.cumsum(w)
    return np.searchsorted(totals[:-1], np.multiply(shares, totals[-1]))


def evenly_spaced(w: Array, count: int, offsets: Array | float = 0.5) -> Array:
    """One place from each of `count` equal stretches of weight, `offsets` of the way in. Heavy ones repeat."""
    return places_at(w, (np.arange(count) + offsets) / count)


@jit
def _fill_quantiles(values: Array, w: Array, stops: Array, levels: Array, out: Array) -> None:
    """Overwrites the start of `values` and `w` with each group's distinct values and their running weight."""
    for group in range(len(stops)):
        n = 0
        for i in range(stops[group - 1] if group else 0, stops[group]):
            if n and values[i] == values[n - 1]:
                w[n - 1] += w[i]
            elif w[i] > 0:
                values[n], w[n], n = values[i], w[i], n + 1
        whole, total = True, 0.0
        for i in range(n):
            whole &= abs(w[i] - np.rint(w[i])) <= _ROUNDING * w[i]
        for i in range(n):
            total += np.rint(w[i]) if whole else w[i]
            w[i] = total
        for j in range(len(levels) if n else 0):
            rank = levels[j] * (total - 1 if whole else total)
            low = np.floor(rank) if whole else rank * (1 - _ROUNDING)
            high = np.ceil(rank) if whole else rank * (1 + _ROUNDING)
            below = above = 0
            for i in range(n - 1):
                below += w[i] <= low
                above += w[i] <= high
            share = rank - low if whole else 0.5
            between = values[below] * (1 - share) + values[above] * share
            out[group, j] = values[below] if below == above else between
