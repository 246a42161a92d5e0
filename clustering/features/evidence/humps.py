"""A column whose values fall into separate humps.

The gaps between them swell its deviation, so z-scores shrink the very column that tells groups apart, and the
others drown it. Its fair unit is the deviation within the humps (Raymaekers and Zamar, 2020).
"""

from collections.abc import Sequence

import numpy as np

from clustering.features.evidence.tails import FEWEST_ROWS
from clustering.features.evidence.values import at_shares, deviation
from clustering.features.profile.counts import Counts
from clustering.jit import Array

_BINS, _TRIMMED = 200, 0.005  # of the density; and the share at each end that it leaves out
_BANDWIDTH = 0.8  # deviations, for one row. It falls with the fifth root of the rows
_MOST_ROWS = 5_000  # that narrow it: more would show the heaps at round numbers
_DEPTH, _ERRORS = 0.4, 3  # a valley is under this share of the lower hump, and this many standard errors below
_LEAST_SHARE = 0.05  # of the rows, on either side of one
_HEAP = 0.5  # of a hump's rows, at one value
_MOST_WEIGHT = 9.0


def weight_of(columns: Sequence[Counts]) -> float:
    """For columns of one unit: their variance, over that within their humps."""
    spreads = np.array([deviation(values) for values in columns])
    if not 0 < spreads.max() < np.inf:
        return 1.0
    within = np.average([_share_within(values) for values in columns], weights=(spreads / spreads.max()) ** 2)
    return float(f"{1 / max(within, 1 / _MOST_WEIGHT):.2g}")


def _share_within(values: Counts) -> float:
    n, spread = values.rows.sum(), deviation(values)
    low, high = at_shares(values, _TRIMMED, 1 - _TRIMMED)
    if n < FEWEST_ROWS or spread == 0 or low == high:
        return 1.0
    shares, edges = values.weights / values.weights.sum(), np.linspace(low, high, _BINS + 1)
    # Each value is spread as far as its neighbours, so the steps of a count or a price list are no valleys.
    below = np.interp(edges, values.values, np.cumsum(shares) - shares / 2)
    steps = np.arange(1 - _BINS, _BINS) * (edges[1] - edges[0]) / (_BANDWIDTH * spread)
    kernel = np.sqrt(2) * np.exp(-((steps * min(n, _MOST_ROWS) ** 0.2) ** 2) / 2)
    rows = np.convolve(n * np.diff(below), kernel, "valid")  # on this scale, each is its own variance
    cuts = edges[_valleys(rows, np.minimum(below[1:], 1 - below[:-1]) > _LEAST_SHARE)]
    hump = np.searchsorted(cuts, values.values)
    sizes = np.bincount(hump, shares)[hump]
    if (shares > _HEAP * sizes)[hump > 0].any():  # a round number or a list price, and not "none at all"
        return 1.0
    means = np.bincount(hump, shares * values.values)[hump] / sizes
    return float(shares @ ((values.values - means) / spread) ** 2)


def _valleys(rows: Array, allowed: Array) -> list[int]:
    """The lowest bin of each."""
    rim = np.minimum(np.maximum.accumulate(rows), np.maximum.accumulate(rows[::-1])[::-1])
    deep = np.flatnonzero(allowed & (rows < _DEPTH * rim) & (rim - rows > _ERRORS * np.sqrt(rim + rows)))
    return [
        run[rows[run].argmin()] for run in np.split(deep, np.flatnonzero(np.diff(deep) > 1) + 1) if len(run)
    ]
