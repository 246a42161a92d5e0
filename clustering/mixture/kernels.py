"""The two halves of an EM step for Gaussians, in float64.

Rows are centred on each component's own mean before any product, so nothing cancels however far apart the
components lie. A row's result depends on that row alone.
"""

import math

import numpy as np

from clustering.jit import Array, jit
from clustering.simd.functions import fused
from clustering.simd.vectors import CHUNK, load, load_chunk, splat, store

TILE = 2 * CHUNK  # rows scored at once
STEP = 4  # whitened coordinates found at once: eight sums keep both multipliers busy
_BATCH = 64  # rows of a component whose products are summed in registers
_NEGLIGIBLE = -25.0  # the log of a likelihood ratio, 1e-11, below which a component takes no share of a row
_SQUARINGS = 6
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))  # exact to 1e-16 on -25 / 2**6 to 0


def as_tiles(x: Array) -> Array:
    """Float64 rows as the scoring kernels take them."""
    tiles = np.empty((-(-len(x) // TILE), x.shape[1], TILE))
    _fill_tiles(x, tiles)
    return tiles


def as_table(factors: Array) -> Array:
    """Upper triangular factors (k, d, d) as `score_full` takes them."""
    k, d, _ = factors.shape
    padded = np.zeros((k, d, d + -d % STEP))
    padded[:, :, :d] = factors
    return padded.reshape(k, d, -1, STEP).transpose(0, 2, 1, 3).copy()


def no_sums(k: int, d: int, matrices: int) -> tuple[Array, Array, Array, Array]:
    """The sizes, sums, squares and scatter that `add_statistics` starts from."""
    width = d + -d % CHUNK
    return np.zeros(k), np.zeros((k, width)), np.zeros((k, width)), np.zeros((matrices, width, width))


@jit
def _fill_tiles(x: Array, tiles: Array) -> None:
    """tiles (t, d, TILE) = the rows of x (n, d), transposed, and then copies of the last."""
    for t in range(len(tiles)):
        for i in range(TILE):
            row = np.uint64(t * TILE + i if t * TILE + i < len(x) else len(x) - 1)
            for f in range(x.shape[1]):
                tiles[t, f, i] = x[row, f]


@jit
def score_full(tiles: Array, means: Array, table: Array, constants: Array, joint: Array) -> None:
    """joint (k, t * TILE) = constants - |(x - mean) U|² / 2, for each component's upper triangular U.

    table (k, steps, d, STEP) holds U's columns in groups, padded with zeros.
    """
    d = tiles.shape[1]
    for j in range(len(means)):
        for t in range(len(tiles)):
            low = high = splat(0.0)
            for step in range(table.shape[1]):
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0)
                for f in range(STEP * (step + 1) if STEP * (step + 1) < d else d):
                    at, mean = (t * d + f) * TILE, splat(means[j, f])
                    a, b = load(tiles, at) - mean, load(tiles, at + CHUNK) - mean
                    u0, u1 = splat(table[j, step, f, 0]), splat(table[j, step, f, 1])
                    u2, u3 = splat(table[j, step, f, 2]), splat(table[j, step, f, 3])
                    a0, b0 = fused(a, u0, a0), fused(b, u0, b0)
                    a1, b1 = fused(a, u1, a1), fused(b, u1, b1)
                    a2, b2 = fused(a, u2, a2), fused(b, u2, b2)
                    a3, b3 = fused(a, u3, a3), fused(b, u3, b3)
                low = low + (fused(a0, a0, a1 * a1) + fused(a2, a2, a3 * a3))
                high = high + (fused(b0, b0, b1 * b1) + fused(b2, b2, b3 * b3))
            at, constant = j * joint.shape[1] + t * TILE, splat(constants[j])
            store(joint, at, fused(low, splat(-0.5), constant))
            store(joint, at + CHUNK, fused(high, splat(-0.5), constant))


@jit
def score_diagonal(tiles: Array, means: Array, precisions: Array, constants: Array, joint: Array) -> None:
    """joint (k, t * TILE) = constants - sum(precisions * (x - mean)²) / 2, with precisions (k, d)."""
    d = tiles.shape[1]
    for t in range(len(tiles)):
        for j in range(len(means)):
            low = high = splat(0.0)
            for f in range(d):
                at, mean, precision = (t * d + f) * TILE, splat(means[j, f]), splat(precisions[j, f])
                a, b = load(tiles, at) - mean, load(tiles, at + CHUNK) - mean
                low, high = fused(a * precision, a, low), fused(b * precision, b, high)
            at, constant = j * joint.shape[1] + t * TILE, splat(constants[j])
            store(joint, at, fused(low, splat(-0.5), constant))
            store(joint, at + CHUNK, fused(high, splat(-0.5), constant))


@jit(inline=True)
def _exp(x: float) -> float:
    """For _NEGLIGIBLE <= x <= 0, to 1e-14. Unlike the C library's, it vectorises."""
    value = 0.0
    for coefficient in _EXP_SERIES:
        value = value * (x / 2**_SQUARINGS) + coefficient
    for _ in range(_SQUARINGS):
        value *= value
    return value


@jit
def to_odds(joint: Array, labels: Array, peaks: Array, totals: Array) -> None:
    """Turn each column of log-likelihoods (k, m) into likelihoods relative to its peak, and total them."""
    k, m = joint.shape
    for i in range(m):
        labels[i], peaks[i], totals[i] = 0, joint[0, i], 0.0
    for j in range(1, k):
        for i in range(m):
            value, peak, label = joint[j, i], peaks[i], labels[i]
            labels[i], peaks[i] = j if value > peak else label, value if value > peak else peak
    for j in range(k):
        for i in range(m):
            offset = joint[j, i] - peaks[i]
            odds = _exp(offset if offset > _NEGLIGIBLE else 0.0)
            joint[j, i] = odds = odds if offset > _NEGLIGIBLE else 0.0
            totals[i] += odds


@jit
def _add_products(offsets: Array, weighted: Array, count: int, scatter: Array, j: int) -> None:
    """scatter[j] += weighted' offsets over `count` rows, in squares of CHUNK up to the diagonal."""
    width = scatter.shape[2]
    for p in range(len(offsets)):
        for q in range(p + 1):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for i in range(count):
                offset = load(offsets, (q * _BATCH + i) * CHUNK)
                s0 = fused(offset, splat(weighted[p, i, 0]), s0)
                s1 = fused(offset, splat(weighted[p, i, 1]), s1)
                s2 = fused(offset, splat(weighted[p, i, 2]), s2)
                s3 = fused(offset, splat(weighted[p, i, 3]), s3)
                s4 = fused(offset, splat(weighted[p, i, 4]), s4)
                s5 = fused(offset, splat(weighted[p, i, 5]), s5)
                s6 = fused(offset, splat(weighted[p, i, 6]), s6)
                s7 = fused(offset, splat(weighted[p, i, 7]), s7)
            at = (j * width + p * CHUNK) * width + q * CHUNK
            for line in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(scatter, at, load(scatter, at) + line)
                at += width


@jit
def add_statistics(
    x: Array,
    odds: Array,
    scales: Array,
    means: Array,
    sizes: Array,
    sums: Array,
    squares: Array,
    scatter: Array,
) -> None:
    """Add each row of x (n, d) to each component, about its mean, with the weight odds (k, >= n) * scales (n,).

    sums and squares are (k, width), where width is d rounded up to a CHUNK. scatter is (k, width, width), or
    holds one matrix for all components, or none. Most rows have no share in most components, and cost nothing.
    """
    (n, d), width = x.shape, sums.shape[1]
    offsets, weighted = np.empty((width // CHUNK, _BATCH, CHUNK)), np.empty((width // CHUNK, _BATCH, CHUNK))
    members, shares = np.empty(n + 1, np.int64), np.empty(_BATCH)
    for j in range(len(means)):
        found = np.uint64(0)
        for i in range(n):
            members[found] = i
            found += np.uint64(odds[j, i] > 0)
        for lo in range(0, np.int64(found), _BATCH):
            count, size = _BATCH if lo + _BATCH < np.int64(found) else np.int64(found) - lo, 0.0
            for i in range(count):
                row = np.uint64(members[lo + i])
                shares[i] = odds[j, row] * scales[row]
                size += shares[i]
            sizes[j] += size
            for f in range(0, d, CHUNK):
                mean, first, second = load_chunk(means, j * d + f, d - f), splat(0.0), splat(0.0)
                for i in range(count):
                    offset = load_chunk(x, members[lo + i] * d + f, d - f) - mean
                    share = offset * splat(shares[i])
                    first, second = first + share, fused(share, offset, second)
                    store(offsets, f * _BATCH + i * CHUNK, offset)
                    store(weighted, f * _BATCH + i * CHUNK, share)
                store(sums, j * width + f, load(sums, j * width + f) + first)
                store(squares, j * width + f, load(squares, j * width + f) + second)
            if len(scatter):
                _add_products(offsets, weighted, count, scatter, j % len(scatter))
