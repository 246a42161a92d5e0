"""A column's sorted values, weighed in rows: what every rule here looks at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clustering.blocks.table import Table
from clustering.features import arrow
from clustering.features.profile.columns import Profile, Sample
from clustering.features.profile.counts import Counts, counts_of, merge_counts, thin
from clustering.jit import Array
from clustering.summaries.quantiles import places_at

TAIL_VALUES = 256  # the distinct values at each end of a column that `exact_ends` counts
_SAMPLED_TAIL, _MIDDLE = 64, 512  # the values kept of a sample: all at each end, and this many between


@dataclass(frozen=True, eq=False)
class Survey:
    """A table, and what its profiling pass found."""

    table: Table
    profile: Profile
    sample: Sample
    weight: str | None = None

    def is_whole(self, name: str) -> bool:
        """Whether `values` counts every row."""
        counted = self.profile.columns[name].categories
        return self.sample.whole or bool(counted and counted.complete)

    def values(self, name: str) -> Counts:
        """Those of the sample, thinned in the middle, with the column's least and greatest."""
        column = self.profile.columns[name]
        assert column.statistics is not None
        if (counted := column.categories) and counted.complete:
            values, rows, weights = np.array([counted.values, counted.rows, counted.weights], float)
            return self._in_rows(merge_counts([Counts(values, rows, weights)]))
        w = self.sample.w
        found = self._in_rows(counts_of(self.sample.columns[name].astype(float), None if (w == 1).all() else w))
        ends = np.setdiff1d(
            [column.statistics.low, column.statistics.high], found.values[:: max(len(found.values) - 1, 1)]
        )
        parts = [found]
        if (n := len(found.values)) > 2 * _SAMPLED_TAIL + _MIDDLE:
            low, middle, high = map(found.take, np.split(np.arange(n), [_SAMPLED_TAIL, n - _SAMPLED_TAIL]))
            parts = [low, thin(middle, _MIDDLE), high]
        return merge_counts([*parts, counts_of(ends)])

    def exact_ends(self, names: Sequence[str]) -> dict[str, Counts]:
        """Every row at the ends of these columns, and between them the sample, scaled up. One pass."""
        found, table = {}, self.table
        for name, ends in zip(
            names, table.blocks.reduce(_scan, _merge, table.starts, names, self.weight), strict=True
        ):
            ends, sampled, half = self._in_rows(ends), self.values(name), len(ends.values) // 2
            middle = sampled.take(
                (sampled.values > ends.values[half - 1]) & (sampled.values < ends.values[half])
            )
            rest = self.profile.columns[name].weight / self._unit - ends.weights.sum()
            if len(middle.values) and rest > 0:
                ends = merge_counts(
                    [ends, middle._replace(weights=middle.weights * rest / middle.weights.sum())]
                )
            found[name] = ends
        return found

    @property
    def _unit(self) -> float:
        """Whole weights are repeats. Others have only proportions, so the mean weight is one row."""
        w = self.sample.w
        return 1.0 if self.weight is None or (w == np.rint(w)).all() else float(w.mean())

    def _in_rows(self, counted: Counts) -> Counts:
        return counted._replace(weights=counted.weights / self._unit).take(counted.weights > 0)


def at_shares(values: Counts, *shares: float) -> Array:
    return values.values[places_at(values.weights, shares)]


def deviation(values: Counts) -> float:
    with np.errstate(all="ignore"):
        offsets = values.values - np.average(values.values, weights=values.weights)
        return float(np.sqrt(np.average(offsets**2, weights=values.weights)))


def _scan(block: pa.Table, start: int, names: Sequence[str], weight: str | None) -> list[Counts]:
    w, found = arrow.row_weights(block, weight, start), []
    for name in names:
        counted = counts_of(arrow.numbers(block[name]), w)
        found.append(_ends(counted if w is None else counted.take(counted.weights > 0)))
    return found


def _merge(parts: list[list[Counts]]) -> list[Counts]:
    return [_ends(merge_counts(pieces)) for pieces in zip(*parts, strict=True)]


def _ends(counted: Counts) -> Counts:
    n = len(counted.values)
    return counted if n <= 2 * TAIL_VALUES else counted.take(np.r_[:TAIL_VALUES, n - TAIL_VALUES : n])
