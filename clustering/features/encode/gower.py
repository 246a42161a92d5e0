"""Gower's (1971) distance for arrays and frames, with the ordinal ranks of Kaufman and Rousseeuw (1990)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.base import is_dask_collection
from pydantic import ValidationError
from scipy.sparse import issparse

from clustering.blocks import Blocks, Rows, add, parallel_map, spans
from clustering.blocks.arrays import aligned, blocks_of
from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features import arrow
from clustering.features.encode.fitting import fit_preparation
from clustering.features.encode.preparation import Preparation
from clustering.features.profile.columns import profile_table
from clustering.features.specs import ColumnSpec, ColumnType, PrepareSpec
from clustering.jit import Array
from clustering.metrics.metric import Metric

MAX_MATRIX_ROWS = 50_000  # 20 GB of distances

_TASK_ROWS = 128
_WEIGHT = "sample_weight "  # the space keeps it apart from a frame's own column of that name
_TYPES: dict[str, ColumnType] = {"bool": "binary", "text": "nominal", "time": "elapsed", "vector": "vector"}


def gower_distances(frame: Any, columns: Mapping[Any, Any] | None = None) -> Array:
    """The n x n Gower distances between the rows of a frame or array, each from 0 to 1.

    `columns` gives the columns to use and their types, as in a job. Without it every column counts: numbers as
    interval, booleans as binary, text and categories as nominal, ordered categories as ordinal, and dates as
    elapsed. Missing values are left out pair by pair, and two rows with nothing to compare are 1 apart.
    """
    rows, _ = gower_rows(frame, None, columns, None)
    if rows.n_rows > MAX_MATRIX_ROWS:
        raise InputError(
            f"A matrix of {rows.n_rows:,} rows needs {8e-9 * rows.n_rows**2:,.0f} GB, and the limit is "
            f'{MAX_MATRIX_ROWS:,} rows. Estimators with metric="gower" need no matrix.'
        )
    x, _ = rows.collect()
    metric, out = Metric("gower", geometry=rows.geometry), np.empty((len(x), len(x)))

    def fill(span: tuple[int, int]) -> None:
        metric.pairwise(x[slice(*span)], x, out[slice(*span)])

    parallel_map(fill, spans(len(x), _TASK_ROWS))
    np.fill_diagonal(out, 0)
    return out


def gower_rows(
    X: Any, sample_weight: Any, columns: Mapping[Any, Any] | None, preparation: Preparation | None
) -> tuple[Rows, Preparation]:
    """The rows of X under `preparation`, or else under one fitted to X, and that preparation."""
    if issparse(X):
        raise InputError("Sparse input is not supported with gower. Convert it with X.toarray().")
    if not hasattr(X, "ndim"):
        X = np.asarray(X, object)
    if X.ndim != 2 or X.shape[1] == 0:
        raise InputError(f"Expected a 2-D array or frame of rows and columns, but its shape is {X.shape}.")
    names = [str(name) for name in getattr(X, "columns", range(X.shape[1]))]
    if preparation is not None and not hasattr(X, "columns") and len(names) == len(preparation.encoders):
        names = list(preparation.column_settings)
    used = preparation.column_settings if preparation else columns
    table, weight = _as_table(X, names, set(names if used is None else map(str, used))), None
    if preparation is None:
        specs = _specs(X, table.schema, names, columns)
    if sample_weight is not None:
        weights = aligned(sample_weight, Rows(table.blocks, table.sizes, 0, np.dtype(float)), "sample_weight")
        schema, weight = table.schema.append(pa.field(_WEIGHT, pa.float64())), _WEIGHT
        table = Table(table.blocks.map(_with_weights, weights), table.sizes, schema)
    if preparation is None:
        profile = profile_table(table, specs, weight)
        preparation = fit_preparation(table, profile, specs, PrepareSpec(), "gower", weight)
    rows = preparation.rows(table, weight)
    if not is_dask_collection(X):
        rows = replace(rows, blocks=rows.blocks.persist(), in_memory=True)
    return rows, preparation


def _specs(
    X: Any, schema: pa.Schema, names: list[str], columns: Mapping[Any, Any] | None
) -> dict[str, ColumnSpec]:
    """In the order of X's columns."""
    given = {str(name): spec for name, spec in (dict.fromkeys(names) if columns is None else columns).items()}
    if absent := [name for name in given if name not in names]:
        raise InputError(f'columns names "{absent[0]}", but X has only {", ".join(names[:20])}.')
    dtypes, specs = dict(zip(names, getattr(X, "dtypes", ()), strict=False)), {}
    for name in (name for name in names if name in given):
        spec, dtype = given[name], dtypes.get(name)
        ordered = getattr(dtype, "ordered", False)
        if spec is None and isinstance(dtype, pd.CategoricalDtype):
            spec = "ordinal" if ordered else "nominal"
        try:
            spec = ColumnSpec.model_validate(
                spec or _TYPES.get(arrow.kind_of(schema.field(name).type), "interval")
            )
        except ValidationError as error:
            raise InputError(f'columns["{name}"]: {error.errors()[0]["msg"]}') from None
        if ordered and spec.type == "ordinal" and spec.order is None:
            spec = spec.model_copy(update={"order": _ordered_values(dtype)})
        specs[name] = spec
    return specs


def _ordered_values(dtype: Any) -> list[Any] | None:
    values = _column(pd.Series(dtype.categories))
    return values.to_pylist() if len(values) > 1 else None


def _as_table(X: Any, names: list[str], used: set[str]) -> Table:
    if len(set(names)) < len(names):
        raise InputError(f'Two columns are named "{max(names, key=names.count)}". Rename one.')
    if not is_dask_collection(X):
        return Table.of(_to_arrow(X, names, used))
    parts = blocks_of(X.optimize() if hasattr(X, "columns") else X.rechunk({1: -1}))
    blocks: Blocks[pa.Table] = parts.map(_to_arrow, names, used)
    sizes, schemas = blocks.reduce(_shape, add)
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(f"A column's type differs between partitions. Give it one type. {error}") from None
    return Table(blocks.map(pa.Table.cast, schema), tuple(sizes), schema)


def _to_arrow(part: Any, names: list[str], used: set[str]) -> pa.Table:
    frame = pd.DataFrame(part)
    return pa.table({name: _column(frame.iloc[:, i]) for i, name in enumerate(names) if name in used})


def _column(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return _column(pd.Series(series.cat.categories)).take(pa.array(codes, mask=codes < 0))
    try:
        values = pa.array(series, from_pandas=True)
        if series.dtype != object or arrow.kind_of(values.type) != "other":
            return values
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        if pd.api.types.is_complex_dtype(series):
            raise InputError("Complex data not supported: Gower compares real numbers.") from None
        numeric = series.map(pd.api.types.is_number) & series.notna()
        if 2 * numeric.sum() > series.count() > numeric.sum():
            odd = series[~numeric & series.notna()].iloc[0]
            raise InputError(
                f'Column "{series.name}" holds {odd!r}, and most of its values are numbers. '
                "Replace it by NaN, or convert the whole column to text."
            ) from None
    return pa.array(series.map(str, na_action="ignore"), from_pandas=True)


def _shape(block: pa.Table) -> tuple[list[int], list[pa.Schema]]:
    return [len(block)], [block.schema]


def _with_weights(block: pa.Table, w: Array) -> pa.Table:
    return block.append_column(_WEIGHT, pa.array(w, pa.float64()))
