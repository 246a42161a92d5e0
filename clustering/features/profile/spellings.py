"""Text that means the same: letter case, stray spaces and Unicode's forms don't make another category."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from clustering.features.profile.columns import Categories
from clustering.summaries.rounding import coarse

SPELLINGS = {True: ("true", "yes", "y", "t", "on", "1"), False: ("false", "no", "n", "f", "off", "0")}
TRUTHS = {text: truth for truth, texts in SPELLINGS.items() for text in texts}


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def merge_spellings(categories: Categories, stated: Sequence[str] = ()) -> tuple[Categories, dict[str, str]]:
    """Each category under its `stated` spelling or else its commonest, and what the others became."""
    usual = {folded(value): value for value in reversed([*stated, *categories.values])}
    names = [value if value in stated else usual[folded(value)] for value in categories.values]
    pairs = zip(categories.values, names, categories.weights, strict=True)
    changed = {value: name for value, name, weight in pairs if value != name and weight > 0}
    if not changed:
        return categories, {}
    place = {name: i for i, name in enumerate(dict.fromkeys(names))}
    rows, weights = (np.bincount([place[n] for n in names], by) for by in (categories.rows, categories.weights))
    order, values = np.argsort(-coarse(weights), kind="stable"), list(place)
    merged = [values[i] for i in order], rows[order].astype(int).tolist(), weights[order].tolist()
    return Categories(*merged, categories.complete), changed
