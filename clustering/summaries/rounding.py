"""Dropping the last digits of a result, which follow the blocks and the processor."""

import numpy as np

from clustering.jit import Array

_BITS = 30  # nine digits: so far above float64's noise that the noise seldom tips the rounding


def coarse(values: Array, unit: Array | float | None = None) -> Array:
    """Rounded to about a billionth of `unit`, or else of their own size."""
    shift = _BITS - np.frexp(values if unit is None else unit)[1]
    return np.ldexp(np.rint(np.ldexp(values, shift)), -shift) + 0.0  # one spelling of zero
