"""Every row against every centre, with rows stored by column: the quickest way for few centres."""

from typing import Any

import numpy as np

from clustering.jit import Array, jit
from clustering.simd.functions import absolute, at_most, if_above
from clustering.simd.strips import STEP, load_step, squared_distances, store_step
from clustering.simd.vectors import CHUNK, scratch, splat
from clustering.simd.words import first_bit


@jit
def by_columns(x: Array) -> Array:
    """The columns one after another, as float64, each padded to whole steps."""
    room = (len(x) + STEP - 1) // STEP * STEP
    columns = scratch(room * x.shape[1], np.float64)
    for i in range(len(x)):
        for f in range(x.shape[1]):
            columns[np.uint64(f * room + i)] = x[i, f]
    return columns


@jit(borrow=True)
def sweep(columns: Array, centres: Array, owners: Array, squares: Array, changed: Array) -> int:
    """Each padded row's nearest centre, as a float, and its squared distance. Counts those that `changed`."""
    count, zero, far = 0, splat(0.0), splat(np.inf)
    for lo in range(0, len(owners), STEP):
        least, names = (far, far, far, far), (zero, zero, zero, zero)
        for j in range(len(centres)):
            found, name = squared_distances(columns, lo, len(owners), centres[j]), splat(float(j))
            names, least = (
                _if_less(found, least, (name, name, name, name), names),
                _if_less(found, least, found, least),
            )
        before, same = load_step(owners, lo), 0
        for i, chunk in enumerate(
            (names[0] - before[0], names[1] - before[1], names[2] - before[2], names[3] - before[3])
        ):
            same |= at_most(absolute(chunk), zero) << (i * CHUNK)
        store_step(owners, lo, names)
        store_step(squares, lo, least)
        bits = same ^ ((1 << STEP) - 1)
        while bits:
            changed[np.uint64(count)], count, bits = lo + first_bit(bits), count + 1, bits & (bits - 1)
    return count


@jit(inline=True, borrow=True)
def _if_less(values: Any, limits: Any, then: Any, otherwise: Any) -> tuple[Any, Any, Any, Any]:
    return (
        if_above(limits[0], values[0], then[0], otherwise[0]),
        if_above(limits[1], values[1], then[1], otherwise[1]),
        if_above(limits[2], values[2], then[2], otherwise[2]),
        if_above(limits[3], values[3], then[3], otherwise[3]),
    )
