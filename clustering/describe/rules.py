"""A short rule for each cluster: a few conditions, added greedily while they raise the F1 score.

A conjunction reads better than a tree's many paths, and needs no library that takes a second to import.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clustering.describe.columns import CategoryColumn, CircleColumn, NumberColumn
from clustering.describe.kernels import fill_best_scores
from clustering.describe.spelling import figure, spell
from clustering.jit import Array

_CONDITIONS = 4
_LEAST_GAIN = 0.01  # of F1: less isn't worth the reader's time
_ROUNDING_LOSS = 0.002  # of F1, given up for a rounder threshold
_MOST_VALUES = 3  # categories named in one condition
# A rule is given if it finds this much of its cluster, is right this often, and avoids this share of the
# mistakes of taking every row.
_RECALL, _PRECISION, _AVOIDED = 0.6, 0.6, 0.5
_ARC_STEPS = 6  # Dinkelbach's iteration converges in three or four


class Condition(NamedTuple):
    score: float
    column: NumberColumn | CategoryColumn
    relation: str
    value: Any
    """A threshold, the two ends of an arc, or a list of category codes."""

    def holds(self) -> Array:
        if isinstance(self.column, CategoryColumn):
            return np.isin(self.column.codes, self.value) == (self.relation == "is")
        values = self.column.values
        if self.relation == "from":
            after, before = values >= self.value[0], values <= self.value[1]
            return after & before if self.value[0] <= self.value[1] else after | before
        if self.relation == "is missing":
            return np.isnan(values)
        return values > self.value if self.relation == ">" else values <= self.value

    def text(self) -> str:
        column = self.column
        if isinstance(column, CategoryColumn):
            names = " or ".join(spell(column.values[code]) for code in self.value)
            return f"{column.name} {self.relation} {names}"
        if self.relation == "from":
            return f"{column.name} from {' to '.join(column.spelt(end, 12) for end in self.value)}"
        if self.relation == "is missing":
            return f"{column.name} is missing"
        value = column.shown(self.value, exact=True) if column.temporal else figure(self.value, 15)
        return f"{column.name} {self.relation} {value}"


def find_rule(
    inside: Array, w: Array, columns: list[NumberColumn | CategoryColumn], searched: Array
) -> dict[str, Any] | None:
    """The rule for the rows `inside`, sought with the weights `searched` (mostly zero) and scored with `w`.

    None where no short rule is good.
    """
    conditions: dict[tuple[str, str], Condition] = {}  # a tighter bound replaces the one before it
    covered, hits, total = np.ones(len(w), bool), searched * inside, float(searched @ inside)
    score = 2 * total / (total + searched.sum())
    for step in range(_CONDITIONS if total > 0 else 0):
        rows = np.flatnonzero(covered & (searched > 0))
        part = rows, hits[rows], searched[rows], total
        found = [_best_condition(column, *part) for column in _contenders(columns, *part)]
        best = max(filter(None, found), key=lambda condition: condition.score, default=None)
        if best is None or best.score <= score + (_LEAST_GAIN if conditions else 1e-9):
            break
        conditions[best.column.name, best.relation if best.relation in (">", "<=") else str(step)] = best
        covered &= best.holds()
        score = best.score
    right = w @ (covered & inside)
    if not conditions or right == 0:
        return None
    precision, recall = float(right / (w @ covered)), float(right / (w @ inside))
    if recall < _RECALL or precision < max(_PRECISION, 1 - (1 - _AVOIDED) * (w @ ~inside) / w.sum()):
        return None
    names = [name for name, _ in conditions]
    ordered = sorted(conditions.values(), key=lambda c: (names.index(c.column.name), c.relation != ">"))
    return {
        "text": " and ".join(condition.text() for condition in ordered),
        "precision": precision,
        "recall": recall,
        "accuracy": float(w @ (covered == inside) / w.sum()),
    }


def _contenders(
    columns: list[NumberColumn | CategoryColumn], rows: Array, hits: Array, w: Array, total: float
) -> list[NumberColumn | CategoryColumn]:
    """Without the plain numbers that another beats. They are scored together, which spares the interpreter."""
    plain = [own for own in columns if type(own) is NumberColumn]
    if len(plain) < 2:
        return columns
    values, scores = np.array([own.values[rows] for own in plain], float), np.zeros(len(plain))
    fill_best_scores(values, np.argsort(values, axis=1), hits, w, total, scores)
    best = plain[int(scores.argmax())]
    return [own for own in columns if own is best or type(own) is not NumberColumn]


def _best_condition(
    column: NumberColumn | CategoryColumn, rows: Array, hits: Array, w: Array, total: float
) -> Condition | None:
    if isinstance(column, CategoryColumn):
        return _best_categories(column, column.codes[rows], hits, w, total)
    values = column.values[rows]
    order, absent = np.split(np.argsort(values), [np.count_nonzero(~np.isnan(values))])
    search = _best_arc if isinstance(column, CircleColumn) else _best_threshold
    best = search(column, values[order], hits[order], w[order], total) if len(order) else None
    if (score := 2 * hits[absent].sum() / (w[absent].sum() + total)) > (best.score if best else 0):
        return Condition(score, column, "is missing", None)
    return best


def _best_threshold(
    column: NumberColumn, values: Array, hits: Array, w: Array, total: float
) -> Condition | None:
    hits, w = np.cumsum(hits), np.cumsum(w)
    cuts = np.flatnonzero(values[1:] > values[:-1])
    if not len(cuts):
        return None
    scores = 2 * np.array([hits[cuts] / (w[cuts] + total), (hits[-1] - hits[cuts]) / (w[-1] - w[cuts] + total)])
    above, at = np.unravel_index(scores.argmax(), scores.shape)
    worse = np.flatnonzero(scores[above] < scores[above, at] - _ROUNDING_LOSS)
    first, last = worse[worse < at].max(initial=-1) + 1, worse[worse > at].min(initial=len(cuts)) - 1
    low, high = float(values[cuts[first]]), float(values[cuts[last] + 1])
    if column.temporal:
        day = math.floor(values[cuts[at] + 1])
        threshold = day if low <= day < high and not column.whole else values[cuts[at]]
    else:
        threshold = _roundest(low, high, values[cuts[at] : cuts[at] + 2].mean())
    return Condition(scores[above, at], column, ">" if above else "<=", threshold)


def _best_arc(column: NumberColumn, values: Array, hits: Array, w: Array, total: float) -> Condition | None:
    """F1 is a ratio, so Dinkelbach's method (1967) makes it a few searches for the stretch of greatest sum."""
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    values, hits, w, n = values[firsts], np.add.reduceat(hits, firsts), np.add.reduceat(w, firsts), len(firsts)
    score, arc = 2 * hits.sum() / (w.sum() + total), None
    for _ in range(_ARC_STEPS):
        sums = np.append(0, np.cumsum(2 * hits - score * w))
        start, stop, gain = _greatest_rise(sums)
        gap_start, gap_stop, loss = _greatest_rise(-sums)  # an arc over the seam is all but a stretch
        wraps = sums[-1] + loss > gain
        taken = np.r_[gap_stop:n, :gap_start] if wraps else np.arange(start, stop)
        if (reached := 2 * hits[taken].sum() / (w[taken].sum() + total)) <= score + 1e-12:
            break
        score, arc = reached, (taken[0], taken[-1])
    if arc is None:
        return None
    first, last = float(values[arc[0]]), float(values[arc[1]])
    if not column.temporal and not column.whole:
        first = -_roundest(-first, -values[arc[0] - 1], -first) if arc[0] else math.floor(first)
        last = _roundest(last, values[arc[1] + 1], last) if arc[1] + 1 < n else math.ceil(last)
    return Condition(score, column, "from", (first, last))


def _greatest_rise(sums: Array) -> tuple[int, int, float]:
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: stop + 1].argmin())
    return start, stop, sums[stop] - sums[start]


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
