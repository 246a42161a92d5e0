"""Columns that plainly share a unit, where a scale for each would bend shapes and blow up quiet columns."""

from collections.abc import Mapping, Sequence

import numpy as np

from clustering.features.profile.columns import Statistics
from clustering.features.profile.names import family_name

MANY_COLUMNS = 32  # this many like columns are one vector: pixels, a spectrum, an embedding
# The most that deviations may differ. Axes may, as clusters can lie in a row; measurements of other kinds
# that are merely numbered differ by more.
_AXES, _AXES_RATIO, _OTHERS_RATIO = 3, 10.0, 5.0
_AT_THE_BOUND = 0.9
_FAR = 10.0  # interquartile ranges of the wider columns
VECTOR = "vector"  # their unit


def families(names: Sequence[str]) -> dict[str, list[str]]:
    """Columns that are numbered alike, or named as axes."""
    found: dict[str, list[str]] = {}
    for name in names:
        if family := family_name(name):
            found.setdefault(family, []).append(name)
    return {family: members for family, members in found.items() if len(members) > 1}


def are_alike(deviations: Sequence[float], slack: float = 1.0) -> bool:
    ratio = _AXES_RATIO if len(deviations) <= _AXES else _OTHERS_RATIO
    return max(deviations) <= slack * ratio * min(deviations)


def vector_among(columns: Mapping[str, Statistics]) -> list[str]:
    """The columns that are one vector: none, or nearly all."""
    if len(columns) < MANY_COLUMNS:
        return []
    low, high, deviations = np.array([(c.low, c.high, c.std) for c in columns.values()]).T
    floor, ceiling = np.median(low), np.quantile(high, 0.9, method="lower")
    fills = (low == floor) & (high - floor >= _AT_THE_BOUND * (ceiling - floor))
    quiet, loud = np.quantile(deviations, [0.1, 0.9])
    if fills.mean() >= 0.5:
        inside = (low >= floor) & (high - floor <= 2 * (ceiling - floor))
    else:
        inside = (deviations <= _OTHERS_RATIO * loud) & (loud <= _OTHERS_RATIO * quiet)
    members = [name for name, kept in zip(columns, inside, strict=True) if kept]
    return members if len(members) >= max(MANY_COLUMNS, 0.9 * len(columns)) else []


def with_far_values(vector: Mapping[str, Statistics]) -> list[str]:
    """The columns that reach far by the measure of the whole vector. Alone, every quiet pixel would seem to."""
    if not vector:
        return []
    low, first, _, third, high = np.array([(c.low, *c.quartiles, c.high) for c in vector.values()]).T
    width = np.quantile(third - first, 0.9) or np.inf
    return [
        name
        for name, reach in zip(vector, np.maximum(high - third, first - low), strict=True)
        if reach > _FAR * width
    ]
