"""A short rule for each cluster: up to three conditions, added greedily while they raise the F1 score.

A conjunction reads better than a tree's many paths, and needs no library that takes a second to import.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clustering.describe.columns import CategoryColumn, NumberColumn
from clustering.jit import Array

_CONDITIONS = 3
_LEAST_GAIN = 0.01  # of F1: less isn't worth the reader's time
_ROUNDING_LOSS = 0.002  # of F1, given up for a rounder threshold
_MOST_VALUES = 3  # categories named in one condition


class Condition(NamedTuple):
    score: float
    column: NumberColumn | CategoryColumn
    relation: str
    value: Any
    """A threshold, or a list of category codes."""

    def holds(self) -> Array:
        if isinstance(self.column, CategoryColumn):
            return np.isin(self.column.codes, self.value) == (self.relation == "is")
        return self.column.values > self.value if self.relation == ">" else self.column.values <= self.value

    def text(self) -> str:
        column = self.column
        if isinstance(column, CategoryColumn):
            names = " or ".join(spell(column.values[code]) for code in self.value)
            return f"{column.name} {self.relation} {names}"
        grouping = "," if abs(self.value) >= 10_000 else ""  # which leaves years alone
        value = column.shown(self.value) if column.temporal else f"{self.value:{grouping}.15g}"
        return f"{column.name} {self.relation} {value}"


def spell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "missing" if value is None else str(value)


def find_rule(
    inside: Array, w: Array, columns: list[NumberColumn | CategoryColumn], searched: Array
) -> dict[str, Any] | None:
    """The rule for the rows `inside`, sought with the weights `searched` (mostly zero) and scored with `w`."""
    conditions: list[Condition] = []
    covered, hits, total = np.ones(len(w), bool), searched * inside, float(searched @ inside)
    score = 2 * total / (total + searched.sum())
    while len(conditions) < _CONDITIONS and total > 0:
        rows = np.flatnonzero(covered & (searched > 0))
        found = [_best_condition(column, rows, hits[rows], searched[rows], total) for column in columns]
        best = max(filter(None, found), key=lambda condition: condition.score, default=None)
        if best is None or best.score <= score + (_LEAST_GAIN if conditions else 1e-9):
            break
        conditions.append(best)
        covered &= best.holds()
        score = best.score
    right = w @ (covered & inside)
    if not conditions or right == 0:
        return None
    return {
        "text": " and ".join(condition.text() for condition in conditions),
        "precision": float(right / (w @ covered)),
        "recall": float(right / (w @ inside)),
        "accuracy": float(w @ (covered == inside) / w.sum()),
    }


def _best_condition(
    column: NumberColumn | CategoryColumn, rows: Array, hits: Array, w: Array, total: float
) -> Condition | None:
    if isinstance(column, CategoryColumn):
        return _best_categories(column, column.codes[rows], hits, w, total)
    values = column.values[rows]
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, hits, w = values[order], np.cumsum(hits[order]), np.cumsum(w[order])
    cuts = np.flatnonzero(values[1:] > values[:-1])
    if not len(cuts):
        return None
    scores = 2 * np.array([hits[cuts] / (w[cuts] + total), (hits[-1] - hits[cuts]) / (w[-1] - w[cuts] + total)])
    above, at = np.unravel_index(scores.argmax(), scores.shape)
    worse = np.flatnonzero(scores[above] < scores[above, at] - _ROUNDING_LOSS)
    first, last = worse[worse < at].max(initial=-1) + 1, worse[worse > at].min(initial=len(cuts)) - 1
    low, high = float(values[cuts[first]]), float(values[cuts[last] + 1])
    threshold = (
        values[cuts[at]] if column.temporal else _roundest(low, high, values[cuts[at] : cuts[at] + 2].mean())
    )
    return Condition(scores[above, at], column, ">" if above else "<=", threshold)


def _best_categories(
    column: CategoryColumn, codes: Array, hits: Array, w: Array, total: float
) -> Condition | None:
    """The best set is the purest few categories, or all but the least pure few."""
    hits, w = np.bincount(codes, hits), np.bincount(codes, w)
    present = np.flatnonzero(w)
    order = present[np.argsort(-hits[present] / w[present], kind="stable")]
    found = []
    for count in range(1, min(_MOST_VALUES + 1, len(order))):
        for relation, named, kept in (
            ("is", order[:count], order[:count]),
            ("is not", order[-count:], order[:-count]),
        ):
            found.append(Condition(2 * hits[kept].sum() / (w[kept].sum() + total), column, relation, named))
    return max(found, key=lambda condition: condition.score, default=None)


def _roundest(low: float, high: float, best: float) -> float:
    """`best` at the fewest digits that leave it from `low` up to, but not, `high`."""
    coarsest = -math.floor(math.log10(high - low)) - 2
    candidates = (round(float(best), digits) + 0.0 for digits in range(coarsest, coarsest + 6))
    inside = next((value for value in candidates if low <= value < high), low)
    return math.floor(inside) if low <= math.floor(inside) else inside
