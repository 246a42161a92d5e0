"""Fitting a `Preparation`. The profile is enough for most jobs.

Four further passes are made only as needed: to profile the rows that `missing: drop` keeps; to profile
logarithms, cleaned columns and long lists of categories; to make quantiles exact; and to draw donors.
A text column without a model takes two more, for its sample.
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
from clustering.features.encode.donors import fit_donors
from clustering.features.encode.encoders import (
    Cleaning,
    Cyclic,
    Encoder,
    Globe,
    Logarithm,
    Lookup,
    Scaled,
    Treatment,
)
from clustering.features.encode.places import fit_place, places_among
from clustering.features.encode.preparation import Preparation, complete_rows, missing_value_error
from clustering.features.encode.resolve import CATEGORICAL_TYPES, resolve
from clustering.features.encode.scales import fit_scales
from clustering.features.profile.columns import (
    QUARTILES,
    ColumnProfile,
    Profile,
    profile_table,
    require_columns,
)
from clustering.features.profile.quantiles import exact_quantiles
from clustering.features.reduce.sparse_column import fit_sparse_column
from clustering.features.specs import ColumnSpec, PrepareSpec
from clustering.features.text.encoder import TextEncoder
from clustering.features.text.latent import DIMENSIONS, fit_latent
from clustering.features.text.sentences import Sentences, fit_sentences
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
    profile, given = profile.only(columns), (table, weight)
    holes = [(c.first_missing, name) for name, c in profile.columns.items() if c.first_missing is not None]
    if holes and prepare.missing == "error":
        raise missing_value_error(*min(holes))
    categorical = {name for name, spec in columns.items() if spec.type in CATEGORICAL_TYPES}
    if holes and prepare.missing == "drop":
        table, weight = _derived(table, list(columns), {}, weight, drop=True), _WEIGHT
        profile = _profile_again(table, list(columns), categorical, profile)
    treatments = {
        name: Treatment(Cleaning.of(spec), _logarithm(spec, profile.columns[name]))
        for name, spec in columns.items()
        if spec.type == "ratio" or spec.sentinels or spec.clip
    }
    uncounted = [n for n, column in profile.columns.items() if n in categorical and not _all_counted(column)]
    if treatments or uncounted:
        table, weight = _derived(table, list(columns), treatments, weight, drop=False), _WEIGHT
        profile = _profile_again(table, [*treatments, *uncounted], categorical, profile)
    profile = _with_exact_quartiles(table, profile, columns, prepare, weight)

    for name in treatments:
        if profile.columns[name].weight == 0 and prepare.missing:
            raise InputError(f'Column "{name}" has no values but its sentinels. Leave it out.')

    located: dict[str, Encoder] = {}
    for pair in places_among(columns) if METRICS[metric].scaled else ():
        located |= zip(pair, fit_place(pair, columns, profile), strict=True)
    texts = {
        n: _fit_text(n, s, table, weight, profile) for n, s in columns.items() if s.type in ("text", "sparse")
    }
    columns |= {
        n: columns[n].model_copy(update={"revision": e.revision})
        for n, e in texts.items()
        if isinstance(e, Sentences)
    }
    located |= texts
    numeric = {n: s for n, s in columns.items() if not (n in categorical or n in located or s.period)}
    scaled = fit_scales(numeric, profile, prepare, metric)
    encoders: list[Encoder] = []
    for name, spec in columns.items():
        column = profile.columns[name]
        if name in categorical:
            encoders.append(fit_lookup(name, spec, column, prepare, metric))
        elif spec.period:
            period = _PERIOD_DAYS[spec.period] if isinstance(spec.period, str) else spec.period
            radius = 0.5 if METRICS[metric].mixed else spec.weight**0.5
            encoders.append(Cyclic(name, column.kind, period, radius, 0.0 if prepare.missing else np.nan))
        elif name in located:
            encoders.append(located[name])
        else:
            encoders.append(
                replace(scaled[name], **treatments[name]._asdict()) if name in treatments else scaled[name]
            )
    width = sum(len(encoder.factors) for encoder in encoders)
    if width > MAX_FEATURES:
        raise InputError(
            f"The columns make {width:,} features, and the limit is {MAX_FEATURES:,}. "
            "Use fewer columns, or lower prepare.max_categories."
        )
    large = profile.n_rows * width > _FLOAT32_VALUES
    preparation = Preparation(
        metric,
        {name: spec.model_dump(mode="json", exclude_defaults=True) for name, spec in columns.items()},
        prepare.model_dump(exclude_defaults=True),
        encoders,
        _geometry(encoders, columns, metric),
        _float32_if_narrow(encoders, columns, profile, prepare, metric) if large else None,
    )
    if not (METRICS[metric].scaled and any(spec.sentinels for spec in columns.values())):
        return preparation
    return replace(preparation, donors=fit_donors(preparation, *given))


def _fit_text(name: str, spec: ColumnSpec, table: Table, weight: str | None, profile: Profile) -> TextEncoder:
    if spec.type == "sparse":
        return fit_sparse_column(table, name, spec.weight**0.5, spec.dimensions or DIMENSIONS, weight)
    if spec.model:
        return fit_sentences(name, spec.weight**0.5, spec.model, spec.revision)
    return fit_latent(
        table, name, spec.weight**0.5, spec.dimensions or DIMENSIONS, weight, profile.total_weight
    )


def _all_counted(column: ColumnProfile) -> bool:
    return column.categories is not None and column.categories.complete


def _logarithm(spec: ColumnSpec, column: ColumnProfile) -> Logarithm | None:
    """log(x); with zeros, log(x + 1) for whole numbers, and otherwise an offset that follows the unit."""
    if spec.type != "ratio":
        return None
    if spec.offset:
        return Logarithm(spec.offset, spec.offset, mirrored=True)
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
    table: Table, names: list[str], treatments: dict[str, Treatment], weight: str | None, drop: bool
) -> Table:
    """The table with columns as they are read for scaling, and with no weight on rows that are dropped."""
    fields = [(name, pa.float64()) if name in treatments else table.schema.field(name) for name in names]
    blocks = table.blocks.map(_derive_block, table.starts, names, treatments, weight, drop)
    return Table(blocks, table.sizes, pa.schema([*fields, (_WEIGHT, pa.float64())]))


def _derive_block(
    block: pa.Table,
    start: int,
    names: list[str],
    treatments: dict[str, Treatment],
    weight: str | None,
    drop: bool,
) -> pa.Table:
    w = arrow.row_weights(block, weight, start)
    w = np.ones(len(block)) if w is None else w
    if drop and (kept := complete_rows(block, names)) is not None:
        w = w * kept
    columns = [treatments[n](block, n, start) if n in treatments else block[n] for n in names]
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
        if isinstance(encoder, TextEncoder):
            continue
        if not isinstance(encoder, Scaled):
            inexact = (
                not isinstance(encoder, Lookup) or (encoder.table.astype(np.float32) != encoder.table).any()
            )
            if isinstance(encoder, Globe) or (exact and inexact):
                return None
        elif exact:
            if encoder.logarithm or encoder.cleaning or (encoder.factors != 1).any():
                return None
            unscaled.append(encoder.name)
        elif encoder.kind == "vector":
            unscaled.append(encoder.name)
        elif sample is None or not _float32_resolves(sample.points - encoder.centre):
            return None
    return unscaled


def _float32_resolves(points: Array) -> bool:
    return bool((np.diff(points) >= _FLOAT32_MARGIN * np.abs(points[1:])).all())
