"""The shortlists of `quantised`, bit for bit, in about half the time on processors that multiply bytes.

Rows and centres are rounded again, to 8 bits. Their products bound each score from below, and only the centres
that the bound leaves in the running are scored in 16 bits.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.quantised import (
    GROUP,
    ROWS,
    SPAN,
    Quantised,
    admit,
    fill_shortlists,
    group_of,
    prefetch_words,
    products,
    rounding,
    score_limit,
)
from clustering.simd.functions import at_most
from clustering.simd.vectors import LANES, LINE, greatest, load, multiply_add, scratch, splat, store
from clustering.simd.words import HALF_SUMS, MULTIPLIES_BYTES, as_floats, first_bit, whole_sums

_LARGEST = 90 if HALF_SUMS else 127  # of a byte
_ZERO = _LARGEST + 1  # where a row's unsigned bytes start
_MOST_FEATURES = 2**15  # so that a sum of bytes' products fits 32 bits, and those of all blocks a float32
_BLOCK = 128 if HALF_SUMS else _MOST_FEATURES  # features whose products are summed in integers
# The length of half a block in bytes, less what rounding may add. By Cauchy-Schwarz, a half sum fits 16 bits.
_HALF_LENGTH = 181 - 0.51 * (_BLOCK / 2) ** 0.5
_WORK_PER_PLACE = 2**15  # centres times features that repay scoring the rivals for one place in a shortlist
_RIVAL_COST = 16  # in centres' products
# These cover float32's rounding in both scores: of the squared lengths, of the slack, and underflow.
_SHRINK, _INFLATE, _UNDERFLOW = np.float32(1 - 2.0**-19), 1.001, np.float32(1e-37)
_FINITE = np.finfo(np.float32).max
# The facts of a row in bytes. A centre has a start for each block.
_STEP, _ERROR, _LENGTH, _SQUARE, _START = range(5)

_Rows: TypeAlias = tuple[Array, Array, Array]


class Centres(NamedTuple):
    """Ready to be searched."""

    rounded: Quantised
    packed: tuple[Array, Array, Array]
    bytes: Array
    """LANES to a panel, in fours. Empty where screening doesn't pay."""
    facts: Array
    """(facts, centres rounded up to whole panels)"""
    places: int
    error: float

    @staticmethod
    def of(rounded: Quantised, places: int) -> "Centres":
        """For shortlists of so many places. Any further ones need hold only centres within `score_limit`."""
        pays = rounded.words.size >= places * _WORK_PER_PLACE and rounded.words.shape[1] <= _MOST_FEATURES
        screened = rounded if MULTIPLIES_BYTES and pays else Quantised(*(field[:0] for field in rounded))
        panels, facts = _pack_bytes(*screened)
        return Centres(rounded, rounded.packed(), panels, facts, places, rounding(rounded.words.shape[1]))


class _Work(NamedTuple):
    """For the rows that are screened together."""

    bytes: Array
    facts: Array
    floors: Array
    rivals: Array
    """Pairs of a tile's place among the floors, and a bit for each of its centres that must be scored."""


@jit
def fill_screened(
    words: Array,
    scales: Array,
    squares: Array,
    rows: Array,
    centres: Centres,
    screen: bool,
    room: Array,
    found: Array,
    scores: Array,
) -> bool:
    """As `fill_shortlists`. Screening stops, and False is returned, where it leaves too many rivals."""
    done = 0
    if MULTIPLIES_BYTES:  # noqa: SIM102 (numba compiles no branch that a constant rules out)
        if screen and centres.facts.shape[1]:
            staged = np.zeros((ROWS, (words.shape[1] + 3) // 4 * 4), np.uint8)
            facts = np.empty((_START, ROWS), np.float32)
            work = _Work(staged, facts, room, np.empty((ROWS * SPAN // LANES + 1, 2), np.int64))
            done = _screen((words, scales, squares), rows, centres, work, found, scores)
    panels, factors, lengths = centres.packed
    fill_shortlists(
        words, scales, squares, rows[done:], panels, factors, lengths, room, found[done:], scores[done:]
    )
    return done == len(rows)


@jit(inline=True, borrow=True)
def _half_sums(values: Array, squared: bool) -> tuple[Any, Any]:
    """Over the first two of each four values, and over the others."""
    whole = later = np.int32(0)
    for f in range(len(values)):
        value = np.int32(values[f] * values[f] if squared else values[f])
        whole, later = np.int32(whole + value), np.int32(later + (value if np.int32(f) & 2 else 0))
    return np.int64(whole - later), np.int64(later)


@jit(fast=True, borrow=True)
def _to_bytes(row: Array, scale: float, square: float, zero: int, out: Array, facts: Array, at: int) -> None:
    peak = np.int16(1)
    for f in range(len(row)):
        peak = max(peak, max(row[f], np.int16(-row[f])))
    step, error, length = np.float32(peak / _LARGEST), np.float32(0), np.float32(0)
    for lo in range(0, len(row) if HALF_SUMS else 0, _BLOCK):
        step = max(step, np.float32(np.sqrt(max(_half_sums(row[lo : lo + _BLOCK], True))) / _HALF_LENGTH))
    shrink = np.float32(1) / step
    for f in range(len(row)):
        word = np.float32(row[f])
        byte = np.rint(word * shrink)
        out[f], off = np.int32(byte) + zero, word - step * byte
        error, length = error + off * off, length + word * word
    facts[_STEP, at], facts[_SQUARE, at] = step * scale, square * _SHRINK
    facts[_ERROR, at] = _INFLATE * scale * (np.sqrt(error) + 1e-6 * np.sqrt(length))
    facts[_LENGTH, at] = _INFLATE * scale * np.sqrt(length)


@jit
def _pack_bytes(words: Array, scales: Array, squares: Array) -> tuple[Array, Array]:
    size, width = (len(words) + LANES - 1) // LANES * LANES, (words.shape[1] + 3) // 4
    panels = np.zeros(size * width + LINE, np.int32)
    panels = panels[(LINE - np.intp(panels.ctypes.data) % LINE) // 4 :]
    count, own = _START + (4 * width + _BLOCK - 1) // _BLOCK, np.zeros(4 * width, np.uint8)
    facts = scratch(count * size, np.float32).reshape(count, size)
    fours, signed, starts = own.view(np.int32), own.view(np.int8), facts.view(np.int32)
    for j in range(len(words), size):
        facts[_SQUARE, j] = np.inf
    for j in range(len(words)):
        _to_bytes(words[j], scales[j], squares[j], 0, own, facts, j)
        for f in range(width):
            panels[j // LANES * LANES * width + j % LANES + f * LANES] = fours[f]
        for block in range(count - _START):
            first, later = _half_sums(signed[block * _BLOCK : (block + 1) * _BLOCK], False)
            first, later = -_ZERO * first, -_ZERO * later
            starts[_START + block, j] = (later << 16 | first & 0xFFFF) if HALF_SUMS else first + later
    return panels, facts


@jit(borrow=True)
def _screen(points: _Rows, rows: Array, centres: Centres, work: _Work, found: Array, scores: Array) -> int:
    """Returns how many rows were done. Each step takes many rows, so that their waits for memory overlap."""
    (words, scales, squares), size = points, centres.facts.shape[1]
    allowance = 0
    for lo in range(0, len(rows), ROWS):
        own, best, least = rows[lo : lo + ROWS], found[lo : lo + ROWS], scores[lo : lo + ROWS]
        for p, i in enumerate(own):
            prefetch_words(words, rows[min(lo + p + 2, len(rows) - 1)])
            _to_bytes(words[i], scales[i], squares[i], _ZERO, work.bytes[p], work.facts, p)
            for place in range(found.shape[1]):
                best[p, place], least[p, place] = 0, np.inf
        for first in range(0, size, SPAN):
            span = min(SPAN, size - first)
            _fill_floors(
                work.bytes[: len(own)], work.facts, centres.bytes, centres.facts, first, span, work.floors
            )
            if first == 0:
                _start_shortlists(points, own, centres, work.floors, span, best, least)
            tiles = _list_rivals(squares, own, centres, work, span, least)
            allowance += len(own) * span
            for tile in range(tiles):
                at, bits = work.rivals[min(tile + 2, tiles - 1)]
                prefetch_words(centres.rounded.words, first + np.uint32(at) % np.uint32(span) + first_bit(bits))
                at, bits = work.rivals[tile]
                row, j = divmod(np.uint32(at), np.uint32(span))
                while bits:
                    centre, bits = first + j + first_bit(bits), bits & (bits - 1)
                    if (allowance := allowance - _RIVAL_COST) < 0:
                        return lo
                    score = _score(points, own[row], centres.rounded, centre)
                    if _precedes(score, centre, best, least, row, found.shape[1] - 1):
                        _insert(best, least, row, found.shape[1] - 1, centre, score)
    return len(rows)


@jit(borrow=True)
def _fill_floors(
    staged: Array, facts: Array, panels: Array, theirs: Array, first: int, span: int, room: Array
) -> None:
    """With x' and c' for the bytes, |x·c - x'·c'| is at most |x - x'| |c'| + |x| |c - c'|."""
    size = theirs.shape[1]
    for j in range(first, first + span, LANES):
        for p in range(0, len(staged), GROUP):
            group = group_of(p, len(staged))
            sums = _block_sums(staged, group, panels, theirs, j, 0)
            for block in range(1, len(theirs) - _START if HALF_SUMS else 1):
                a, b, c, e, g, h = _block_sums(staged, group, panels, theirs, j, block)
                sums = sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + e, sums[4] + g, sums[5] + h
            steps, errors = load(theirs, _STEP * size + j), load(theirs, _ERROR * size + j)
            ends = steps, errors, load(theirs, _LENGTH * size + j) + errors, load(theirs, _SQUARE * size + j)
            at = p * span + j - first
            store(room, at, _floors(sums[0], ends, facts, group[0]))
            store(room, at + span, _floors(sums[1], ends, facts, group[1]))
            store(room, at + 2 * span, _floors(sums[2], ends, facts, group[2]))
            store(room, at + 3 * span, _floors(sums[3], ends, facts, group[3]))
            store(room, at + 4 * span, _floors(sums[4], ends, facts, group[4]))
            store(room, at + 5 * span, _floors(sums[5], ends, facts, group[5]))


@jit(inline=True, borrow=True)
def _block_sums(staged: Array, group: tuple[int, ...], panels: Array, theirs: Array, j: int, block: int) -> Any:
    d, lo, start = staged.shape[1], block * _BLOCK, load(theirs, (_START + block) * theirs.shape[1] + j)
    a, b, c, e, g, h = products(staged, group, panels, j * d // 4, start, lo, min(lo + _BLOCK, d))
    return _floats(a), _floats(b), _floats(c), _floats(e), _floats(g), _floats(h)


@jit(inline=True, borrow=True)
def _floats(sums: Any) -> Any:
    return as_floats(whole_sums(sums))


@jit(inline=True, borrow=True)
def _floors(sums: Any, centres: tuple[Any, ...], facts: Array, p: int) -> Any:
    (steps, errors, lengths, squares), at = centres, np.uint64(p)
    most = multiply_add(errors, splat(facts[_LENGTH, at]), lengths * splat(facts[_ERROR, at]))
    most = multiply_add(sums * steps, splat(facts[_STEP, at]), most)
    floors = multiply_add(most, splat(np.float32(-2)), squares + splat(facts[_SQUARE, at] - _UNDERFLOW))
    return greatest(floors, splat(np.float32(0)))


@jit(borrow=True)
def _start_shortlists(
    points: _Rows, rows: Array, centres: Centres, floors: Array, span: int, found: Array, scores: Array
) -> None:
    """With the centres of least floors, which rule out most of the rest."""
    for p in range(len(rows)):
        admit(floors, p * span, span, 0, centres.places, found, scores, np.uint64(p))
    for p, i in enumerate(rows):
        for place in range(centres.places):
            if scores[p, place] < np.inf:
                centre = found[p, place]
                _insert(found, scores, p, place, centre, _score(points, i, centres.rounded, centre))


@jit(borrow=True)
def _list_rivals(squares: Array, rows: Array, centres: Centres, work: _Work, span: int, scores: Array) -> int:
    """Counts the tiles that hold any."""
    tiles, spare = 0, scores.shape[1] > centres.places
    for p, i in enumerate(rows):
        score = scores[p, centres.places - 1]
        limit = score_limit(score, squares[i], centres.error) * _INFLATE if spare else score
        limits = splat(np.float32(limit if limit < _FINITE else _FINITE))
        for at in range(p * span, (p + 1) * span, LANES):
            bits = at_most(load(work.floors, at), limits)
            work.rivals[np.uint64(tiles), 0], work.rivals[np.uint64(tiles), 1] = at, bits
            tiles += bits != 0
    return tiles


@jit(inline=True, borrow=True)
def _score(points: _Rows, row: int, centres: Quantised, centre: int) -> Any:
    """In the order of operations of `quantised`."""
    (words, scales, squares), i, j = points, np.uint64(row), np.uint64(centre)
    product = np.float32(_dot(words[i], centres.words[j]))
    score = centres.squares[j] + squares[i] - product * (np.float32(2) * centres.scales[j]) * scales[i]
    return score if score > 0 else np.float32(0)


@jit(inline=True, borrow=True)
def _precedes(score: float, centre: int, found: Array, scores: Array, p: int, place: int) -> bool:
    return score < scores[p, place] or (score == scores[p, place] and centre < found[p, place])


@jit(inline=True, borrow=True)
def _insert(found: Array, scores: Array, p: int, place: int, centre: int, score: float) -> None:
    """In place of what is at `place`, or before it."""
    while place and _precedes(score, centre, found, scores, p, place - 1):
        found[p, place], scores[p, place] = found[p, place - 1], scores[p, place - 1]
        place -= 1
    found[p, place], scores[p, place] = centre, score


@jit(inline=True, borrow=True)
def _dot(one: Array, other: Array) -> np.int32:
    total = np.int32(0)
    for f in range(len(one)):
        total = np.int32(total + np.int32(one[f]) * np.int32(other[f]))
    return total
