"""Sparse rows as one Arrow column. A cell is a struct of `size`, `indices` and `values`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import uniforms
from clustering.blocks.sparse import Sparse
from clustering.errors import InputError
from clustering.jit import Array

_FOLDS = 256
_FIELDS = ["size", "indices", "values"]


def is_sparse_type(type_: pa.DataType) -> bool:
    if not pa.types.is_struct(type_) or sorted(type_.names) != sorted(_FIELDS):
        return False
    size, indices, values = (type_.field(name).type for name in _FIELDS)
    whole = pa.types.is_integer(size) and pa.types.is_integer(getattr(indices, "value_type", pa.null()))
    return whole and pa.types.is_primitive(getattr(values, "value_type", pa.string()))


def as_cells(matrix: Any) -> pa.StructArray:
    """From a SciPy matrix."""
    x = Sparse.of(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)
    lists = (pa.LargeListArray.from_arrays(x.starts, part) for part in (x.columns, x.values))
    return pa.StructArray.from_arrays([pa.array(np.full(len(x), x.width, np.int32)), *lists], _FIELDS)


def mean_values(column: pa.ChunkedArray) -> float:
    return pc.mean(pc.list_value_length(pc.struct_field(column, "indices"))).as_py() or 0.0


def folded(column: pa.ChunkedArray, name: str) -> Array:
    """A few dense columns that keep distances roughly: each sums many, with signs (a count sketch)."""
    x = from_cells(column, name).narrowed()[0]
    places = np.repeat(np.arange(len(x)), x.counts) * _FOLDS + x.columns % _FOLDS
    signs = np.sign(uniforms(0, 0, x.width) - 0.5)[x.columns]
    return np.bincount(places, x.values * signs, len(x) * _FOLDS).reshape(len(x), _FOLDS)


def from_cells(column: pa.ChunkedArray, name: str, start: int = 0, width: int | None = None) -> Sparse:
    """In float64. A missing cell is a row of zeros. Every row has this `width`, or else that of the first."""
    from scipy.sparse import csr_array

    def refuse(rows: Any, fault: str) -> None:
        if len(rows):
            raise InputError(f'Row {start + rows[0]:,}, column "{name}" {fault}.')

    if column.null_count == len(column):
        return Sparse.of(csr_array((len(column), width or 1)), np.float64)
    sizes, indices, values = (pc.struct_field(column, field) for field in _FIELDS)
    width = width or sizes.drop_null()[0].as_py()
    sizes = sizes.fill_null(width).to_numpy()
    if len(other := np.flatnonzero(sizes != width)):
        advice = "Make all with one vocabulary, or fit a new model"
        refuse(other, f"has {sizes[other[0]]:,} columns, but each of its rows needs {width:,}. {advice}")
    counts, given = (pc.list_value_length(part).fill_null(0).to_numpy() for part in (indices, values))
    refuse(np.flatnonzero(counts != given), "has more or fewer values than indices. Correct it")
    owners, places = (
        np.repeat(np.arange(len(column)), counts),
        pc.list_flatten(indices).fill_null(-1).to_numpy(),
    )
    numbers = pc.list_flatten(values).cast(pa.float64(), safe=False).to_numpy()
    refuse(owners[(places < 0) | (places >= width)], f"has an index outside 0 to {width - 1:,}. Correct it")
    refuse(owners[~np.isfinite(numbers)], "holds NaN or infinity. Correct the value")
    return Sparse.of(
        csr_array((numbers, places, np.append(0, np.cumsum(counts))), (len(column), width)), np.float64
    )
