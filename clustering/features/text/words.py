"""The words of a text column, in any script, without regard to letter case or width."""

import functools
import sys
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.features.text.kernels import BLANK, LETTER, UNSPACED, count_words, hash_terms
from clustering.jit import Array

MOST_CHARACTERS = 20_000  # of a text: its subject is plain by then
PHRASE_WORDS, SENTENCE_WORDS = 3, 4  # on average, for a column to be prose
MANY_TEXTS = 20  # so few distinct ones are categories, however long
# Thai and Lao, Myanmar, Khmer, kana, and the Han ideographs.
_UNSPACED = ((0x0E00, 0x0F00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000))
_TABULATED = 0x10000
_RARE_IDEOGRAPHS = slice(0x20000, 0x32000)


class Counted(NamedTuple):
    counts: Any
    """A CSR matrix of texts by distinct words."""
    points: Array
    places: Array
    """Where in the code points each word first stands."""

    def spelt(self, word: int) -> str:
        return "".join(map(chr, self.points[slice(*self.places[word])]))

    def terms(self) -> tuple[Array, Array]:
        """The hashes of each word and of its character n-grams, and where each word's start."""
        return hash_terms(self.points, self.places, _classes())


def as_text(column: pa.ChunkedArray | pa.Array) -> pa.LargeStringArray:
    """A missing text is an empty one."""
    text = column.cast(pa.large_string()).fill_null("")
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    long = (pc.max(pc.binary_length(text)).as_py() or 0) > MOST_CHARACTERS
    return pc.utf8_slice_codeunits(text, 0, MOST_CHARACTERS) if long else text


def count(column: pa.ChunkedArray | pa.Array) -> Counted:
    from scipy.sparse import csr_array

    text = as_text(column)
    plain = pc.all(pc.string_is_ascii(text)).as_py() is not False
    text = pc.ascii_lower(text) if plain else pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    ends = np.cumsum((pc.binary_length if plain else pc.utf8_length)(text).to_numpy(), dtype=np.int64)
    whole = pc.binary_join(pa.LargeListArray.from_arrays([0, len(text)], text), pa.scalar("", text.type))[0]
    points = np.frombuffer(whole.as_py().encode("utf-32-le"), np.uint32)
    counts, words, starts, places = count_words(points, ends, _classes())
    return Counted(csr_array((counts, words, starts), (len(text), len(places))), points, places)


def is_unspaced(character: str) -> bool:
    return bool(_classes()[ord(character)] == UNSPACED)


def mean_words(texts: Iterable[str]) -> float:
    """Between spaces; in a script without them, a word is about two characters."""
    lengths = [len(t.split()) + (0 if t.isascii() else sum(map(is_unspaced, t[:200])) / 2) for t in texts]
    return sum(lengths) / max(len(lengths), 1)


@functools.cache
def _classes() -> Array:
    classes = np.full(sys.maxunicode + 1, BLANK, np.uint8)
    classes[:_TABULATED] = [LETTER * (unicodedata.category(chr(i))[0] in "LMN") for i in range(_TABULATED)]
    for lo, hi in _UNSPACED:
        classes[lo:hi] *= UNSPACED
    classes[_RARE_IDEOGRAPHS] = UNSPACED
    return classes
