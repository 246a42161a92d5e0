"""Arrow columns as NumPy arrays, with NaN for missing."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from clustering.blocks import spans
from clustering.errors import InputError
from clustering.features.sparse_cells import is_sparse_type
from clustering.jit import Array

Kind = Literal["number", "bool", "time", "text", "vector", "sparse", "empty", "other"]
SCALAR_KINDS = ("number", "bool", "time", "empty")
KIND_WORDS = {
    "number": "numbers",
    "bool": "true and false",
    "time": "dates or times",
    "text": "text",
    "vector": "lists of numbers",
    "sparse": "sparse rows",
    "empty": "no values",
    "other": "nested or binary values",
}

TILE_VALUES = 2**18  # a tile stays in a core's own cache from one kernel to the next
_TILE_COLUMNS = 256  # so that a tile of a wide table still has a thousand rows
SECONDS_A_DAY = 86_400
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def kind_of(type_: pa.DataType) -> Kind:
    if types.is_dictionary(type_):
        return kind_of(type_.value_type)
    if types.is_integer(type_) or types.is_floating(type_) or types.is_decimal(type_):
        return "number"
    if types.is_duration(type_):
        return "number"
    if types.is_boolean(type_):
        return "bool"
    if types.is_timestamp(type_) or types.is_date(type_) or types.is_time(type_):
        return "time"
    if types.is_string(type_) or types.is_large_string(type_) or types.is_string_view(type_):
        return "text"
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        return "vector" if kind_of(type_.value_type) in ("number", "bool") else "other"
    if is_sparse_type(type_):
        return "sparse"
    return "empty" if types.is_null(type_) else "other"


def fits_float32(type_: pa.DataType) -> bool:
    """Whether float32 holds every value of this type exactly."""
    if kind_of(type_) == "vector":
        return fits_float32(type_.value_type)
    if types.is_integer(type_) or types.is_floating(type_):
        return type_.bit_width <= (16 if types.is_integer(type_) else 32)
    return kind_of(type_) in ("bool", "empty")


def _numeric(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A scalar column as integers or floats. Times are days since 1970, and durations are seconds."""
    type_ = column.type
    if types.is_integer(type_) or types.is_float32(type_) or types.is_float64(type_):
        return column
    if types.is_dictionary(type_):
        return _numeric(column.cast(type_.value_type))
    if types.is_date32(type_):
        return column.cast(pa.int32())
    if types.is_temporal(type_):
        ticks = _TICKS_A_SECOND[getattr(type_, "unit", "ms")]
        seconds = numbers(column.cast(pa.int64() if type_.bit_width == 64 else pa.int32())) / ticks
        return pa.chunked_array([seconds if types.is_duration(type_) else seconds / SECONDS_A_DAY])
    return column.cast(pa.float64() if types.is_decimal(type_) else pa.float32())


def column_groups(count: int) -> list[tuple[int, int]]:
    """Ranges of scalar columns, each few enough for `tiles`."""
    return spans(count, _TILE_COLUMNS) if count else []


def tiles(columns: list[pa.ChunkedArray]) -> Iterator[tuple[slice, Array]]:
    """Scalar columns, a range of rows at a time, as fresh (columns, rows) arrays of float32 or float64."""
    columns = [_numeric(column) for column in columns]
    if not all(fits_float32(column.type) for column in columns):
        widest = max(range(len(columns)), key=lambda i: types.is_float64(columns[i].type))
        columns[widest] = columns[widest].cast(pa.float64(), safe=False)  # the others are promoted to it
    table = pa.Table.from_arrays(columns, names=[""] * len(columns))
    for lo, hi in spans(len(table), max(TILE_VALUES // len(columns), 1)):
        tile = table.slice(lo, hi - lo)
        values = tile.to_tensor(null_to_nan=True, row_major=False).to_numpy() if hi else np.empty(tile.shape)
        yield slice(lo, hi), values.T


def numbers(column: pa.ChunkedArray, dtype: type = np.float64) -> Array:
    """A scalar column as a fresh array."""
    return np.require(_numeric(column).cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy(), None, "W")


def local_days(column: pa.ChunkedArray) -> Array:
    """Like `numbers`, but by the wall clock of the column's time zone."""
    return numbers(pc.local_timestamp(column) if getattr(column.type, "tz", None) else column)


def lengths(column: pa.ChunkedArray) -> Array:
    """The length of each list; 0 for a missing one."""
    if types.is_null(column.type):
        return np.zeros(len(column), np.int64)
    return pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)


def vectors(column: pa.ChunkedArray, width: int) -> Array:
    """(rows, width), for lists that are missing, empty or of that length."""
    present = lengths(column) > 0
    if not present.any():
        return np.full((len(column), width), np.nan)
    dtype = np.float32 if fits_float32(column.type) else np.float64
    values = numbers(pc.list_flatten(column), dtype).reshape(-1, width)
    if present.all():
        return values
    padded = np.full((len(column), width), np.nan, dtype)
    padded[present] = values
    return padded


def codes(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Each row's place in an array of distinct values. The place of a missing row is past its end."""
    if kind_of(column.type) != "text":
        column = _numeric(column)
    if len(column) == 0:
        return np.empty(0, np.intp), pa.nulls(0)
    encoded = pc.dictionary_encode(column).unify_dictionaries().combine_chunks()
    places = encoded.indices.fill_null(0).to_numpy().astype(np.intp)
    if (absent := missing_rows(column)) is not None:
        places[absent] = len(encoded.dictionary)
    return places, encoded.dictionary


def missing_rows(column: pa.ChunkedArray) -> Array | None:
    """Which rows are null, NaN, or a list that is empty or has a hole. None where no row is."""
    if kind_of(column.type) == "vector":
        size = lengths(column)
        absent = size == 0
        if (holes := missing_rows(pc.list_flatten(column))) is not None:
            absent[np.repeat(np.arange(len(column)), size)[holes]] = True
        return absent if absent.any() else None
    if column.null_count == 0 and not types.is_floating(column.type):
        return None
    flags = pc.is_null(column, nan_is_null=True)
    return flags.to_numpy() if pc.any(flags).as_py() else None


def row_weights(block: pa.Table, name: str | None, start: int) -> Array | None:
    """A block's weight column, checked."""
    if name is None:
        return None
    kind = kind_of(block.schema.field(name).type)
    if kind not in ("number", "bool", "empty"):
        raise InputError(f'The weight column "{name}" holds {KIND_WORDS[kind]}. Weights must be numbers.')
    w = numbers(block[name])
    if len(w) and not 0 <= w.min() <= w.max() < np.inf:
        row = int(np.argmin(np.isfinite(w) & (w >= 0)))
        value = "missing" if np.isnan(w[row]) else f"{w[row]:g}"
        raise InputError(f"{place(start + row, name)} is {value}. A weight must be a finite number, 0 or more.")
    return w


def place(row: int, name: str) -> str:
    """How an error names a cell. Rows count from 0, as in a run's labels."""
    return f'Row {row:,}, column "{name}"'
