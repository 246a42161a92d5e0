"""Each column's weight, mean and deviation, with the same bits for any blocks, row order and processor.

A last digit in a column's scale decides how tied distances break. So sums are kept to some thirty digits, as
pairs of floats (Dekker, 1971), and rounded once. `moments` is (columns, 3, 2): the weight, the mean, and the
sum of squares about the mean, each as a pair.
"""

from typing import Any, TypeAlias

import numpy as np

from clustering.jit import Array, jit
from clustering.simd.functions import absolute, fused, if_above
from clustering.simd.vectors import CHUNK, load_chunk, splat, total

Pair: TypeAlias = tuple[float, float]

# Exact results are often halfway between two floats, where the pair's own error would pick the side.
_NUDGE = 2.0**-66
_NO_MEAN = 2.0**-48  # of the deviation: a smaller mean is 0, give or take the pair's error


@jit
def _plus(a: Pair, b: Pair) -> Pair:
    high = a[0] + b[0]
    part = high - a[0]
    low = (a[0] - (high - part)) + (b[0] - part) + a[1] + b[1]
    return high + low, low - (high + low - high)


@jit
def _minus(a: Pair, b: Pair) -> Pair:
    return _plus(a, (-b[0], -b[1]))


@jit
def _times(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, fused(a[0], b[0], -high) + a[0] * b[1] + a[1] * b[0]


@jit
def _over(a: Pair, b: Pair) -> Pair:
    high = a[0] / b[0]
    return high, _minus(a, _times((high, 0.0), b))[0] / b[0]


@jit(borrow=True)
def _absorb(into: Array, weight: Pair, mean: Pair, squares: Pair) -> None:
    """Merge into one column's moments, as in Chan, Golub and LeVeque (1979)."""
    if weight[0] > 0:
        old_weight, old_mean = (into[0, 0], into[0, 1]), (into[1, 0], into[1, 1])
        both = _plus(old_weight, weight)
        if old_weight[0] > 0:
            offset = _minus(mean, old_mean)
            step = _times(offset, _over(weight, both))
            between = _times(_times(step, offset), old_weight)
            mean, squares = _plus(old_mean, step), _plus(_plus(squares, between), (into[2, 0], into[2, 1]))
        for i, pair in enumerate((both, mean, squares)):
            into[i, 0], into[i, 1] = pair


@jit(inline=True)
def _add_product(sums: tuple[Any, Any], a: Any, b: Any) -> tuple[Any, Any]:
    """sums[0] starts far above all the products, so its rise is exact, and sums[1] takes what it missed."""
    high = fused(a, b, sums[0])
    return high, sums[1] + fused(a, b, sums[0] - high)


@jit(inline=True)
def _total(sums: tuple[Any, Any], start: Any) -> Pair:
    return _plus((total(sums[0] - start), 0.0), (total(sums[1]), 0.0))


@jit(borrow=True)
def fill_moments(tile: Array, w: Array, low: Array, high: Array, moments: Array, missing: Array) -> None:
    """From a tile (columns, rows) whose weighted values lie from low to high. `moments` starts as zeros."""
    n, zero, one = len(w), splat(0.0), splat(1.0)
    weighted_rows = 0
    for i in range(n):
        weighted_rows += w[i] != 1
    whole = 0.0
    for weight in w:  # a kernel with w.sum() would load SciPy
        whole += weight
    ceiling, plain = (4 * whole, 0) if weighted_rows else (4.0 * n, n // CHUNK * CHUNK)
    for f in range(len(tile)):
        # Where an offset would cancel, subtracting it is exact (Sterbenz, 1974).
        origin = low[f] if 2 * (high[f] - low[f]) < abs(low[f]) else 0.0
        reach = max(abs(low[f] - origin), abs(high[f] - origin))
        starts = splat(ceiling), splat(ceiling * reach), splat(ceiling * reach * reach)
        firsts, seconds, absent = (starts[1], zero), (starts[2], zero), zero
        for i in range(0, plain, CHUNK):  # the next loop, at half the cost where every weight is 1
            values = load_chunk(tile, f * n + i, CHUNK) - splat(origin)
            absent = if_above(absolute(values), zero - one, absent, absent + one)
            values = if_above(absolute(values), zero - one, values, zero)
            firsts, seconds = _add_product(firsts, one, values), _add_product(seconds, values, values)
        weights = starts[0], splat(plain / CHUNK) - absent
        for i in range(plain, n, CHUNK):
            values = load_chunk(tile, f * n + i, n - i) - splat(origin)
            present = if_above(absolute(values), zero - one, one, zero)
            values, share = if_above(present, zero, values, zero), load_chunk(w, i, n - i)
            weighted, absent = share * values, absent + (one - present)
            weights, firsts = _add_product(weights, share, present), _add_product(firsts, share, values)
            rough, fine = _add_product(seconds, weighted, values)
            seconds = rough, fused(fused(share, values, zero - weighted), values, fine)
        weight, first = _total(weights, starts[0]), _total(firsts, starts[1])
        shift, missing[f] = _over(first, weight), total(absent)
        squares = _minus(_total(seconds, starts[2]), _times(first, shift))
        _absorb(moments[f], weight, _plus(shift, (origin, 0.0)), squares)


@jit(borrow=True)
def add_moments(into: Array, moments: Array) -> None:
    for f in range(len(into)):
        m = moments[f]
        _absorb(into[f], (m[0, 0], m[0, 1]), (m[1, 0], m[1, 1]), (m[2, 0], m[2, 1]))


def rounded(moments: Array) -> tuple[Array, Array, Array]:
    """Each column's weight, mean and standard deviation. Values too large to square leave NaN."""
    with np.errstate(all="ignore"):
        weight, mean, squares = (moments[..., 0] + (moments[..., 1] + _NUDGE * moments[..., 0])).T
        std = np.sqrt(np.maximum(squares, 0) / np.where(weight > 0, weight, 1))
    return weight, np.where(abs(mean) < _NO_MEAN * std, 0, mean), std
