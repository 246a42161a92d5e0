"""Compiled loops. A tile is (columns, rows), the order in which tables keep their values. NaN is missing."""

import numpy as np

from clustering.jit import Array, jit
from clustering.simd.functions import fused
from clustering.simd.vectors import CHUNK, load_chunk, splat, store

SLOT_BITS = 9
SLOTS = 2**SLOT_BITS
FEW_VALUES = SLOTS // 2  # a hash table stays fast while it is half empty
_STRIP = 64  # rows scaled along their columns, and then turned into rows while still in the L1 cache
_ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))
_SERIES = tuple(2 / power for power in range(21, 1, -2))


@jit
def add_few_values(tile: Array, w: Array, slots: Array, distinct: Array) -> None:
    """Count into slots (columns, SLOTS, 3) of (value, rows, weight), until a column passes FEW_VALUES."""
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


@jit
def take_logarithms(values: Array) -> None:
    """In place, of positive values. NumPy's logarithm differs between processors in its last digit.

    With a value as m 2^e and m near 1, log m = 2 (s + s³/3 + s⁵/5 + ...), for s = (m - 1) / (m + 1).
    """
    for i in range(len(values)):
        tiny = values[i] < 2.0**-1000
        bits = np.float64(values[i] * (2.0**64 if tiny else 1.0)).view(np.int64)
        exponent = (bits - _ROOT_HALF_BITS) >> 52
        excess = np.int64(bits - (exponent << 52)).view(np.float64) - 1
        s, tail = excess / (2 + excess), 0.0
        for coefficient in _SERIES:
            tail = (tail + coefficient) * (s * s)
        whole = np.float64(np.int32(exponent - 64 * tiny)) * np.log(2.0)
        values[i] = whole + (excess - s * (excess - tail)) if values[i] < np.inf else values[i]


@jit
def write_product(x: Array, matrix: Array, out: Array) -> None:
    """out = x (n, d) @ matrix (d, k), summed in order in float64. BLAS's order follows the processor."""
    (d, k), last, sums = matrix.shape, len(x) - 1, np.empty((4, CHUNK))
    for i in range(0, len(x), 4):
        rows = x[i], x[min(i + 1, last)], x[min(i + 2, last)], x[min(i + 3, last)]
        for j in range(0, k, CHUNK):
            p = q = r = s = splat(0.0)
            for f in range(np.uint64(d)):
                chunk = load_chunk(matrix, np.intp(f) * k + j, k - j)
                p = fused(splat(np.float64(rows[0][f])), chunk, p)
                q = fused(splat(np.float64(rows[1][f])), chunk, q)
                r = fused(splat(np.float64(rows[2][f])), chunk, r)
                s = fused(splat(np.float64(rows[3][f])), chunk, s)
            for row, chunk in enumerate((p, q, r, s)):
                store(sums, row * CHUNK, chunk)
            for row in range(min(4, len(x) - i)):
                for c in range(min(CHUNK, k - j)):
                    out[np.uint64(i + row), np.uint64(j + c)] = sums[row, c]
