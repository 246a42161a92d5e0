"""What one pass learns about each column. Small enough to keep in a model, and it holds no whole row."""

import difflib
import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features.arrow import SCALAR_KINDS, Kind, kind_of
from clustering.features.kernels import FEW_VALUES
from clustering.features.profile.counts import Counts, counts_of, merge_counts, thin
from clustering.features.profile.moments import rounded
from clustering.features.profile.partners import partners
from clustering.features.profile.scan import Missing, Numbers, Part, Plan, merge_parts, sample_rate, scan_block
from clustering.jit import Array
from clustering.summaries.quantiles import places_at, quantiles
from clustering.summaries.rounding import coarse

MAX_COLUMNS = 50_000
MAX_CATEGORIES = 100_000  # counted exactly in a column that is declared categorical
TEXT_VALUES = 10_000  # counted exactly in any other text column, which may well be free text
QUARTILES = (0.25, 0.5, 0.75)
_LAST_DIGITS = 2.0**-50  # of a value: a few roundings of float64
_EXACT_INTEGERS = 2**53  # float64 tells integers apart below this


@dataclass(frozen=True, eq=False)
class Categories:
    """A column's values, heaviest first."""

    values: list[Any]
    rows: list[int]
    weights: list[float]
    complete: bool
    """Whether these are all, and not only the commonest."""

    @property
    def seen(self) -> dict[Any, float]:
        """The values that have weight."""
        return {value: weight for value, weight in zip(self.values, self.weights, strict=True) if weight > 0}


@dataclass(frozen=True, eq=False)
class Distribution:
    """A step function through a few hundred points. For a vector column, that of its norms."""

    points: Array
    weights: Array
    """Of the values above the previous point, up to this one."""
    size: float
    """The unweighted rows that it is worth."""
    unique_share: float
    """Distinct values per row, among the rows that it was made from."""

    @property
    def whole(self) -> bool:
        return bool((self.points == np.rint(self.points)).all())

    def share_up_to(self, values: Array) -> Array:
        cumulative = np.append(0, np.cumsum(self.weights))
        return cumulative[np.searchsorted(self.points, values, "right")] / cumulative[-1]

    def quantiles(self, levels: Iterable[float]) -> Array:
        """Always among the points."""
        return self.points[places_at(self.weights, list(levels))]


@dataclass(frozen=True, eq=False)
class Statistics:
    """Of the values that are present. Floats for a scalar column, arrays for a vector's components."""

    mean: Any
    std: Any
    low: Any
    high: Any
    quartiles: tuple[Any, Any, Any]
    exact_quartiles: bool
    """False where they come from a sample."""

    @property
    def constant(self) -> Any:
        """But for rounding: 0.1 + 0.2 is 0.3."""
        return self.high - self.low <= _LAST_DIGITS * abs(self.high)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    kind: Kind
    missing: int
    """Rows that are null or NaN."""
    first_missing: int | None
    weight: float
    """Of the rows that have a value."""
    categories: Categories | None = None
    """For text, declared categories and numbers with few values. For a list column, its lengths."""
    statistics: Statistics | None = None
    """Times are in days since 1970."""
    distribution: Distribution | None = None


@dataclass(frozen=True, eq=False)
class Profile:
    n_rows: int
    total_weight: float
    columns: dict[str, ColumnProfile]
    missing_together: list[list[str]] = field(default_factory=list)
    """Groups of columns that are missing in the very same rows."""
    partners: dict[str, dict[str, float]] | None = None
    """For each numeric column, its strongest rank correlations."""

    def only(self, names: Collection[str]) -> "Profile":
        groups = ([name for name in group if name in names] for group in self.missing_together)
        columns = {name: self.columns[name] for name in names}
        return replace(self, columns=columns, missing_together=[group for group in groups if len(group) > 1])


class Sample(NamedTuple):
    """The same few thousand rows of every scalar and text column. It is evidence, and is never stored."""

    columns: dict[str, Array]
    """Floats with NaN for missing, or text with None."""
    w: Array
    whole: bool
    """Whether these are all the rows that have weight."""


def require_columns(schema: pa.Schema, names: Iterable[str]) -> None:
    for name in names:
        if (count := len(schema.get_all_field_indices(name))) > 1:
            raise InputError(f'{count} columns are named "{name}". Rename all but one.')
        if count == 0:
            nearest = difflib.get_close_matches(name, schema.names, 1)
            advice = f'Did you mean "{nearest[0]}"?' if nearest else f"It has {', '.join(schema.names[:20])}."
            raise InputError(f'The input has no column "{name}". {advice}')


def profile_table(
    table: Table, names: Iterable[str], weight: str | None = None, categorical: Collection[str] = ()
) -> Profile:
    """One pass. Columns named as `categorical` have all their values counted, whatever their type."""
    return survey_table(table, names, weight, categorical)[0]


def survey_table(
    table: Table, names: Iterable[str], weight: str | None = None, categorical: Collection[str] = ()
) -> tuple[Profile, Sample]:
    """The profile, and the sample that the same pass drew."""
    names = list(names)
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"The input has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "List fewer under columns, or store them as one list column."
        )
    require_columns(table.schema, names if weight is None else [*names, weight])
    kinds = {name: kind_of(table.schema.field(name).type) for name in names}
    scalars = [name for name in names if kinds[name] in SCALAR_KINDS]
    others = [name for name in names if kinds[name] not in SCALAR_KINDS]
    limits = {name: TEXT_VALUES for name in others if kinds[name] == "text"}
    undeclared = frozenset(limits) - set(categorical)
    limits |= {name: MAX_CATEGORIES for name in categorical if kinds.get(name) in ("text", *SCALAR_KINDS)}
    plan = Plan(table.n_rows, weight, scalars, others, limits, undeclared)
    part = table.blocks.reduce(scan_block, functools.partial(merge_parts, limits=limits), table.starts, plan)

    figures = ((g, np.column_stack([*rounded(g.moments), g.low, g.high]).tolist()) for g in part.groups)
    places = dict(zip(scalars, ((g, f, row) for g, rows in figures for f, row in enumerate(rows)), strict=True))
    columns = {}
    together: dict[Missing, list[str]] = {}
    for name in names:
        absent, counted = part.missing.get(name), part.counts.get(name)
        missing, first = (absent.rows, absent.first) if absent else (0, None)
        # Exact where rows count once, and the only figure for text whose rare values were forgotten.
        column = ColumnProfile(kinds[name], missing, first, part.weight * (1 - missing / max(plan.n_rows, 1)))
        if counted is not None:
            column = replace(column, categories=_categories(counted, column.kind))
        if name in places:
            column = _with_scalars(column, *places[name], counted, plan)
        elif column.kind == "vector":
            column = _with_vectors(column, name, part, plan)
        elif counted is not None and counted.complete:
            column = replace(column, weight=float(counted.weights.sum()))
        columns[name] = column
        if absent and absent.rows < table.n_rows:
            together.setdefault(absent, []).append(name)
    sampled = {name: group.sample[f] for name, (group, f, _) in places.items()} | part.texts
    w = part.groups[0].sample_weights if scalars else np.empty(0)
    sample = Sample(sampled, w, sample_rate(plan.n_rows, max(len(scalars), 1)) >= 1)
    related = partners(scalars, [group.sample for group in part.groups])
    missing_together = [group for group in together.values() if len(group) > 1]
    return Profile(table.n_rows, part.weight, columns, missing_together, related), sample


def _categories(counted: Counts, kind: Kind) -> Categories:
    counted = merge_counts([counted])
    counted = counted.take(np.argsort(-coarse(counted.weights), kind="stable"))
    values = counted.values.tolist()
    if kind == "bool":
        values = [bool(value) for value in values]
    elif kind != "text":
        values = [int(value) if value == int(value) else value for value in values]
    return Categories(values, counted.rows.astype(int).tolist(), counted.weights.tolist(), counted.complete)


def _sampled(values: Array, w: Array) -> Counts:
    return counts_of(values, None if (w == 1).all() else w)


def _distribution(counted: Counts, w: Array) -> Distribution | None:
    """`w` holds sampled weights, whose spread says how much a row is worth (Kish, 1965)."""
    counted = counted if counted.weights.all() else counted.take(counted.weights > 0)
    if len(counted.values) == 0:
        return None
    rows, points = float(counted.rows.sum()), thin(counted, FEW_VALUES)
    worth = float(w.mean() ** 2 / np.mean(w**2)) if len(w) else 1.0
    return Distribution(points.values.astype(float), points.weights, rows * worth, len(counted.values) / rows)


def _with_scalars(
    column: ColumnProfile, numbers: Numbers, f: int, figures: list[float], counted: Counts | None, plan: Plan
) -> ColumnProfile:
    weight, mean, std, low, high = figures
    if weight == 0:
        return replace(column, weight=0.0)
    if counted is not None and counted.values.dtype != object and max(-low, high) >= _EXACT_INTEGERS:
        column = replace(column, categories=None)
    if counted is not None and counted.complete:
        counted, exact = merge_counts([counted._replace(values=counted.values.astype(float))]), True
    else:
        counted = _sampled(numbers.sample[f], numbers.sample_weights)
        exact = sample_rate(plan.n_rows, len(plan.scalars)) >= 1
    first, median, third = np.nan_to_num(
        quantiles(counted.values, counted.weights, QUARTILES), nan=mean
    ).tolist()
    mean, std = (low, 0.0) if low == high else (mean, std)
    statistics = Statistics(mean, std, low, high, (first, median, third), exact)
    distribution = _distribution(counted, numbers.sample_weights)
    return replace(column, weight=weight, statistics=statistics, distribution=distribution)


def _with_vectors(column: ColumnProfile, name: str, part: Part, plan: Plan) -> ColumnProfile:
    widths = column.categories.values if column.categories else []
    if len(widths) != 1:
        return column
    moments, low, high, sample, w = part.vectors[name, widths[0]]
    weight, mean, std = rounded(moments)
    if not weight.any():
        return replace(column, weight=0.0)
    low, high = np.nan_to_num(low), np.nan_to_num(high)  # a component that is never present is constant
    found = [quantiles(t.values, t.weights, QUARTILES) for t in (_sampled(values, w) for values in sample)]
    first, median, third = np.where(np.isnan(found), mean[:, None], found).T
    std = np.where(low < high, std, 0)
    exact = sample_rate(plan.n_rows, widths[0]) >= 1
    statistics = Statistics(np.where(low < high, mean, low), std, low, high, (first, median, third), exact)
    norms = _sampled(np.linalg.norm(sample.astype(float), axis=0), w)
    return replace(column, statistics=statistics, distribution=_distribution(norms, w))
