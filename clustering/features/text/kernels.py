"""Cutting text into words, and words into hashed terms. Text is an array of code points."""

import numpy as np

from clustering.jit import Array, jit

# A character parts words, is a letter of one, or belongs to a script that leaves no spaces.
BLANK, LETTER, UNSPACED = 0, 1, 2
SHORTEST_GRAM, LONGEST_GRAM = 3, 5
LONGEST_WORD = 24  # only so much of a word is cut into n-grams: the rest is a link or a code
_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # FNV-1a


@jit(inline=True, borrow=True)
def _hashed(points: Array, lo: int, hi: int) -> np.uint64:
    value = _BASIS
    for i in range(lo, hi):
        value = (value ^ np.uint64(points[i])) * _PRIME
    return value


@jit
def _grown(hashes: Array, count: int) -> Array:
    """An open-address table of the first `count` hashes, with room for as many again."""
    size = 1024
    while size < 4 * count:
        size *= 2
    table = np.full(size, -1, np.int32)
    for word in range(count):
        slot = np.int64(hashes[word] >> np.uint64(33)) & (size - 1)
        while table[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        table[slot] = word
    return table


@jit
def count_words(points: Array, ends: Array, classes: Array) -> tuple[Array, Array, Array, Array]:
    """The texts' words as a CSR matrix (counts, words, row starts), and each word's first (start, stop).

    Words are numbered as they appear. In an unspaced script, each character and each pair is a word.
    """
    room = 2 * len(points) + 1  # pages that are never written cost nothing
    counts, words, starts = (
        np.empty(room, np.float32),
        np.empty(room, np.int32),
        np.zeros(len(ends) + 1, np.int64),
    )
    hashes, places, latest = np.empty(room, np.uint64), np.empty((room, 2), np.int64), np.empty(room, np.int64)
    table, known, filled, at = _grown(hashes, 0), 0, 0, 0
    for row in range(len(ends)):
        end, paired = ends[row], False
        while at < end:
            lo, kind = at, classes[points[at]]
            hi = at + 1
            if kind == LETTER:
                while hi < end and classes[points[hi]] == LETTER:
                    hi += 1
            paired = kind == UNSPACED and not paired and hi < end and classes[points[hi]] == UNSPACED
            if paired:
                hi += 1
            else:
                at = hi
            if kind == BLANK:
                continue
            value, mask = _hashed(points, lo, hi) * _PRIME, len(table) - 1
            slot = np.int64(value >> np.uint64(33)) & mask
            while table[slot] >= 0 and hashes[table[slot]] != value:
                slot = (slot + 1) & mask
            word = table[slot]
            if word < 0:
                word, known = known, known + 1
                table[slot], hashes[word], latest[word] = word, value, -1
                places[word, 0], places[word, 1] = lo, hi
                if 2 * known > len(table):
                    table = _grown(hashes, known)
            if latest[word] >= starts[row]:
                counts[latest[word]] += 1
            else:
                counts[filled], words[filled], latest[word] = 1, word, filled
                filled += 1
        starts[row + 1] = filled
    return counts[:filled].copy(), words[:filled].copy(), starts, places[:known].copy()


@jit
def hash_terms(points: Array, places: Array, classes: Array) -> tuple[Array, Array]:
    """For each word its own hash, and then those of its n-grams with a space at either end; and row starts."""
    lengths = np.minimum(places[:, 1] - places[:, 0], LONGEST_WORD)
    terms = np.empty((lengths.sum() + len(places)) * (LONGEST_GRAM - SHORTEST_GRAM + 1), np.uint64)
    starts, spaced, filled = np.zeros(len(places) + 1, np.int64), np.empty(LONGEST_WORD + 2, points.dtype), 0
    for word in range(len(places)):
        lo, length = places[word, 0], lengths[word]
        terms[filled] = ~_hashed(points, lo, places[word, 1])
        filled += 1
        if classes[points[lo]] == LETTER:
            spaced[0] = spaced[length + 1] = 32
            for i in range(length):
                spaced[i + 1] = points[lo + i]
            for size in range(SHORTEST_GRAM, LONGEST_GRAM + 1):
                for first in range(length + 3 - size):
                    terms[filled] = _hashed(spaced, first, first + size)
                    filled += 1
        starts[word + 1] = filled
    return terms[:filled], starts


@jit(borrow=True)
def add_words(counts: Array, words: Array, starts: Array, vectors: Array, out: Array) -> None:
    """out (texts, d) += the vectors (words, d) of each text's words, in its own order. Repeats are damped."""
    for row in range(len(out)):
        total = out[row]
        for i in range(starts[row], starts[row + 1]):
            share, vector = np.sqrt(counts[i]), vectors[words[i]]
            for j in range(len(total)):
                total[j] += share * vector[j]


@jit(borrow=True)
def scale_rows(vectors: Array, length: float) -> None:
    for row in range(len(vectors)):
        vector, square = vectors[row], 0.0
        for j in range(len(vector)):
            square += np.float64(vector[j]) ** 2
        scale = np.float32(length / np.sqrt(square) if square > 0 else 0)
        for j in range(len(vector)):
            vector[j] *= scale
