"""What each column says about each group of rows, and how far that sets the group apart from the others.

A trait's strength is Youden's index: the share of the group that has it, less the share of the other rows.
So "not vip" is worth nothing where hardly anyone is one, and no skew or outlier inflates "high spend".
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustering.describe.columns import CircleColumn, NumberColumn
from clustering.describe.spelling import spell
from clustering.describe.totals import Cells, truth_of
from clustering.evaluation.strata import Sample
from clustering.jit import Array

_BINS = 32  # of rank, among whose edges a trait's bounds are sought
_EXTREME = 0.9  # "very high": a mean rank of 95%
_MIDDLING = 0.7  # discounts lying between two bounds, which says less than being high or low
_BOUNDED, _OFF_CENTRE = 0.15, 0.3  # "fairly high": this many rows are higher yet, and a mean rank of 65%
_APART = 0.15  # medians that differ less say little of groups whose widths differ more
_DEGREES = 360  # on a circle this long, a word says only which ten
_LONGEST_VALUE = 30
_VAGUE = {"yes", "true", "false", "low", "medium", "high", "other", "none", "unknown", "missing"}


class Traits(NamedTuple):
    """One column's, for each group."""

    column: str
    strengths: Array
    """From 0, where a group is like the other rows, to 1."""
    contrasts: Array
    """For a heat map: from -1, below all other rows, to 1. Unsigned where values have no order."""
    apart: Callable[[list[int]], float]
    """How far some groups differ from each other, from 0 to 1."""
    word: Callable[[int], str]
    """Such as "high spend"."""
    values: Callable[[list[int]], list[str]]
    """Such as "spend near 1,250", for groups that words can't tell apart. Empty for one that has none."""
    ranks: Array | None = None
    """Each sampled row's, to tell whether two columns say the same."""


def number_traits(column: NumberColumn, rows: Sample, quartiles: Array, digits: int) -> Traits:
    ranks, known, count = column.ranks(rows.w), column.order, rows.n_clusters + 1
    cells = rows.strata[known].astype(np.int64) * _BINS + np.minimum(ranks[known] * _BINS, _BINS - 1).astype(
        int
    )
    own = np.cumsum(np.bincount(cells, rows.w[known], count * _BINS).reshape(count, _BINS), axis=1)
    others, weights = own.sum(axis=0) - own, rows.sums(rows.w)
    present, elsewhere = _ratio(own[:, -1], weights), _ratio(others[:, -1], weights.sum() - weights)
    excess = _ratio(own, own[:, -1:]) - _ratio(others, others[:, -1:])
    excess *= ((present > 0) & (elsewhere > 1e-9))[:, None]
    low, high = np.maximum(excess.max(axis=1), 0), np.maximum(-excess.min(axis=1), 0)
    shifts = _ratio(rows.sums(rows.w * (2 * ranks - 1)), own[:, -1])
    circle = isinstance(column, CircleColumn)  # low + high is Kuiper's statistic, which no seam changes
    strengths = np.max([low, high, (low + high) * (1 if circle else _MIDDLING)], axis=0) * present
    strengths = np.where(present < 0.5, np.maximum(elsewhere - present, 0) * (weights > 0), strengths)
    dated = column.temporal and not pa.types.is_duration(column.type)
    adjectives = ("early", "late") if dated else ("low", "high")

    def differences(groups: list[int]) -> tuple[float, float]:
        """Of their medians, and of their widths, as between a ring and its middle."""
        starts, medians, ends = np.nan_to_num(quartiles[groups]).T
        widths = (ends - starts) % getattr(column, "period", np.inf)
        between, uneven = (float(np.abs(part - part.mean()).mean()) for part in (medians, widths))
        width = float(widths.mean())
        return between and between / (between + width), uneven and uneven / (uneven + width)

    def values(groups: list[int]) -> list[str]:
        by_median, by_width = differences(groups)
        if by_median >= min(by_width, _APART) or (present[groups] < 0.5).any():
            return list(map(value, groups))
        ends = ([column.spelt(end, digits) for end in quartiles[j, ::2]] for j in groups)
        return [f"{column.name} mostly {start} to {end}" for start, end in ends]

    def value(j: int) -> str:
        if present[j] < 0.5:
            return f"{column.name} missing"
        return f"{column.name} {'around' if circle else 'near'} {column.spelt(quartiles[j, 1], digits)}"

    def word(j: int) -> str:
        if getattr(column, "period", 0) >= _DEGREES and not column.temporal and present[j] >= 0.5:
            return f"{column.name} around {column.spelt(round(quartiles[j, 1], -1), digits)}"
        if circle or present[j] < 0.5:
            return value(j)
        if min(low[j], high[j]) < _BOUNDED:
            degree, side = "very " * bool(abs(shifts[j]) > _EXTREME), high[j] > low[j]
        elif abs(shifts[j]) < _OFF_CENTRE:
            return f"mid {column.name}"
        else:
            degree, side = "fairly ", shifts[j] > 0
        return f"{degree}{adjectives[int(side)]} {column.name}"

    contrasts = np.minimum(low + high, 1) if circle else shifts
    return Traits(
        column.name,
        strengths,
        contrasts,
        lambda groups: max(differences(groups)),
        word,
        values,
        None if circle else ranks,
    )


def category_traits(name: str, cells: Cells, count: int, positive: Any = None) -> Traits:
    """A group's trait is the category that holds most of it, if one does."""
    weights, overall = np.bincount(cells.groups, cells.weights, count), np.bincount(cells.codes, cells.weights)
    shares = cells.weights / weights[cells.groups]
    excess = shares - _ratio(overall[cells.codes] - cells.weights, weights.sum() - weights[cells.groups])
    excess *= weights[cells.groups] < weights.sum()
    order = np.lexsort((-shares, cells.groups))
    top = order[np.diff(cells.groups[order], prepend=-1) > 0]
    codes, contrasts, most = np.full(count, -1), np.zeros(count), np.zeros(count, bool)
    groups = cells.groups[top]
    codes[groups], contrasts[groups], most[groups] = cells.codes[top], excess[top], shares[top] >= 0.5
    truth = truth_of(cells.values, positive)

    def word(j: int) -> str:
        if not most[j]:
            return ""
        if truth and truth[codes[j]] is not None and (positive is None or truth_of(cells.values)):
            return name if truth[codes[j]] else f"not {name}"
        return _word(name, cells.values[codes[j]])

    def apart(groups: list[int]) -> float:
        return 0.5 * (len(set(map(word, groups))) > 1)

    contrasts = np.maximum(contrasts, 0)
    return Traits(name, contrasts * most, contrasts, apart, word, lambda groups: list(map(word, groups)))


def _ratio(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, np.inf)


def _word(column: str, value: Any) -> str:
    """A value speaks for itself if it is a word; a code or a number needs its column."""
    text = spell(value)
    text = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
    speaks = isinstance(value, str) and len(text) > 2 and text[0].isalpha() and text.lower() not in _VAGUE
    return text if speaks else f"{column} {text}"
