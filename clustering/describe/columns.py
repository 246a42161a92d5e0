"""A sample's columns in the data's own units, and their statistics for every group of rows at once."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from clustering.evaluation.contingency import encode, sum_cells
from clustering.features import arrow
from clustering.jit import Array
from clustering.summaries.quantiles import group_quantiles

_EPOCH = datetime.datetime(1970, 1, 1)


def plain(value: Any) -> Any:
    """A cell as a JSON value."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)


def explained_share(values: Array, groups: Array, w: Array) -> float:
    """The share of the variance of values (n, d) that lies between groups, less what chance would give."""
    present, groups = np.unique(groups, return_inverse=True)
    if len(present) < 2:
        return 0.0
    centred = values - values[0]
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

    def shown(self, value: float) -> float | str | None:
        """A value for people and for JSON."""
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
        return str(moment.date() if pa.types.is_date(self.type) else moment)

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
class CategoryColumn:
    name: str
    codes: Array
    """Positions in `values`."""
    values: list[Any]
    """None stands for missing."""

    def cells(self, groups: Array, w: Array) -> tuple[Array, Array, Array]:
        """The (group, code) pairs that occur, and their weights."""
        return sum_cells(groups, self.codes, w)

    def strength(self, groups: Array, w: Array) -> float:
        """Goodman and Kruskal's tau: the explained share of the variance of the one-hot columns."""
        group, _, weights = self.cells(groups, w)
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


def read_column(
    table: pa.Table, name: str, categorical: bool = False
) -> NumberColumn | CategoryColumn | VectorColumn:
    column = table[name]
    kind = arrow.kind_of(column.type)
    if kind == "vector" and len(widths := np.setdiff1d(arrow.lengths(column), [0])) == 1:
        values = arrow.vectors(column, widths[0]).astype(np.float64)
        known = np.flatnonzero(np.isfinite(values).all(axis=1))
        return VectorColumn(name, values[known], known)
    if kind in ("number", "time") and not categorical:
        values = arrow.local_days(column)
        return NumberColumn(name, np.where(np.isfinite(values), values, np.nan), column.type)
    codes, distinct = encode(column)
    present, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    cells = column.take(first).to_pylist()
    return CategoryColumn(
        name, codes, [plain(v) if c < len(distinct) else None for c, v in zip(present, cells, strict=True)]
    )
