"""The business figures: each cluster's means, totals and rates, exact over all rows.

They are gathered block by block, while the rows are being labelled. Noise is one more group, after the last.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustering.blocks import add
from clustering.describe.kernels import add_by_group
from clustering.describe.spelling import plain
from clustering.evaluation.contingency import Contingency, contingency, merge_contingencies
from clustering.features import arrow
from clustering.jit import Array

_MOST_CATEGORIES = 1_000  # a column with more is described from the sample
_ROUNDING = 1e-12  # relative: a weight that is left after subtracting sums is nothing below this
_YES, _NO = {"1", "yes", "y", "true", "t"}, {"0", "no", "n", "false", "f"}


class Sums(NamedTuple):
    weights: Array
    """(groups,)"""
    values: Array
    """(columns, groups): of weight x value."""
    absent: Array
    """(columns, groups): the weight of the rows without a value."""
    marks: Array
    """(columns, 2): how many values are negative, and how many are neither 0 nor 1."""


class Totals(NamedTuple):
    summed: list[str]
    sums: Sums
    counts: dict[str, Contingency | None]
    """By categorical column; None for one with too many categories."""


class Cells(NamedTuple):
    """The weight in each pair of a group and a category that occurs."""

    groups: Array
    codes: Array
    weights: Array
    values: list[Any]
    """By code. None stands for missing."""


def gather_totals(
    table: pa.Table,
    labels: Array,
    w: Array | None,
    n_clusters: int,
    names: Sequence[str],
    categorical: Collection[str],
) -> Totals:
    """One block's share, for those of the named columns that hold numbers, flags or text."""
    kinds = {name: _kind(table.schema.field(name).type, name in categorical) for name in names}
    summed = [name for name in names if kinds[name] == "number"]
    groups = labels.astype(np.int32)
    groups[labels < 0] = n_clusters
    weights = np.empty(0) if w is None else np.require(w, np.float64, ["C", "W"])
    values, absent = np.zeros((2, len(summed), n_clusters + 1))
    sums = Sums(
        np.bincount(groups, w, n_clusters + 1).astype(float),
        values,
        absent,
        np.zeros((len(summed), 2), np.int64),
    )
    for i, name in enumerate(summed):
        add_by_group(_floats(table[name]), groups, weights, *(part[i] for part in sums[1:]))
    counts = {
        name: _bounded(contingency(groups, table[name], np.ones(len(groups)) if w is None else w))
        for name in names
        if kinds[name] == "category"
    }
    return Totals(summed, sums, counts)


def merge_totals(parts: list[Totals]) -> Totals:
    def merged(name: str) -> Contingency | None:
        tables = [table for part in parts if (table := part.counts[name]) is not None]
        return _bounded(merge_contingencies(tables)) if len(tables) == len(parts) else None

    first = parts[0]
    return Totals(
        first.summed, add([part.sums for part in parts]), {name: merged(name) for name in first.counts}
    )


def _floats(column: pa.ChunkedArray) -> Array:
    """Without a copy where it can be, and always read-only, so that the kernel is compiled once for a type."""
    values = column.to_numpy() if column.type in (pa.float32(), pa.float64()) else arrow.numbers(column)
    values.flags.writeable = False
    return values


def _kind(type_: pa.DataType, categorical: bool) -> str | None:
    kind = arrow.kind_of(type_)
    if kind == "number" and not pa.types.is_duration(type_):
        return "category" if categorical else "number"
    return "category" if kind in ("text", "bool") else None


def _bounded(table: Contingency) -> Contingency | None:
    return table if len(table.classes) <= _MOST_CATEGORIES else None


def exact_cells(totals: Totals, name: str, type_: pa.DataType) -> Cells | None:
    if (table := totals.counts.get(name)) is None:
        return None
    values, weights = table.classes.to_pylist(), totals.sums.weights
    values = [bool(value) for value in values] if arrow.kind_of(type_) == "bool" else list(map(plain, values))
    absent = weights - np.bincount(table.clusters, table.weights, len(weights))
    lacking = np.flatnonzero(absent > _ROUNDING * weights * max(len(values), 1))
    return Cells(
        np.append(table.clusters, lacking),
        np.append(table.codes, np.full(len(lacking), len(values))),
        np.append(table.weights, absent[lacking]),
        [*values, None],
    )


def truth_of(values: Sequence[Any], positive: Any = None) -> list[bool | None] | None:
    """Whether each value means yes, if these are the values of a flag."""
    words = [None if value is None else _word(value) for value in values]
    known = set(words) - {None}
    yes = _YES if positive is None else {_word(positive)} | (_YES if _word(positive) in _YES else set())
    if not known or (positive is None and not known <= _YES | _NO):
        return None
    return [None if word is None else word in yes for word in words]


def _word(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).strip().lower()


def figures(
    totals: Totals, schema: pa.Schema, positives: Mapping[str, Any]
) -> dict[str, list[dict[str, float | None]]]:
    """By column: the figures of each group, and last those of all rows."""
    sums, found = totals.sums, {}
    for i, name in enumerate(totals.summed):
        signed, flag = sums.marks[i, 0] > 0, sums.marks[i, 1] == 0
        found[name] = _entries(sums.weights, sums.values[i], sums.absent[i], flag, signed)
    for name in totals.counts:
        cells = exact_cells(totals, name, schema.field(name).type)
        if cells and (truth := truth_of(cells.values, positives.get(name))):
            yes, absent = (
                np.bincount(
                    cells.groups,
                    cells.weights * np.array([t is wanted for t in truth])[cells.codes],
                    len(sums.weights),
                )
                for wanted in (True, None)
            )
            found[name] = _entries(sums.weights, yes, absent, True, False)
    return found


def _entries(
    weights: Array, sums: Array, absent: Array, flag: bool, signed: bool
) -> list[dict[str, float | None]]:
    """Means and rates are among the rows with a value. Values of both signs have no shares."""
    with np.errstate(all="ignore"):
        weights, sums, absent = (np.append(part, part.sum()) for part in (weights, sums, absent))
        present = weights - absent
        means = np.where(present > _ROUNDING * weights, sums / present, np.nan)
        table = [means, sums, sums / (np.nan if signed else sums[-1]), np.minimum(absent / weights, 1)]
    keys = ("rate" if flag and np.isfinite(means[-1]) else "mean", "total", "total_share", "missing")
    return [dict(zip(keys, map(plain, row), strict=True)) for row in np.transpose(table).tolist()]
