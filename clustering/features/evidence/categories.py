"""Categories that clustering would merely hand back.

Two categories are a distance of 1 apart with nothing between them, so a category column makes gaps of its own.
It earns them where other columns partly bear it out. One that is unrelated to them all only cuts each real
cluster into copies, and one that they foretell, as a place does its state, only draws its own borders.
"""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from clustering.blocks import generator
from clustering.features.profile.columns import Sample
from clustering.features.profile.spellings import folded
from clustering.jit import Array

_ROWS, _NEIGHBOURS, _MOST_MEASURES = 1500, 3, 32
_FEWEST_ROWS = 50  # fewer show no relation, whether or not there is one
_MOST_CATEGORIES = 64  # among more columns, no single one decides
_SEVERAL_CATEGORIES = 8  # more, with few measurements, are what the table is about
_FEW_VALUES = 10
# Cohen's kappa, between a row's category and its neighbours'.
_RELATED, _MAPPED, _FOLLOWS, _REPEATS = 0.05, 0.25, 0.5, 0.9
_STANDARD_ERRORS = 3
_ASSOCIATED = 0.2  # Cramér's V, between two categories
_COMMONEST = 20  # the values that it tells apart


class Tolerance(Enum):
    """How much of a category's own gaps the algorithm can bear."""

    NONE = auto()
    """It cuts at every gap."""
    SOME = auto()
    """It looks for gaps, to choose k or an algorithm."""
    ANY = auto()
    """It is told k."""


def handed_back(
    sample: Sample,
    categories: Sequence[str],
    measures: Sequence[str],
    places: Sequence[tuple[str, str]],
    n_features: int,
    tolerance: Tolerance,
) -> dict[str, str]:
    """The categories to leave out, with reasons. `n_features` counts all that isn't a category, vectors too."""
    if not categories or n_features < (1 if len(categories) <= 2 else 2):
        return {}
    if len(categories) > max(_SEVERAL_CATEGORIES, 2 * n_features):
        return {}
    if tolerance is Tolerance.NONE:
        return dict.fromkeys(categories, "a density method would cut every cluster along its categories")
    if not measures and n_features and tolerance is Tolerance.SOME:
        return dict.fromkeys(categories, "beside vectors, the clusters would only repeat it")
    if len(sample.w) < _FEWEST_ROWS or len(categories) > _MOST_CATEGORIES or not measures:
        return {}
    random = generator(0, "categories")
    rows = random.permutation(len(sample.w))[:_ROWS]
    codes = {name: _codes(sample.columns[name][rows]) for name in categories}
    ranks = np.column_stack([_ranks(sample.columns[name][rows]) for name in measures[:_MOST_MEASURES]])
    alike = _neighbours(ranks, random)
    nearby = [_neighbours(_on_the_sphere(*(sample.columns[n][rows] for n in pair)), random) for pair in places]
    reasons, unrelated = {}, []
    for name, found in codes.items():
        kappa, error = _kappa(found, alike)
        many, wary = found.max() >= _FEW_VALUES, tolerance is Tolerance.SOME
        if any(_kappa(found, neighbours)[0] > (_MAPPED if many else _FOLLOWS) for neighbours in nearby):
            reasons[name] = "it follows from the place, and the clusters would only repeat it"
        elif (many and kappa > _FOLLOWS) or (wary and kappa > _REPEATS):
            reasons[name] = "it follows from the measurements, and the clusters would only repeat it"
        elif wary and (
            kappa < max(_RELATED, _STANDARD_ERRORS * error) or np.count_nonzero(found) <= _NEIGHBOURS
        ):
            unrelated.append(name)
    for name in unrelated:
        others = [other for other in codes if other != name and other not in reasons]
        # One partner may be the same thing again, as a code and its name.
        if sum(_associated(codes[name], codes[other]) for other in others) < 2:
            reasons[name] = "unrelated to the other columns, so the clusters would only repeat it"
    return reasons


def _codes(values: Array) -> Array:
    """From 0 for the commonest value. Missing rows count as that, as they are filled with it."""
    texts = np.array([folded(v) if isinstance(v, str) else str(v) for v in values.tolist()])
    present = np.array([value is not None and value == value for value in values.tolist()])
    _, places = np.unique(texts, return_inverse=True)
    order = np.argsort(-np.bincount(places, present), kind="stable")
    return np.where(present, np.argsort(order)[places], 0)


def _ranks(values: Array) -> Array:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(
        np.isnan(values), 0.5, (np.cumsum(counts) - counts / 2)[places] / max(np.sum(values == values), 1)
    )


def _on_the_sphere(latitudes: Array, longitudes: Array) -> Array:
    north, east = (np.radians(np.nan_to_num(degrees.astype(float))) for degrees in (latitudes, longitudes))
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def _neighbours(x: Array, random: np.random.Generator) -> Array:
    """(rows, neighbours). A little noise settles ties, so that no processor does."""
    x = x - x.mean(axis=0)
    x += random.normal(0, 1e-4 * x.std(), x.shape)
    distances = x @ (-2 * x.T)
    distances += np.square(x).sum(axis=1)
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]


def _kappa(codes: Array, neighbours: Array) -> tuple[float, float]:
    """How far neighbours agree beyond chance, from 0 to 1, and its standard error where they don't."""
    shares = np.bincount(codes) / len(codes)
    chance = float(np.sum(shares**2))
    if chance == 1:
        return 0.0, 0.0
    variance = (chance + chance**2 - 2 * np.sum(shares**3)) * 2 / neighbours.size  # neighbours are often mutual
    agreed = np.mean(codes[neighbours] == codes[:, None])
    return float(agreed - chance) / (1 - chance), float(np.sqrt(max(variance, 0))) / (1 - chance)


def _associated(first: Array, second: Array) -> bool:
    first, second = np.minimum(first, _COMMONEST), np.minimum(second, _COMMONEST)
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(first)
    freedom = (len(table) - 1) * (table.shape[1] - 1)
    excess = np.sum((table - expected) ** 2 / expected) - freedom - _STANDARD_ERRORS * np.sqrt(2 * freedom)
    return bool(excess > _ASSOCIATED**2 * len(first) * (min(table.shape) - 1))
