"""What a cluster's texts are about: its keywords, a name made of them, and the texts that are typical of it.

Keywords come from a class-based TF-IDF (Grootendorst, 2022). A word's frequency is the share of the cluster's
texts that hold it. Its rarity is taken against the other clusters, so a word that all use scores nothing.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.evaluation.strata import Sample
from clustering.features import arrow
from clustering.features.text.words import (
    MANY_TEXTS,
    PHRASE_WORDS,
    Counted,
    as_text,
    count,
    is_unspaced,
    mean_words,
)
from clustering.jit import Array

_KEYWORDS, _CANDIDATES, _NAMING_WORDS, _TYPICAL_TEXTS = 10, 40, 3, 3
_READ_CHARACTERS, _SHOWN_CHARACTERS, _LOOKED_AT = 2_000, 300, 200
_STANDARD_ERRORS = 4.0  # by which a keyword is commoner in the cluster than elsewhere
_STEM = 4  # words that agree in so many first letters, and in all of the shorter but its last, are one
# These set clusters apart by grammar, and say nothing of their subject.
_FUNCTION_WORDS = frozenset(
    "a about after all also am an and any are as at be because been before being but by can "  # noqa: SIM905
    "could d did didn do does doesn don for from had has hasn have haven he her him his how "
    "i if in into is isn it its just ll m "
    "me my of on or our please re s she should so some t than that the their them then there these they this "
    "those to too us ve very was wasn we were what when where which who why will with would you your".split()
)


def is_prose(column: pa.ChunkedArray) -> bool:
    """Whether a column that only describes the clusters is better told by its words than by its values."""
    if arrow.kind_of(column.type) != "text":
        return False
    values = pc.unique(column.cast(pa.large_string()).drop_null())
    varied = len(values) > min(MANY_TEXTS, len(column) // 2)
    return varied and mean_words(values[:_LOOKED_AT].to_pylist()) >= PHRASE_WORDS


def describe_texts(rows: Sample, names: Sequence[str], n_clusters: int) -> list[dict[str, Any]]:
    """`keywords` and `texts` for each cluster, with noise last, from these columns taken together."""
    from scipy.sparse import csr_array

    assert rows.table is not None
    columns = [pc.utf8_slice_codeunits(as_text(rows.table[name]), 0, _READ_CHARACTERS) for name in names]
    texts = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*columns, pa.scalar("\n", pa.large_string())))
    counted, groups = count(texts), rows.strata.astype(np.intp)
    holds = counted.counts.sign().astype(float)
    members = csr_array((rows.w, (groups, np.arange(len(rows)))), (n_clusters + 1, len(rows)))
    inside, scores = _scores(members @ holds, rows.sums(rows.w), rows.sums(np.maximum(rows.own, 1)))
    typical = _typical(holds, inside, groups, texts, n_clusters + 1)
    return [{"keywords": _keywords(scores, j, counted), "texts": typical[j]} for j in range(n_clusters + 1)]


def keyword_names(keywords: Sequence[Sequence[str]]) -> list[str]:
    """The first few of each cluster's; more, where two would have the same. Empty where that doesn't help."""
    sizes = [_NAMING_WORDS] * len(keywords)
    for _ in range(_NAMING_WORDS, _KEYWORDS + 1):
        names = [frozenset(words[:size]) for words, size in zip(keywords, sizes, strict=True)]
        uses = Counter(names)
        sizes = [size + (uses[name] > 1) for size, name in zip(sizes, names, strict=True)]
    return [
        ", ".join(words[:size]) * (uses[name] == 1)
        for words, size, name in zip(keywords, sizes, names, strict=True)
    ]


def _scores(weights: Any, totals: Array, sizes: Array) -> tuple[Any, Any]:
    """From each group's weight of each word: its scores, and those of them that chance doesn't explain."""
    group = np.repeat(np.arange(len(totals)), np.diff(weights.indptr))
    own, everywhere = weights.data / totals[group], weights.sum(axis=0)[weights.indices]
    usual, others = np.minimum(everywhere / totals.sum(), 1), totals.sum() - totals[group]
    # Half a text more, so that a word which no other cluster has is not infinitely rare.
    half = totals.sum() / sizes.sum() / 2
    elsewhere = (np.maximum(everywhere - weights.data, 0) + half) / (others + half)
    scores, sure = weights.copy(), weights.copy()
    scores.data = own * np.maximum(np.log(own / elsewhere), 0)
    # Among few texts no word stands out from chance; one that most hold, and few others, still says much.
    beyond = own - usual > _STANDARD_ERRORS * np.sqrt(usual * (1 - usual) / sizes[group])
    sure.data = scores.data * ((beyond & (own * sizes[group] > 2.5)) | (own - elsewhere > 0.4))
    return scores, sure


def _keywords(scores: Any, group: int, counted: Counted) -> list[str]:
    span = slice(*scores.indptr[group : group + 2])
    values, found = scores.data[span].astype(np.float32), list[str]()
    best = np.argsort(-values, kind="stable")[: min(_CANDIDATES, np.count_nonzero(values))]
    words = [counted.spelt(word) for word in scores.indices[span][best]]
    words = [
        word for word in words if word not in _FUNCTION_WORDS and not word.isdecimal() and not _is_kana(word)
    ]
    for word in words:
        part_of_a_pair = len(word) == 1 and any(word in other and other != word for other in words)
        if not (part_of_a_pair or any(_same_stem(word, other) for other in found)):
            found.append(word)
    return found[:_KEYWORDS]


def _is_kana(word: str) -> bool:
    """Hiragana spells Japanese's particles and endings."""
    return all("\u3040" <= character <= "\u309f" for character in word)


def _same_stem(a: str, b: str) -> bool:
    if is_unspaced(a[0]):  # a pair that only straddles two words shares a character with one of them
        return not set(a).isdisjoint(b)
    shared = max(min(len(a), len(b)) - 1, _STEM)
    return a[:shared] == b[:shared]


def _typical(holds: Any, scores: Any, groups: Array, texts: pa.Array, count: int) -> list[list[str]]:
    """The distinct texts whose words are most their cluster's own."""
    sizes = np.diff(holds.indptr)
    rows = np.repeat(np.arange(len(groups)), sizes)
    own = np.bincount(rows, scores[groups[rows], holds.indices] if len(rows) else None, len(groups))
    order = np.lexsort((-(own / np.sqrt(sizes + 1)).astype(np.float32), groups))
    order = order[sizes[order] > 0]
    pairs = groups[order] * len(groups) + pc.dictionary_encode(texts).indices.to_numpy()[order]
    order = order[np.sort(np.unique(pairs, return_index=True)[1])]
    order = order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < _TYPICAL_TEXTS]
    found: list[list[str]] = [[] for _ in range(count)]
    for group, text in zip(groups[order], texts.take(order).to_pylist(), strict=True):
        found[group].append(text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…")
    return found
