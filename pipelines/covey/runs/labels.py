"""A run's `labels/`: one Parquet file for each block, with one row for each input row."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clustering.jit import Array
from covey.errors import InputError, StorageError
from covey.stores.filesystem import explained, filesystem, write_whole


def write_labels(
    folder: str, start: int, ids: pa.Table, columns: Mapping[str, Array], kept: Array | None
) -> None:
    """`columns` hold the kept rows' values; the other rows get nulls."""
    values = {name: _as_arrow(column) for name, column in columns.items()}
    if kept is not None:
        places = pa.array(np.cumsum(kept) - 1, mask=~kept)
        values = {name: column.take(places) for name, column in values.items()}
    rows = np.arange(start, start + (len(columns["cluster"]) if kept is None else len(kept)), dtype=np.int64)
    table = pa.table({"row": rows, **dict(zip(ids.schema.names, ids.columns, strict=True)), **values})
    counting = [field.name for field in table.schema if pa.types.is_int64(field.type)]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        use_dictionary=["cluster", "role"],
        column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED"),
        compression={name: "none" if name in values else "snappy" for name in table.schema.names},
        write_statistics=["row", "cluster", *ids.schema.names],
    )
    with explained(folder, "write", StorageError):
        write_whole(f"{folder}/part-{start:012d}.parquet", memoryview(sink.getvalue()))


def _as_arrow(column: Array) -> pa.Array:
    absent = np.isnan(column) if column.dtype.kind == "f" else None
    return pa.array(column, mask=absent if absent is not None and absent.any() else None)


def require_parts(folder: str, count: int) -> None:
    """Workers on other machines would write a local path to their own disks."""
    found = [path for path in filesystem(folder).find(folder) if path.endswith(".parquet")]
    if len(found) != count:
        raise InputError(
            f"{folder} holds {len(found)} of the {count} files that the workers wrote. "
            "Use an output that all workers share, such as S3."
        )
