"""Text as features without a model: TF-IDF of words and character n-grams, and a truncated SVD of that.

This is latent semantic analysis (Deerwester and others, 1990), solved on a sample that one pass draws. A text's
terms are the product of two sparse matrices, texts by words and words by terms, so n-grams are cut and
projected once for each distinct word of a block, and a text costs only the sum of its words' vectors.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import add, generator, spans, stream, uniforms
from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features.arrow import row_weights
from clustering.features.text.encoder import TextEncoder
from clustering.features.text.kernels import add_words
from clustering.features.text.words import Counted, as_text, count
from clustering.jit import Array
from clustering.summaries.rounding import coarse

DIMENSIONS = 100
_SAMPLE_TEXTS, _SAMPLE_BYTES = 30_000, 2**24
_MOST_TERMS = 2**15  # the commonest; each takes two bytes a dimension in the model
_GRAM_WEIGHT = 3.0  # of a word's n-grams together, beside the word: they match its other forms and misspellings
_RARITY_POWER = 1.5  # of the inverse document frequency. An SVD favours common terms, and this offsets it
_SPARE, _ROUNDS = 20, 3  # of the subspace iteration (Halko, Martinsson and Tropp, 2011)
_NO_VARIANCE = 1e-10  # of the strongest direction's
_PIECE_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class Latent(TextEncoder):
    terms: Array
    """Ascending hashes."""
    rarities: Array
    axes: Array
    """(terms, features), in float16, whose rounding hides that of the solver."""

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def write(self, block: pa.Table, start: int, out: Array) -> None:
        axes = self.axes.astype(np.float32)
        for lo, hi in spans(len(out), _PIECE_ROWS):
            counted = count(block[self.name].slice(lo, hi - lo))
            words = _words_by_terms(counted, self.terms, self.rarities).astype(np.float32) @ axes
            counts, sums = counted.counts, np.zeros((hi - lo, self.width), np.float32)
            add_words(counts.data, counts.indices, counts.indptr, words, sums)
            self.write_directions(sums, out[lo:hi])


def fit_latent(
    table: Table, name: str, factor: float, dimensions: int, weight: str | None, total: float
) -> Latent:
    """`total` is the table's weight."""
    texts, w = _sample(table, name, weight, total)
    counted = count(texts)
    terms, rarities = _vocabulary(counted, w)
    if not len(terms):
        raise InputError(f'Column "{name}" is text, but holds no words. Leave it out.')
    words, spelling = counted.counts.astype(float).sqrt(), _words_by_terms(counted, terms, rarities)
    # A text's length among the terms, were its words to share none.
    lengths = np.sqrt(words.power(2) @ spelling.power(2).sum(axis=1))
    words.data *= np.repeat(np.sqrt(w) / np.where(lengths > 0, lengths, 1), np.diff(words.indptr))
    return Latent(name, factor, terms, rarities, _axes(words, spelling, dimensions).astype(np.float16))


def _sample(table: Table, name: str, weight: str | None, total: float) -> tuple[pa.Array, Array]:
    """Texts drawn by weight, fewer if they are long, and what each stands for."""
    size = table.blocks.reduce(_size, add, name)
    wanted = min(_SAMPLE_TEXTS, _SAMPLE_BYTES * table.n_rows / max(size, 1))
    rate = np.inf if table.n_rows <= wanted else wanted / float(coarse(np.array(total)))
    texts, weights = table.blocks.reduce(_draw, add, table.starts, name, weight, rate)
    w = np.concatenate(weights)
    return pa.concat_arrays(texts), coarse(w / w.mean())


def _size(block: pa.Table, name: str) -> int:
    return pc.sum(pc.binary_length(as_text(block[name]))).as_py() or 0


def _draw(
    block: pa.Table, start: int, name: str, weight: str | None, rate: float
) -> tuple[list[Any], list[Array]]:
    w = row_weights(block, weight, start)
    w = np.ones(len(block)) if w is None else w
    drawn = np.flatnonzero(uniforms(stream(0, "texts"), start, len(w)) / rate < w)
    return [as_text(block[name]).take(drawn)], [np.maximum(w[drawn], 1 / rate)]


def _vocabulary(counted: Counted, w: Array) -> tuple[Array, Array]:
    """The terms that recur (or all, if none does), and their inverse document frequencies."""
    hashes, starts = counted.terms()
    terms, places = np.unique(hashes, return_inverse=True)
    words, sizes = counted.counts, np.diff(counted.counts.indptr)
    texts, shares = (
        np.bincount(
            places, np.repeat(np.bincount(words.indices, by, words.shape[1]), np.diff(starts)), len(terms)
        )
        for by in (None, np.repeat(w, sizes))
    )
    recurring = np.count_nonzero(texts > 1) or len(terms)
    kept = np.sort(np.argsort(-texts, kind="stable")[: min(recurring, _MOST_TERMS)])
    rarities = 1 + np.log((1 + len(w)) / (1 + np.minimum(shares[kept], len(w))))
    return terms[kept], (rarities**_RARITY_POWER).astype(np.float32)


def _words_by_terms(counted: Counted, terms: Array, rarities: Array) -> Any:
    from scipy.sparse import csr_array

    hashes, starts = counted.terms()
    sizes = np.diff(starts)
    values = np.repeat(_GRAM_WEIGHT / np.sqrt(np.maximum(sizes - 1, 1)), sizes)
    values[starts[:-1]] = np.where(sizes > 1, 1, _GRAM_WEIGHT)
    found = pc.index_in(pa.array(hashes), pa.array(terms))
    known, places = found.is_valid().to_numpy(zero_copy_only=False), found.drop_null().to_numpy()
    starts = np.append(0, np.cumsum(known))[starts]
    return csr_array((values[known] * rarities[places], places, starts), (len(sizes), len(terms)))


def _axes(words: Any, spelling: Any, dimensions: int) -> Array:
    """The leading right singular vectors of `words @ spelling`, which is never formed."""
    basis = generator(0, "text axes").standard_normal((words.shape[0], dimensions + _SPARE))
    for _ in range(_ROUNDS):
        axes = _orthonormal(spelling.T @ (words.T @ basis))
        basis = _orthonormal(words @ (spelling @ axes))
    axes = _orthonormal(spelling.T @ (words.T @ basis))[:, :dimensions]
    return axes * np.where(generator(0, "text signs").standard_normal(len(axes)) @ axes < 0, -1, 1)


def _orthonormal(tall: Array) -> Array:
    """Its left singular vectors, strongest first."""
    squares, rotation = np.linalg.eigh(tall.T @ tall)
    kept = np.flatnonzero(squares > _NO_VARIANCE * squares[-1])[::-1]
    return tall @ (rotation[:, kept] / np.sqrt(squares[kept]))
