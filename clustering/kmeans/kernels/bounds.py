"""What a pass leaves for the next about each row, in float32 that is rounded to the safe side."""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array, jit

BELOW, TINY = 1 - 2.0**-22, 1e-37  # more than rounding to float32 can add: in proportion, and near zero
_HUGE = 1e38


class Bounds(NamedTuple):
    labels: Array
    limits: Array
    """float32 bounds on distances, laid out by the method that made them."""


@jit(inline=True)
def floor_of(square: float) -> float:
    """A distance that is below the square's root even as a float32."""
    distance = np.sqrt(square if square > 0 else 0.0)
    return (distance if distance < _HUGE else _HUGE) * BELOW - TINY
