"""Rows rounded to 16-bit integers, and each one's few nearest centres among such rows.

Every row has a scale of its own, so a wild one costs the others no precision. The products are exact and each
score is rounded in a fixed order, so a shortlist is the same on every processor.
"""

from typing import Any, NamedTuple

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.nearest import frozen
from clustering.simd.functions import at_most
from clustering.simd.vectors import (
    AHEAD,
    CHUNK,
    LANES,
    LINE,
    greatest,
    least,
    load,
    load_chunk,
    prefetch,
    scratch,
    splat,
    store,
    total,
)
from clustering.simd.words import add_products, as_floats, first_bit, least_value, per_lane

_LENGTH = 32_000.0  # of a row in words: each fits 16 bits, and by Cauchy-Schwarz a dot product fits 32
_LARGEST_SQUARE, _LEAST_SQUARE = 1e30, 1e-40  # beyond these, float32 holds no score: a row is at infinity, or 0
_FLOAT_ERROR, _UNDERFLOW = 2.0**-21, 1e-18  # of a score, over (|x| + |c|)²; and of a distance
GROUP = 6  # rows multiplied at once: twelve registers of sums
ROWS, SPAN = 16 * GROUP, 512  # rows and centres whose scores are held at a time, in the second-level cache


class Quantised(NamedTuple):
    """Row i stands for origin + unit * scales[i] * words[i]."""

    words: Array
    """(n, d rounded up to even) int16."""
    scales: Array
    squares: Array
    """Each row's squared length, in units. Like the scales, float32."""

    @staticmethod
    def empty(n: int, d: int) -> "Quantised":
        return Quantised(np.empty((n, d + d % 2), np.int16), np.empty(n, np.float32), np.empty(n, np.float32))

    @staticmethod
    def of(x: Array, origin: Array | None = None, unit: float = 1.0) -> "Quantised":
        rounded = Quantised.empty(*x.shape)
        quantise(frozen(x), np.zeros(x.shape[1]) if origin is None else np.array(origin), unit, *rounded)
        return rounded

    def take(self, positions: Array) -> "Quantised":
        return Quantised(*(field.take(positions, axis=0) for field in self))

    def points(self) -> Array:
        """As float64, in units about the origin."""
        return self.words * self.scales[:, None].astype(np.float64)

    def put(self, positions: Array | slice, rows: "Quantised") -> None:
        for field, values in zip(self, rows, strict=True):
            field[positions] = values

    def packed(self) -> tuple[Array, Array, Array]:
        """As centres for `fill_shortlists`."""
        return pack(*self, np.arange(len(self.words), dtype=np.int32))


def rounding(d: int) -> float:
    """The most that quantising moves a row, as a share of its distance from the origin."""
    return 1.01 * (np.sqrt(d) / 2 / _LENGTH)


@jit(inline=True)
def score_limit(score: float, length: float, error: float) -> float:
    """A centre that scores above this is farther than the one with `score`, from a row of that squared length.

    Quantising changes a distance by at most error (|x| + |c|), and |c| <= |x| + distance.
    """
    reach = 2 * np.sqrt(np.float64(length))
    rounded = np.sqrt(score + 2 * _FLOAT_ERROR * (reach * reach + 2 * score))
    distance = (rounded + 2.1 * error * (reach + rounded)) + _UNDERFLOW
    return distance * distance + _FLOAT_ERROR * (reach + distance) * (reach + distance)


@jit
def quantise(x: Array, origin: Array, unit: float, words: Array, scales: Array, squares: Array) -> None:
    d = x.shape[1]
    offsets, shrink = scratch(d + CHUNK, np.float64), splat(1 / unit)
    for i in range(len(x)):
        sums = splat(0.0)
        for f in range(0, d, CHUNK):
            prefetch(x, i * d + f + AHEAD)
            offset = (load_chunk(x, i * d + f, d - f) - load_chunk(origin, f, d - f)) * shrink
            store(offsets, f, offset)
            sums = sums + offset * offset
        square, row = total(sums), words[i]
        if not _LEAST_SQUARE < square < _LARGEST_SQUARE:
            for f in range(len(row)):
                row[f] = 0
            scales[i], squares[i] = 0, 0 if square <= _LEAST_SQUARE else np.inf
            continue
        scales[i] = np.sqrt(square) / _LENGTH
        stretch, length = 1 / np.float64(scales[i]), np.int32(0)
        for f in range(len(row)):
            word = np.int32(np.rint(offsets[f] * stretch))
            row[f], length = word, np.int32(length + word * word)
        squares[i] = length / (stretch * stretch)


@jit
def score_room() -> Array:
    return scratch(ROWS * SPAN, np.float32)


@jit
def pack(words: Array, scales: Array, squares: Array, chosen: Array) -> tuple[Array, Array, Array]:
    """The chosen centres, LANES to a panel, with their words in pairs; twice their scales; their squares."""
    pairs, size = words.view(np.int32), (len(chosen) + LANES - 1) // LANES * LANES
    width = pairs.shape[1]
    panels = np.empty(size * width + LINE, np.int32)
    panels = panels[(LINE - np.intp(panels.ctypes.data) % LINE) // 4 :]
    factors, lengths = scratch(size, np.float32), scratch(size, np.float32)
    for j in range(size):
        centre = chosen[j if j < len(chosen) else 0]
        factors[j], lengths[j] = 2 * scales[centre], squares[centre] if j < len(chosen) else np.inf
        at, source = j // LANES * LANES * width + j % LANES, pairs[centre]
        for f in range(width):
            panels[np.uint64(at + f * LANES)] = source[f]
    return panels, factors, lengths


@jit(borrow=True)
def fill_shortlists(
    words: Array,
    scales: Array,
    squares: Array,
    rows: Array,
    panels: Array,
    factors: Array,
    lengths: Array,
    room: Array,
    found: Array,
    scores: Array,
) -> None:
    """found and scores (len(rows), m): places among the packed centres, the earliest first on a tie.

    Where there are too few centres at a finite distance, the rest is place 0 at infinity.
    """
    for p in range(len(rows)):
        for place in range(found.shape[1]):
            found[p, place], scores[p, place] = 0, np.inf
    for lo in range(0, len(rows), ROWS):
        hi = min(lo + ROWS, len(rows))
        for first in range(0, len(factors), SPAN):
            span = min(SPAN, len(factors) - first)
            fill_scores(words, scales, squares, rows, lo, hi, panels, factors, lengths, first, span, room)
            for p in range(lo, hi):
                admit(room, (p - lo) * span, span, first, found.shape[1], found, scores, np.uint64(p))


@jit(borrow=True)
def fill_scores(
    words: Array,
    scales: Array,
    squares: Array,
    rows: Array,
    lo: int,
    hi: int,
    panels: Array,
    factors: Array,
    lengths: Array,
    first: int,
    span: int,
    room: Array,
) -> None:
    """room (hi - lo, span) = the squared distances from rows[lo:hi] to the packed centres from `first` on."""
    d = words.shape[1]
    for j in range(first, first + span, LANES):
        for p in range(lo, hi, GROUP):
            for ahead in range(p + GROUP, min(p + 2 * GROUP, len(rows)) if j == 0 else 0):
                prefetch_words(words, rows[ahead])
            group = _group(rows, p)
            a, b, c, e, g, h = products(words, group, panels, j * d // 2, splat(np.float32(0)), 0, d)
            ends, at = (load(factors, j), load(lengths, j)), (p - lo) * span + j - first
            store(room, at, _scores(a, ends, scales, squares, group[0]))
            store(room, at + span, _scores(b, ends, scales, squares, group[1]))
            store(room, at + 2 * span, _scores(c, ends, scales, squares, group[2]))
            store(room, at + 3 * span, _scores(e, ends, scales, squares, group[3]))
            store(room, at + 4 * span, _scores(g, ends, scales, squares, group[4]))
            store(room, at + 5 * span, _scores(h, ends, scales, squares, group[5]))


@jit
def fill_projections(
    words: Array, scales: Array, rows: Array, panels: Array, factors: Array, out: Array
) -> None:
    """out (len(rows), axes) = these rows' dot products with the packed axes."""
    sums, d = scratch(GROUP * LANES, np.float32), words.shape[1]
    for p in range(0, len(rows), GROUP):
        group = _group(rows, p)
        for j in range(0, out.shape[1], LANES):
            for place, tile in enumerate(
                products(words, group, panels, j * d // 2, splat(np.float32(0)), 0, d)
            ):
                store(sums, place * LANES, as_floats(tile) * load(factors, j) * splat(scales[group[place]]))
            for place in range(min(GROUP, len(rows) - p)):
                row = out[p + place]
                for lane in range(min(LANES, len(row) - j)):
                    row[np.uint64(j + lane)] = sums[np.uint64(place * LANES + lane)] / np.float32(2)


@jit(inline=True, borrow=True)
def prefetch_words(words: Array, i: int) -> None:
    for f in range(0, words.shape[1], LINE // 2):
        prefetch(words, np.intp(i) * words.shape[1] + f)


@jit(inline=True, borrow=True)
def group_of(p: int, count: int) -> tuple[int, ...]:
    """The last of `count` rows stands in for any beyond it."""
    last = count - 1
    return p, min(p + 1, last), min(p + 2, last), min(p + 3, last), min(p + 4, last), min(p + 5, last)


@jit(inline=True, borrow=True)
def _group(rows: Array, p: int) -> tuple[Any, ...]:
    a, b, c, e, g, h = group_of(p, len(rows))
    return (
        np.intp(rows[a]),
        np.intp(rows[b]),
        np.intp(rows[c]),
        np.intp(rows[e]),
        np.intp(rows[g]),
        np.intp(rows[h]),
    )


@jit(inline=True, borrow=True)
def products(
    words: Array, group: tuple[int, ...], panels: Array, at: int, start: Any, lo: int, hi: int
) -> tuple[Any, ...]:
    """Of a group of rows with the panel `at`, over the features lo to hi, added to `start`."""
    d, at = words.shape[1], at + lo // per_lane(words) * LANES
    a = b = c = e = g = h = start
    for f in range(lo, hi, per_lane(words)):
        a = add_products(a, panels, at, words, group[0] * d + f)
        b = add_products(b, panels, at, words, group[1] * d + f)
        c = add_products(c, panels, at, words, group[2] * d + f)
        e = add_products(e, panels, at, words, group[3] * d + f)
        g = add_products(g, panels, at, words, group[4] * d + f)
        h = add_products(h, panels, at, words, group[5] * d + f)
        at += LANES
    return a, b, c, e, g, h


@jit(inline=True, borrow=True)
def _scores(sums: Any, centres: tuple[Any, Any], scales: Array, squares: Array, i: int) -> Any:
    """|x|² + |c|² - 2 x·c, and at least 0."""
    (factors, lengths), scale, square = centres, scales[np.uint64(i)], squares[np.uint64(i)]
    return greatest(lengths + splat(square) - as_floats(sums) * factors * splat(scale), splat(np.float32(0)))


@jit(inline=True, borrow=True)
def admit(
    room: Array, at: int, span: int, first: int, places: int, found: Array, scores: Array, p: int
) -> None:
    """Move the least of a span's scores into the first places of row p's shortlist, while they belong there."""
    last = places - 1
    for _ in range(places):
        lows = load(room, at)
        for j in range(LANES, span, LANES):
            lows = least(lows, load(room, at + j))
        score = least_value(lows)
        if not score < scores[p, last]:
            return
        where = 0
        for j in range(span - LANES, -1, -LANES):  # to the end, as a branch here would be mispredicted
            bits = at_most(load(room, at + j), splat(score))
            where = j + first_bit(bits) if bits else where
        room[np.uint64(at + where)], place = np.inf, last
        while place and scores[p, place - 1] > score:
            found[p, place], scores[p, place] = found[p, place - 1], scores[p, place - 1]
            place -= 1
        found[p, place], scores[p, place] = first + where, score
