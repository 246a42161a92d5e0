"""Kernels over tiles of shape (columns, rows), the order in which tables keep their values. NaN is missing."""

import numpy as np

from clustering.jit import Array, jit

SLOT_BITS = 9
SLOTS = 2**SLOT_BITS
FEW_VALUES = SLOTS // 2  # a hash table stays fast while it is half empty
_STRIP = 64  # rows scaled along their columns, and then turned into rows while still in the L1 cache


@jit(fast=True)
def fill_moments(tile: Array, w: Array, out: Array) -> None:
    """out (4, columns) = each column's missing rows, weight, mean, and sum of squares about that mean."""
    for f in range(len(tile)):
        column = tile[f]
        count = weight = total = squares = 0.0
        for i in range(len(column)):  # every sum is unconditional, or the loop would not vectorise
            value = np.float64(column[i])
            present = np.float64(not np.isnan(value))
            count += present
            weight += w[i] * present
            total += w[i] * (0.0 if np.isnan(value) else value)
        mean = total / weight if weight > 0 else 0.0
        for i in range(len(column)):
            gap = np.float64(column[i]) - mean
            known = 0.0 if np.isnan(gap) else gap
            squares += w[i] * known * known
        out[0, f], out[1, f], out[2, f], out[3, f] = len(column) - count, weight, mean, squares


@jit
def add_few_values(tile: Array, w: Array, slots: Array, distinct: Array) -> None:
    """Tally into slots (columns, SLOTS, 3) of (value, rows, weight), until a column passes FEW_VALUES."""
    for f in range(len(tile)):
        if distinct[f] > FEW_VALUES:
            continue
        for i in range(tile.shape[1]):
            value = np.float64(tile[f, i]) + 0.0  # one spelling of zero
            if np.isnan(value):
                continue
            bits = np.float64(value).view(np.uint64)
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            slot = np.int64(bits >> np.uint64(64 - SLOT_BITS))
            while slots[f, slot, 0] != value and slots[f, slot, 1] > 0:
                slot = (slot + 1) & (SLOTS - 1)
            if slots[f, slot, 1] == 0:
                slots[f, slot, 0] = value
                distinct[f] += 1
                if distinct[f] > FEW_VALUES:
                    break
            slots[f, slot, 1] += 1
            slots[f, slot, 2] += w[i]


@jit
def write_scaled(tile: Array, places: Array, scaling: Array, out: Array) -> None:
    """out[:, places[f]] = (tile[f] - centre) * factor, for scaling (columns, 3) of (centre, factor, fill)."""
    strip = np.empty((len(tile), _STRIP), out.dtype)
    for lo in range(0, len(out), _STRIP):
        m = min(_STRIP, len(out) - lo)
        for f in range(len(tile)):
            column, scaled = tile[f, lo : lo + m], strip[f]
            centre, factor, fill = scaling[f, 0], scaling[f, 1], scaling[f, 2]
            for i in range(m):
                value = np.float64(column[i])
                scaled[i] = ((fill if np.isnan(value) else value) - centre) * factor
        for i in range(m):
            row = out[lo + i]
            for f in range(len(tile)):
                row[np.uint64(places[f])] = strip[f, i]
