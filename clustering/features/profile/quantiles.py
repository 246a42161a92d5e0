"""Exact quantiles in one more pass, by the idea of Floyd and Rivest (1975).

The profile's sample brackets each quantile. The pass only weighs the values outside the bracket, and keeps
those inside. Where these are too many they are thinned, which costs about a millionth in rank.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from clustering.blocks.table import Table
from clustering.features import arrow
from clustering.features.kernels import FEW_VALUES
from clustering.features.profile.columns import Distribution, Profile
from clustering.features.profile.counts import Counts, counts_of, merge_counts, thin
from clustering.jit import Array
from clustering.summaries.quantiles import quantiles

_KEPT_VALUES, _FEWEST_KEPT, _MOST_KEPT = 2**22, 2**10, 2**18  # over all brackets, and in each
_STANDARD_ERRORS = 5  # a bracket then misses once in a million
_EVERYTHING = (-np.inf, np.inf)

Target = tuple[str, float]  # a column and a level


def exact_quantiles(
    table: Table, profile: Profile, targets: Sequence[Target], weight: str | None
) -> dict[Target, float]:
    brackets = {(name, level): _bracket(profile.columns[name].distribution, level) for name, level in targets}
    found: dict[Target, float] = {}
    while brackets:
        size = int(np.clip(_KEPT_VALUES // len(brackets), _FEWEST_KEPT, _MOST_KEPT))
        merge = functools.partial(_merge, size=size)
        parts = table.blocks.reduce(_scan, merge, table.starts, brackets, weight, size)
        for target, (inside, outside) in zip(brackets, parts, strict=True):
            values = np.concatenate([[-np.inf], inside.values, [np.inf]])
            weights = np.concatenate([outside[:1], inside.weights, outside[1:]])
            with np.errstate(invalid="ignore"):
                found[target] = float(quantiles(values, weights, [target[1]])[0])
        # A few heavy rows that the sample never met can put a quantile outside its bracket.
        missed = (t for t, bracket in brackets.items() if not np.isfinite(found[t]) and bracket != _EVERYTHING)
        brackets = dict.fromkeys(missed, _EVERYTHING)
    return found


def _bracket(sample: Distribution | None, level: float) -> tuple[float, float]:
    if sample is None:
        return _EVERYTHING
    reach = _STANDARD_ERRORS * 0.5 / sample.size**0.5 + 1 / FEW_VALUES
    low, high = sample.quantiles([level - reach, level + reach])
    return (low if level > reach else -np.inf), (high if level + reach < 1 else np.inf)


def _scan(
    block: pa.Table, start: int, brackets: Mapping[Target, tuple[float, float]], weight: str | None, size: int
) -> list[tuple[Counts, Array]]:
    w, parts = arrow.row_weights(block, weight, start), []
    for (name, _), (low, high) in brackets.items():
        values = arrow.numbers(block[name])
        inside = (values >= low) & (values <= high)
        sides = [
            np.count_nonzero(side) if w is None else w[side].sum() for side in (values < low, values > high)
        ]
        counted = counts_of(values[inside], None if w is None else w[inside])
        parts.append((thin(counted.take(counted.weights > 0), size), np.array(sides, float)))
    return parts


def _merge(parts: list[list[tuple[Counts, Array]]], size: int) -> list[tuple[Counts, Array]]:
    merged = []
    for pieces in zip(*parts, strict=True):
        inside, outside = zip(*pieces, strict=True)
        merged.append((thin(merge_counts(inside), size), np.sum(outside, axis=0)))
    return merged
