"""Names such as "high flipper_length_mm, Biscoe": distinct, and from the traits that set each cluster apart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from clustering.describe.traits import Traits
from clustering.jit import Array

_USUAL_TRAITS, _MOST_TRAITS = 2, 3  # more than the usual only to tell clusters apart
_MOST_VALUES = 3  # that are then spelt out, where words fail
_NOTABLE, _NOTABLE_SCORE = 0.25, 0.15  # a trait's least strength, and its least score
_SAME_IDEA = 0.8  # the rank correlation from which a second column adds nothing to a name
_CONSIDERED = 10  # of a cluster's best traits
_APART = 0.15  # for a further column to tell namesakes apart: medians a third of their middle halves apart
_NAMED = 1.25  # the preference for a column that is in the name already


def trait_scores(traits: Sequence[Traits], drivers: Mapping[str, float]) -> Array:
    """(columns, groups). A faint trait counts less in a column that has little to do with the split."""
    strengths, explained = (
        np.array([t.strengths for t in traits]),
        np.array([drivers[t.column] for t in traits]),
    )
    relevance = np.sqrt(explained / (explained.max() or 1))[:, None]
    return strengths * (0.9 * np.maximum(strengths, relevance) + 0.1 * relevance)


def distinct_names(traits: Sequence[Traits], scores: Array, ids: Sequence[int]) -> list[str]:
    """For the clusters with these published ids. Namesakes get another trait, and then their own values."""

    @cache
    def alike(first: int, second: int) -> bool:
        a, b = traits[first].ranks, traits[second].ranks
        if a is None or b is None:
            return False
        a, b = a - a.mean(), b - b.mean()
        return bool((a @ b) ** 2 > _SAME_IDEA**2 * (a @ a) * (b @ b))

    def notable(j: int, ranked: list[int]) -> list[int]:
        chosen: list[int] = []
        for c in ranked:
            if scores[c, j] < _NOTABLE_SCORE or len(chosen) == _MOST_TRAITS:
                break
            if traits[c].strengths[j] >= _NOTABLE and not any(alike(c, other) for other in chosen):
                chosen.append(c)
        return chosen

    ranked = np.argsort(-scores, axis=0, kind="stable")[:_CONSIDERED].T.tolist()
    columns = [notable(j, ranked[j]) for j in range(len(ids))]
    parts = [{c: traits[c].word(j) for c in own[:_USUAL_TRAITS]} for j, own in enumerate(columns)]
    for group in _namesakes(parts):
        fuller = [{c: traits[c].word(j) for c in columns[j]} for j in group]
        if len({frozenset(part.values()) for part in fuller}) > 1:
            for j, part in zip(group, fuller, strict=True):
                parts[j] = part
    for _ in range(_MOST_VALUES):
        for group in _namesakes(parts):
            _add_values(traits, scores, group, parts)
    alike_still = {j for group in _namesakes(parts) for j in group}
    names = [", ".join(part.values()) for part in parts]
    return [
        f"cluster {id_}" if not name else f"{name} (cluster {id_})" if j in alike_still else name
        for j, (id_, name) in enumerate(zip(ids, names, strict=True))
    ]


def _namesakes(parts: list[dict[int, str]]) -> list[list[int]]:
    """The same words in another order are the same name."""
    groups = defaultdict(list)
    for j, part in enumerate(parts):
        groups[frozenset(part.values())].append(j)
    return [group for words, group in groups.items() if words and len(group) > 1]


def _add_values(traits: Sequence[Traits], scores: Array, group: list[int], parts: list[dict[int, str]]) -> None:
    """Spell out the column in which these namesakes differ most, and for choice one that they already name."""
    named = list(parts[group[0]])
    others = np.argsort(-scores[:, group].max(axis=1), kind="stable")[:_CONSIDERED].tolist()
    spreads = {c: traits[c].apart(group) * (_NAMED if c in named else 1) for c in (*named, *others)}
    for c in sorted(spreads, key=lambda c: -spreads[c]):
        if c not in named and spreads[c] < _APART:
            continue
        values = traits[c].values(group)
        if len(set(values)) > 1:
            for j, value in zip(group, values, strict=True):
                parts[j] |= {c: value} if value else {}
            return
