"""Finding equal rows in linear time, by open-address hashing. NaN equals NaN, and -0 equals 0."""

import numpy as np

from clustering.blocks.hashing import mix
from clustering.jit import Array, jit
from clustering.simd.vectors import prefetch

_AHEAD = 24  # rows whose slots are on their way from memory


@jit
def _fill_groups(x: Array, table: Array, hashes: Array, firsts: Array, places: Array) -> int:
    for i in range(len(x)):
        code = np.uint64(1)
        for f in range(x.shape[1]):
            value = x[i, f] + 0.0 if x[i, f] == x[i, f] else np.inf
            code = mix(code + np.float64(value).view(np.uint64))
        hashes[i] = code
    count, mask = 0, np.uint64(len(table) - 1)
    for i in range(len(x)):
        if i + _AHEAD < len(x):
            prefetch(table, np.intp(hashes[i + _AHEAD] & mask))
        slot = hashes[i] & mask
        while table[slot]:
            first = firsts[table[slot] - 1]
            same = hashes[first] == hashes[i]
            for f in range(x.shape[1] if same else 0):
                a, b = x[i, f], x[first, f]
                same &= a == b or (a != a and b != b)
            if same:
                break
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            firsts[count], table[slot], count = i, count + 1, count + 1
        places[i] = table[slot] - 1
    return count


def group_equal(x: Array) -> tuple[Array, Array, Array]:
    """The first row of each distinct value, each row's place among those, and each row's hash."""
    n = len(x)
    table = np.zeros(1 << (2 * n).bit_length(), np.uint32)
    hashes, firsts, places = np.empty(n, np.uint64), np.empty(n, np.int64), np.empty(n, np.int64)
    count = _fill_groups(np.require(x, np.float64, ["C", "W"]), table, hashes, firsts, places)
    return firsts[:count], places, hashes
