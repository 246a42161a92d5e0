"""Between users' arrays (NumPy, pandas, SciPy's sparse ones, Dask) and `Rows`."""

from __future__ import annotations

import uuid
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.core import flatten
from dask.task_spec import Task, TaskRef

from clustering.blocks.combine import add
from clustering.blocks.graph import Blocks
from clustering.blocks.narrow import NARROW, widened
from clustering.blocks.rows import Block, Rows
from clustering.blocks.sparse import Sparse, is_sparse
from clustering.errors import InputError
from clustering.jit import Array


def as_rows(x: Any, sample_weight: Any = None) -> Rows:
    """Checked rows from any array or frame. Dask input keeps its row chunks, and is checked as it is read."""
    sparse = is_sparse(x)
    x = to_dask_array(x) if is_dask_collection(x) else x if sparse else np.asarray(x)
    if x.ndim != 2 or x.shape[1] == 0:
        raise InputError(f"Expected a 2-D array of rows and features, but its shape is {x.shape}.")
    narrow = x.dtype in NARROW and not sparse
    dtype = np.dtype(np.float32 if narrow or x.dtype == np.float32 else np.float64)
    weighted = sample_weight is not None
    if is_dask_collection(x):
        x = x.rechunk({1: -1})
        rows = Rows(blocks_of(x), x.chunks[0], x.shape[1], dtype, weighted)
        values: Blocks[Any] = rows.blocks
        if sparse:
            values = values.map(Sparse.of, dtype)
            rows = replace(rows, n_values=values.reduce(_count_values, add))
    else:
        rows = Rows.of(Sparse.of(x, dtype) if sparse else x if narrow else np.asarray(x, dtype))
        values = rows.blocks.map(_matrix)
    weights = aligned(sample_weight, rows, "sample_weight") if weighted else None
    blocks = values.map(_checked, weights, Blocks.of(accumulate(rows.sizes[:-1], initial=0)), dtype)
    if rows.in_memory and not narrow:
        blocks = blocks.persist()
    return replace(rows, blocks=blocks, dtype=dtype, weighted=weighted, narrow=x.dtype if narrow else None)


def aligned(values: Any, rows: Rows, name: str) -> Blocks[Array]:
    """One value per row, such as weights or labels, in the blocks of `rows`."""
    values = to_dask_array(values) if is_dask_collection(values) else np.asarray(values)
    if values.shape != (rows.n_rows,):
        raise InputError(f"{name} has shape {values.shape}, but there are {rows.n_rows:,} rows.")
    return blocks_of(values.rechunk((rows.sizes,))) if is_dask_collection(values) else rows.split(values)


def to_dask_array(collection: Any) -> Any:
    """A Dask array of known chunk sizes, from a Dask array, frame or series."""
    if hasattr(collection, "to_dask_array"):
        return collection.to_dask_array(lengths=True)
    return collection.copy().compute_chunk_sizes() if np.isnan(collection.shape).any() else collection


def blocks_of(array: Any) -> Blocks[Any]:
    keys = list(flatten(array.__dask_keys__()))
    graph = array.__dask_optimize__(array.__dask_graph__(), keys)
    return Blocks([TaskRef(key) for key in keys], dict(graph))


def answer(values: Blocks[Array], rows: Rows, like: Any, dtype: Any, width: int | None = None) -> Any:
    """Per-row results in the kind of `like`: a lazy Dask array for Dask input, otherwise NumPy."""
    if not is_dask_collection(like):
        return np.concatenate(values.collect())
    import dask.array

    name = f"covey-{uuid.uuid4().hex}"
    tail = () if width is None else (0,)
    keys = [(name, i, *tail) for i in range(len(values))]
    graph = {key: Task(key, np.asarray, node) for key, node in zip(keys, values.nodes, strict=True)}
    chunks = (rows.sizes,) if width is None else (rows.sizes, (width,))
    return dask.array.Array(values.graph | graph, name, chunks, dtype=dtype)


def _matrix(block: Block) -> Array:
    return block.x


def _count_values(x: Sparse) -> int:
    return len(x.values)


def _checked(x: Any, w: Array | None, start: int, dtype: np.dtype[Any]) -> Block:
    x = x if isinstance(x, Sparse) else widened(x, dtype)
    values = x.values if isinstance(x, Sparse) else x.ravel()
    # One BLAS call clears almost every block: the sum of squares is finite only if each value is.
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = not np.isfinite(np.dot(values, values))
    if suspect and not np.isfinite(values).all():
        at = np.flatnonzero(~np.isfinite(values))[0]
        row, column = x.place(at) if isinstance(x, Sparse) else divmod(at, x.shape[1])
        what = "NaN" if np.isnan(values[at]) else "infinity"
        raise InputError(f"Input X contains {what}, at row {start + row:,}, column {column}.")
    if w is not None:
        w = np.ascontiguousarray(w, np.float64)
        bad = np.flatnonzero(~(np.isfinite(w) & (w >= 0)))
        if len(bad):
            raise InputError(f"sample_weight is {w[bad[0]]} at row {start + bad[0]:,}. Use finite values >= 0.")
    return Block(x, w, start)
