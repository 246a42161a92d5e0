"""A sample's columns in the data's own units, and their statistics for every group of rows at once."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from clustering.describe.spelling import figure, plain
from clustering.describe.totals import Cells
from clustering.evaluation.contingency import encode, sum_cells
from clustering.features import arrow
from clustering.features.profile.names import name_words
from clustering.features.sparse_cells import folded
from clustering.jit import Array
from clustering.summaries.quantiles import group_quantiles

_EPOCH = datetime.datetime(1970, 1, 1)
_FIRST_MONDAY = 4  # in days since the epoch
_DAYS_WITHOUT_TIMES = 14  # across more than this, the time of day says nothing about a date
_LATITUDES, _LONGITUDES = {"lat", "latitude"}, {"lon", "lng", "longitude"}


def explained_share(values: Array, groups: Array, w: Array) -> float:
    """The share of the variance of values (n, d) that lies between groups, less what chance would give."""
    present, groups = np.unique(groups, return_inverse=True)
    if len(present) < 2:
        return 0.0
    centred = values / 2 - values[0] / 2
    centred /= np.abs(centred).max() or 1  # so that no square overflows
    centred -= np.average(centred, axis=0, weights=w)
    sums = np.array([np.bincount(groups, w * column) for column in centred.T])
    total = w @ np.square(centred).sum(axis=1)
    between = (np.square(sums) / np.bincount(groups, w)).sum()
    return _beyond_chance(between / total if total > 0 else 0.0, len(w), len(present))


def _beyond_chance(share: float, n: int, k: int) -> float:
    return float(np.clip(1 - (1 - share) * (n - 1) / (n - k), 0, 1)) if n > k else 0.0


@dataclass(frozen=True, eq=False)
class NumberColumn:
    name: str
    values: Array
    """NaN where missing. Dates and times are days, and durations are seconds."""
    type: pa.DataType

    @property
    def temporal(self) -> bool:
        return pa.types.is_temporal(self.type)

    @cached_property
    def span(self) -> float:
        return (
            float(self.values[self.order[-1]]) - float(self.values[self.order[0]]) if len(self.order) else 0.0
        )

    @cached_property
    def whole(self) -> bool:
        """Whether every value is a whole number, or a date without a time."""
        return not (self.values[self.order] % 1).any()

    def shown(self, value: float, exact: bool = False) -> float | str | None:
        """A value for people and for JSON. Unless `exact`, a moment among many days is given as its day."""
        if not math.isfinite(value) or not self.temporal:
            return plain(float(value))
        duration = pa.types.is_duration(self.type)
        try:
            elapsed = datetime.timedelta(seconds=round(value if duration else value * arrow.SECONDS_A_DAY))
            if duration or pa.types.is_time(self.type):
                return str(elapsed)
            moment = _EPOCH + elapsed
        except OverflowError:  # beyond the year 9999
            return None
        far = self.span > _DAYS_WITHOUT_TIMES and not (exact and value % 1)
        return str(moment.date() if self.whole or far else moment)

    def spelt(self, value: float, digits: int) -> str:
        return str(self.shown(value, digits > 4)) if self.temporal else figure(value, digits)

    def positions(self, quartiles: Array) -> Array:
        """Quartiles (groups, 3) as places from 0 to 1 along one bar; NaN where they can't be drawn."""
        known = quartiles[np.isfinite(quartiles)] / 2
        if not len(known) or known.min() == known.max():
            return np.full_like(quartiles, np.nan)
        return (quartiles / 2 - known.min()) / np.ptp(known)

    def quartiles(self, groups: Array, w: Array, count: int) -> Array:
        """(count, 3): NaN for a group without values."""
        order = self.order[np.argsort(groups[self.order], kind="stable")]
        sizes = np.bincount(groups[order], minlength=count)
        return group_quantiles(self.values[order], w[order], sizes, (0.25, 0.5, 0.75))

    def strength(self, groups: Array, w: Array) -> float:
        return explained_share(self.values[self.order, None], groups[self.order], w[self.order])

    def ranks(self, w: Array) -> Array:
        """Each row's mid-rank among all, from 0 to 1; 0.5 where missing."""
        values, out = self.values[self.order], np.full(len(w), 0.5)
        if len(values):
            first = np.flatnonzero(np.diff(values, prepend=-np.inf))
            tied = np.add.reduceat(w[self.order], first)
            out[self.order] = np.repeat(
                (np.cumsum(tied) - tied / 2) / tied.sum(), np.diff(first, append=len(values))
            )
        return out

    @cached_property
    def order(self) -> Array:
        """The rows that have a value, ascending."""
        return np.argsort(self.values)[: np.count_nonzero(~np.isnan(self.values))]


@dataclass(frozen=True, eq=False)
class CircleColumn(NumberColumn):
    """Hours, days of the week or longitudes: the values lie from `origin` up to one period after it."""

    period: float
    origin: float

    @classmethod
    def of(cls, column: NumberColumn, period: float) -> "CircleColumn":
        known = column.values[column.order]
        low, high = (known[0], known[-1]) if len(known) else (0, 0)
        origin: float
        if column.temporal:
            origin = _FIRST_MONDAY * (period == 7)
        else:  # months from 1 to 12, and angles about zero, stay as they are written
            origin = -period / 2 if low < 0 else low if period <= high < low + period else 0
        return cls(column.name, _turned(column.values, origin, period), column.type, period, float(origin))

    def wrapped(self, values: Array) -> Array:
        return _turned(values, self.origin, self.period)

    def unrolled(self, groups: Array, w: Array, count: int) -> NumberColumn:
        """On a line, with each group's circle cut opposite its own mean direction."""
        x, y = (np.bincount(groups[self.order], w[self.order] * part, count) for part in self._points.T)
        seams = np.arctan2(y, x) * self.period / (2 * np.pi) - self.period / 2
        seams = self.wrapped(seams + self.period / 2) - self.period / 2
        return NumberColumn(self.name, _turned(self.values, seams[groups], self.period), self.type)

    def quartiles(self, groups: Array, w: Array, count: int) -> Array:
        """Where the middle half passes the origin, its end is below its start."""
        return self.wrapped(self.unrolled(groups, w, count).quartiles(groups, w, count))

    def strength(self, groups: Array, w: Array) -> float:
        return explained_share(self._points, groups[self.order], w[self.order])

    def shown(self, value: float, exact: bool = False) -> float | str | None:
        if not math.isfinite(value) or not self.temporal:
            return plain(float(value))
        moment = _EPOCH + datetime.timedelta(minutes=round(value * 24 * 60))
        if self.period > 7:
            return f"{moment.day} {moment:%b}"
        return moment.strftime("%H:%M" if self.period < 7 else "%a" if self.whole else "%a %H:%M")

    def positions(self, quartiles: Array) -> Array:
        """Along the shortest stretch that holds every middle half; failing that, once round from the origin."""
        known = quartiles[np.isfinite(quartiles).all(axis=1)]
        turns = (known - known[:, :1, None]) % self.period  # (seam, group, 3), with a seam at each start
        lengths = np.where(
            (turns[..., 0] <= turns[..., 2]).all(axis=1), turns.max(axis=(1, 2), initial=0), np.inf
        )
        if not np.isfinite(lengths).any():
            return (quartiles - self.origin) / self.period
        return super().positions((quartiles - known[lengths.argmin(), 0]) % self.period)

    @cached_property
    def _points(self) -> Array:
        angles = self.values[self.order] * (2 * np.pi / self.period)
        return np.column_stack([np.cos(angles), np.sin(angles)])


def _turned(values: Array, start: Any, period: float) -> Array:
    """Moved by whole periods to lie from `start` up to one period after it. Those already there are exact."""
    return values - period * np.floor((values - start) / period)


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    name: str
    codes: Array
    """Positions in `values`."""
    values: list[Any]
    """None stands for missing."""

    def cells(self, groups: Array, w: Array) -> Cells:
        return Cells(*sum_cells(groups, self.codes, w), self.values)

    def strength(self, groups: Array, w: Array) -> float:
        """Goodman and Kruskal's tau: the explained share of the variance of the one-hot columns."""
        group, _, weights, _ = self.cells(groups, w)
        chance = np.square(np.bincount(self.codes, w) / w.sum()).sum()
        within = (weights**2 / np.bincount(groups, w)[group]).sum() / w.sum()
        share = (within - chance) / (1 - chance) if chance < 1 - 1e-12 else 0.0
        return _beyond_chance(share, len(w), len(np.unique(group)))


@dataclass(frozen=True, eq=False)
class VectorColumn:
    name: str
    values: Array
    known: Array
    """The rows that `values` holds."""

    def strength(self, groups: Array, w: Array) -> float:
        return explained_share(self.values, groups[self.known], w[self.known])


def coordinate(name: str) -> str | None:
    """latitude or longitude, for a column that is named as one."""
    words = name_words(name)
    if _LONGITUDES & set(words) or words[-1:] == ["long"]:
        return "longitude"
    return "latitude" if _LATITUDES & set(words) else None


def read_column(
    table: pa.Table, name: str, categorical: bool = False, period: float | None = None
) -> NumberColumn | CategoryColumn | VectorColumn:
    column = table[name]
    kind = arrow.kind_of(column.type)
    if kind == "sparse":
        return VectorColumn(name, folded(column, name), np.arange(len(column)))
    if kind == "vector" and len(widths := np.setdiff1d(arrow.lengths(column), [0])) == 1:
        values = arrow.vectors(column, widths[0]).astype(np.float64)
        known = np.flatnonzero(np.isfinite(values).all(axis=1))
        return VectorColumn(name, values[known], known)
    if kind in ("number", "time") and not categorical:
        values = arrow.local_days(column)
        numbers = NumberColumn(name, np.where(np.isfinite(values), values, np.nan), column.type)
        if period is None and coordinate(name) == "longitude" and not numbers.temporal:
            period = 360 if numbers.span <= 360 else None
        # On less than half of a circle, the shortest way between two values never passes the seam.
        if period and (numbers.temporal or numbers.span > period / 2):
            return CircleColumn.of(numbers, period)
        return numbers
    codes, distinct = encode(column)
    present, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    cells = column.take(first).to_pylist()
    return CategoryColumn(
        name, codes, [plain(v) if c < len(distinct) else None for c, v in zip(present, cells, strict=True)]
    )
