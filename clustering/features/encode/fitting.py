"""Fitting a `Preparation`. The profile is enough for most jobs.

Three further passes are made only as needed: to profile the rows that `missing: drop` keeps; to profile
logarithms and long lists of categories; and to make quantiles exact.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from clustering.blocks import Geometry
from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features import arrow
from clustering.features.encode.categorical import fit_lookup
from clustering.features.encode.encoders import Cyclic, Encoder, Logarithm, Scaled
from clustering.features.encode.preparation import Preparation, complete_rows, missing_value_error
from clustering.features.encode.resolve import CATEGORICAL_TYPES, resolve
from clustering.features.profile.columns import (
    QUARTILES,
    ColumnProfile,
    Profile,
    profile_table,
    require_columns,
)
from clustering.features.profile.quantiles import exact_quantiles
from clustering.features.specs import ColumnSpec, PrepareSpec
from clustering.jit import Array
from clustering.metrics import distance
from clustering.metrics.traits import METRICS

MAX_FEATURES = 100_000
EARTH_RADIUS = 6_371_008.8  # the mean radius, in metres

_PERIOD_DAYS = {"day": 1.0, "week": 7.0, "year": 365.2425}
_GOWER_KINDS = {
    "nominal": distance.NOMINAL,
    "binary": distance.NOMINAL,
    "asymmetric_binary": distance.ASYMMETRIC,
}
_FLOAT32_VALUES = 2**20  # a smaller matrix gains nothing from float32
_FLOAT32_MARGIN = 2**-16  # neighbouring quantiles must stay 256 float32 roundings apart
_WEIGHT = "\0weight"  # the weight column of a derived table: no name of a user's


def fit_preparation(
    table: Table,
    profile: Profile,
    columns: Mapping[str, ColumnSpec],
    prepare: PrepareSpec,
    metric: str = "euclidean",
    weight: str | None = None,
) -> Preparation:
    """`profile` is that of `table`, with the same `weight`."""
    require_columns(table.schema, columns)
    columns, prepare = resolve(columns, prepare, profile, metric)
    profile = profile.only(columns)
    holes = [(c.first_missing, name) for name, c in profile.columns.items() if c.first_missing is not None]
    if holes and prepare.missing == "error":
        raise missing_value_error(*min(holes))
    categorical = {name for name, spec in columns.items() if spec.type in CATEGORICAL_TYPES}
    if holes and prepare.missing == "drop":
        table, weight = _derived(table, list(columns), {}, weight, drop=True), _WEIGHT
        profile = _profile_again(table, list(columns), categorical, profile)
    logarithms = {name: _logarithm(profile.columns[name]) for name in columns if columns[name].type == "ratio"}
    uncounted = [n for n, column in profile.columns.items() if n in categorical and not _all_counted(column)]
    if logarithms or uncounted:
        table, weight = _derived(table, list(columns), logarithms, weight, drop=False), _WEIGHT
        profile = _profile_again(table, [*logarithms, *uncounted], categorical, profile)
    profile = _with_exact_quartiles(table, profile, columns, prepare, weight)

    encoders: list[Encoder] = []
    for name, spec in columns.items():
        column = profile.columns[name]
        if name in categorical:
            encoders.append(fit_lookup(name, spec, column, prepare, metric))
        elif spec.period:
            period = _PERIOD_DAYS[spec.period] if isinstance(spec.period, str) else spec.period
            radius = 0.5 if METRICS[metric].mixed else spec.weight**0.5
            encoders.append(Cyclic(name, column.kind, period, radius, 0.0 if prepare.missing else np.nan))
        else:
            encoders.append(
                replace(_scaled(name, spec, column, prepare, metric), logarithm=logarithms.get(name))
            )
    width = sum(len(encoder.factors) for encoder in encoders)
    if width > MAX_FEATURES:
        raise InputError(
            f"The columns make {width:,} features, and the limit is {MAX_FEATURES:,}. "
            "Use fewer columns, or lower prepare.max_categories."
        )
    large = profile.n_rows * width > _FLOAT32_VALUES
    return Preparation(
        metric,
        {name: spec.model_dump(exclude_defaults=True) for name, spec in columns.items()},
        prepare.model_dump(exclude_defaults=True),
        encoders,
        _geometry(encoders, columns, metric),
        _float32_if_narrow(encoders, columns, profile, prepare, metric) if large else None,
    )


def _all_counted(column: ColumnProfile) -> bool:
    return column.categories is not None and column.categories.complete


def _logarithm(column: ColumnProfile) -> Logarithm:
    """log(x); with zeros, log(x + 1) for whole numbers, and otherwise an offset that follows the unit."""
    if column.statistics is None or column.statistics.high <= 0:
        return Logarithm(1.0, 1.0)
    if column.statistics.low > 0:
        return Logarithm(0.0, column.statistics.low / 2)
    offset, sample = column.statistics.mean, column.distribution
    if sample is not None and sample.whole:
        offset = 1.0
    elif sample is not None:  # the 5% point of the positive values: their least may be a speck
        zeros = float(sample.share_up_to(np.zeros(1))[0])
        offset = float(sample.quantiles([zeros + 0.05 * (1 - zeros)])[0])
    return Logarithm(offset, offset)


def _derived(
    table: Table, names: list[str], logarithms: dict[str, Logarithm], weight: str | None, drop: bool
) -> Table:
    """The table with ratio columns as logarithms, and with no weight on rows that are dropped."""
    fields = [(name, pa.float64()) if name in logarithms else table.schema.field(name) for name in names]
    blocks = table.blocks.map(_derive_block, table.starts, names, logarithms, weight, drop)
    return Table(blocks, table.sizes, pa.schema([*fields, (_WEIGHT, pa.float64())]))


def _derive_block(
    block: pa.Table,
    start: int,
    names: list[str],
    logarithms: dict[str, Logarithm],
    weight: str | None,
    drop: bool,
) -> pa.Table:
    w = arrow.row_weights(block, weight, start)
    w = np.ones(len(block)) if w is None else w
    if drop and (kept := complete_rows(block, names)) is not None:
        w = w * kept
    columns = [logarithms[n](block[n], n, start) if n in logarithms else block[n] for n in names]
    return pa.Table.from_arrays([*columns, w], names=[*names, _WEIGHT])


def _profile_again(table: Table, names: list[str], categorical: set[str], before: Profile) -> Profile:
    profile = profile_table(table, names, _WEIGHT, categorical)
    if profile.total_weight == 0:
        name = max(names, key=lambda name: before.columns[name].missing)
        raise InputError(
            f'prepare.missing is drop, and no row is left: column "{name}" alone is missing in '
            f"{before.columns[name].missing:,} of {before.n_rows:,} rows. Leave it out, or use impute."
        )
    return replace(before, columns=before.columns | profile.columns)


def _with_exact_quartiles(
    table: Table, profile: Profile, columns: Mapping[str, ColumnSpec], prepare: PrepareSpec, weight: str | None
) -> Profile:
    """Exact wherever training uses them. A median kept only to impute new rows may come from the sample."""
    targets, statistics = [], {}
    for name, spec in columns.items():
        column = profile.columns[name]
        if spec.type in ("interval", "ratio", "elapsed") and column.statistics:
            robust, imputed = (spec.scale or prepare.scale) == "robust", prepare.missing == "impute"
            if (robust or (imputed and column.missing)) and not column.statistics.exact_quartiles:
                targets += [(name, level) for level in (QUARTILES if robust else [0.5])]
                statistics[name] = column.statistics
    found, changed = exact_quantiles(table, profile, targets, weight), {}
    for name, old in statistics.items():
        first, median, third = (found.get((name, q), v) for q, v in zip(QUARTILES, old.quartiles, strict=True))
        changed[name] = replace(
            profile.columns[name], statistics=replace(old, quartiles=(first, median, third))
        )
    return replace(profile, columns=profile.columns | changed)


def _scaled(name: str, spec: ColumnSpec, column: ColumnProfile, prepare: PrepareSpec, metric: str) -> Scaled:
    found = column.statistics
    if found is None:  # gower, which leaves the column out of every pair
        return Scaled(name, column.kind, 0.0, 1.0, np.nan)
    first, median, third = found.quartiles
    scale, span = "minmax" if METRICS[metric].mixed else spec.scale or prepare.scale, found.high - found.low
    if not np.isfinite([found.mean, found.std, span]).all():
        raise InputError(
            f'Column "{name}" reaches {np.abs([found.low, found.high]).max():g}, too large to square. '
            "Correct its values, or use a larger unit."
        )
    centre, spread = {
        "zscore": (found.mean, found.std),
        "robust": (median, third - first),
        "minmax": (found.low, span),
        "none": (np.zeros_like(span), np.ones_like(span)),
    }[str(scale)]
    for fallback in (found.std, span, 1.0):  # mostly one value; too small to square; constant
        spread = np.where(spread > 0, spread, fallback)
    traits = METRICS[metric]
    unit = np.pi / 180 if traits.geographic else 1.0 if traits.matching else spec.weight**0.5
    parts = centre, unit / spread, median if prepare.missing else median * np.nan
    centre, factor, fill = (np.array(part) if spec.type == "vector" else float(part) for part in parts)
    return Scaled(name, column.kind, centre, factor, fill)


def _geometry(encoders: list[Encoder], columns: Mapping[str, ColumnSpec], metric: str) -> Geometry:
    if not METRICS[metric].matching:
        return Geometry(radius=EARTH_RADIUS if METRICS[metric].geographic else 1.0)
    widths = [len(encoder.factors) for encoder in encoders]
    weights = np.array([spec.weight for spec in columns.values()])
    if not METRICS[metric].mixed:
        return Geometry(weights=np.repeat(weights, widths))
    kinds = np.array([_GOWER_KINDS.get(spec.type, distance.NUMERIC) for spec in columns.values()], np.int8)
    return Geometry(np.repeat(kinds, widths), np.repeat(weights / widths, widths))


def _float32_if_narrow(
    encoders: list[Encoder],
    columns: Mapping[str, ColumnSpec],
    profile: Profile,
    prepare: PrepareSpec,
    metric: str,
) -> list[str] | None:
    """Unscaled values must stay exact. Scaled ones must keep their finest visible structure."""
    if METRICS[metric].mixed or METRICS[metric].geographic:
        return None
    unscaled = []
    for encoder in encoders:
        spec, sample = columns[encoder.name], profile.columns[encoder.name].distribution
        exact = (spec.scale or prepare.scale) == "none"
        if not isinstance(encoder, Scaled):
            if exact and (
                isinstance(encoder, Cyclic) or (encoder.table.astype(np.float32) != encoder.table).any()
            ):
                return None
        elif exact:
            if encoder.logarithm or (encoder.factors != 1).any():
                return None
            unscaled.append(encoder.name)
        elif encoder.kind == "vector":
            unscaled.append(encoder.name)
        elif sample is None or not _float32_resolves(sample.points - encoder.centre):
            return None
    return unscaled


def _float32_resolves(points: Array) -> bool:
    return bool((np.diff(points) >= _FLOAT32_MARGIN * np.abs(points[1:])).all())
