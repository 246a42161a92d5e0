"""Names such as "high flipper_length_mm, Biscoe", from what sets each cluster apart."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustering.describe.columns import CategoryColumn, NumberColumn
from clustering.describe.rules import spell
from clustering.evaluation.strata import Sample
from clustering.jit import Array

_USUAL_DISTINCTIONS, _MOST_DISTINCTIONS = 2, 4  # more than the usual only to tell clusters apart
_NOTABLE = 0.25  # a distinction's least strength: a mean rank of 62%, where the middle is 50%
_EXTREME = 0.9  # "very high": a mean rank of 95%
_MIDDLING = 0.5  # discounts being bunched in the middle, which says less than being high or low
_LONGEST_VALUE = 30
_SAME_IDEA = 0.8  # the rank correlation from which a second column adds nothing to a name
_CONSIDERED = 20  # of a cluster's strongest distinctions


class Distinction(NamedTuple):
    strength: float
    """From 0, where a cluster is like the whole, to 1."""
    text: str
    column: str


def number_distinctions(column: NumberColumn, ranks: Array, rows: Sample) -> list[Distinction]:
    """For each cluster, from the ranks of its values, which no skew or outlier distorts."""
    ranks, totals = 2 * ranks - 1, rows.sums(rows.w)
    shares = totals / totals.sum()
    totals = np.where(totals > 0, totals, np.inf)
    shifts, squares = (rows.sums(rows.w * values) / totals for values in (ranks, ranks**2))
    bunching = _MIDDLING * (1 - np.sqrt(squares / (shares @ squares or 1))) * (squares > 0)
    # A large cluster makes up much of the whole, so it is compared with the other rows.
    strengths = np.abs(shifts) / np.maximum(1 - shares, 1e-9)
    dated = column.temporal and not pa.types.is_duration(column.type)
    words = ("early", "late") if dated else ("low", "high")
    return [
        Distinction(
            strength, f"{'very ' * (abs(shift) > _EXTREME)}{words[shift > 0]} {column.name}", column.name
        )
        if strength >= middling
        else Distinction(middling, f"mid {column.name}", column.name)
        for shift, strength, middling in zip(
            shifts.tolist(), strengths.tolist(), bunching.tolist(), strict=True
        )
    ]


def category_distinctions(column: CategoryColumn, commonest: list[list[dict[str, Any]]]) -> list[Distinction]:
    """For each cluster, from its commonest category, if that holds most of it."""

    def distinction(entries: list[dict[str, Any]]) -> Distinction:
        if not entries:
            return Distinction(0.0, "", column.name)
        value, share, overall = (entries[0][key] for key in ("value", "share", "overall"))
        strength = (share - overall) / (1 - overall) if overall < 1 - 1e-9 else 0.0
        return Distinction(
            strength if share >= 0.5 else min(strength, _NOTABLE / 2), _word(column.name, value), column.name
        )

    return [distinction(entries) for entries in commonest]


def _word(column: str, value: Any) -> str:
    """A value speaks for itself if it is a word; a flag, a code or a number needs its column."""
    if isinstance(value, bool):
        return column if value else f"not {column}"
    text = spell(value)
    text = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
    vague = text.lower() in (
        "yes",
        "true",
        "false",
        "low",
        "medium",
        "high",
        "other",
        "none",
        "unknown",
        "missing",
    )
    return (
        text
        if isinstance(value, str) and len(text) > 2 and text[0].isalpha() and not vague
        else f"{column} {text}"
    )


def distinct_names(ranked: list[list[Distinction]], ranks: dict[str, Array]) -> list[str]:
    """From each cluster's distinctions, strongest first. Namesakes get more of them, and then their number."""

    @cache
    def alike(first: str, second: str) -> bool:
        if first not in ranks or second not in ranks:
            return False
        a, b = (ranks[name] - ranks[name].mean() for name in (first, second))
        return bool((a @ b) ** 2 > _SAME_IDEA**2 * (a @ a) * (b @ b))

    def ideas(distinctions: list[Distinction]) -> Iterator[str]:
        named: list[str] = []
        for distinction in distinctions[:_CONSIDERED]:
            if distinction.strength >= _NOTABLE and not any(
                alike(distinction.column, column) for column in named
            ):
                named.append(distinction.column)
                yield distinction.text

    notable = [list(islice(ideas(distinctions), _MOST_DISTINCTIONS)) for distinctions in ranked]
    names = [", ".join(texts[:_USUAL_DISTINCTIONS]) for texts in notable]
    for count in range(_USUAL_DISTINCTIONS + 1, _MOST_DISTINCTIONS + 1):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else ", ".join(texts[:count])
            for name, texts in zip(names, notable, strict=True)
        ]
    uses = Counter(names)
    return [
        f"cluster {j}" if not name else name if uses[name] == 1 else f"{name} ({j})"
        for j, name in enumerate(names)
    ]
