"""Systematic sampling: places at equal steps of weight."""

import numpy as np

from clustering.jit import Array


def evenly_spaced(w: Array, count: int, offsets: Array | float = 0.5) -> Array:
    """One place from each of `count` equal stretches of weight, `offsets` of the way in. Heavy ones repeat."""
    totals = np.cumsum(w)
    return np.searchsorted(totals, (np.arange(count) + offsets) / count * totals[-1])
