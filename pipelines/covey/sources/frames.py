"""Tables of the caller's own process: pandas, Polars, Arrow, NumPy and Dask."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import is_dask_collection

from clustering.blocks import spans
from clustering.blocks.arrays import blocks_of
from clustering.blocks.schedulers import cluster_client
from clustering.blocks.sparse import is_sparse
from covey.errors import InputError
from covey.job.source import FRAME
from covey.sources.arrays import matrix_table
from covey.sources.chunks import CHUNK_VALUES, Chunk, Part, Request, Source, held, spilled, widths_of
from covey.sources.files import File


def is_frame(value: Any) -> bool:
    return any(hasattr(value, name) for name in ("shape", "collect_schema", "__arrow_c_stream__"))


def frame_file() -> File:
    """A frame may change at any time, so no two share a stamp."""
    return File(FRAME, 0, uuid.uuid4().hex, "frame")


@dataclass(frozen=True, eq=False)
class FrameSource(Source):
    frame: Any

    def places(self, chunks: Sequence[Chunk], rows: Sequence[int]) -> list[str | None]:
        return [None] * len(rows)

    def parts(self, request: Request) -> list[Part]:
        frame = self.frame
        if is_dask_collection(frame):  # computed once, since a graph need not give the same rows twice
            parts = blocks_of(frame.optimize() if hasattr(frame, "columns") else frame.rechunk({1: -1}))
            return [chunk for own in parts.map(chunks_of_part, request, True).collect() for chunk in own]
        return [*chunks_of_part(frame, request, bool(cluster_client()))]


def open_frame(file: File, frame: Any, named: Collection[str] = ()) -> FrameSource:
    """A pandas index is a column where it is `named`."""
    if hasattr(frame, "collect_schema") and hasattr(frame, "collect"):
        frame = frame.collect()
    elif hasattr(frame, "to_frame") and len(frame.shape) == 1:
        frame = frame.to_frame()
    if hasattr(frame, "iloc"):
        index = getattr(frame, "_meta", frame).index.names
        names = [*(name for name in index if name in named and name not in frame.columns), *frame.columns]
        return FrameSource(file, list(map(str, names)), frame)
    if hasattr(frame, "__arrow_c_stream__"):
        frame = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        return FrameSource(file, frame.schema.names, frame)
    if not (isinstance(frame, np.ndarray) or is_dask_collection(frame) or is_sparse(frame)):
        raise InputError(f"Expected a pandas, Polars, Arrow or Dask table, not a {type(frame).__name__}.")
    frame = frame[:, None] if frame.ndim == 1 else frame
    if frame.ndim != 2 or frame.dtype.kind in "Oc" or not frame.shape[1]:
        raise InputError(
            f"The array holds {frame.dtype} in shape {frame.shape}. Give numbers, as rows by columns."
        )
    if is_sparse(frame):
        return FrameSource(file, ["vector"], frame)
    return FrameSource(file, matrix_table(np.empty((0, frame.shape[1]), frame.dtype)).schema.names, frame)


def chunks_of_part(part: Any, request: Request, spill: bool) -> list[Chunk]:
    """With `spill` in scratch, for other processes to read; or else in memory."""
    table = _as_arrow(part, list(request.wanted))
    ranges = spans(len(table), int(CHUNK_VALUES / max(sum(widths_of(table).values()), 1)) + 1)
    parts = (request.examined(table.slice(lo, hi - lo), request.spelt_out) for lo, hi in ranges)
    return [spilled(own, request.scratch, found) if spill else held(own, found) for own, found in parts]


def _as_arrow(part: Any, names: Sequence[str]) -> pa.Table:
    if hasattr(part, "iloc"):
        labels = {str(label): label for label in part.columns}
        found = (part[labels[name]] if name in labels else part.index.get_level_values(name) for name in names)
        part = pa.table(list(map(_column, found)), list(names))
    table = (part if isinstance(part, pa.Table) else matrix_table(part)).select(names)
    # pandas keeps a column with no values as numbers, whatever it held.
    columns = [pa.nulls(len(c)) if c.null_count == len(c) > 0 else c for c in table.columns]
    return pa.table(columns, table.schema.names)


def _column(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # cells of several kinds, or of one unknown to Arrow
        return pa.array(values.astype("string"), from_pandas=True)
