"""A run's `labels/`: one Parquet file for each block, with one row for each input row."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import DTypeLike

from clustering.jit import Array
from clustering.model import NOISE, Assignment
from covey.errors import InputError, StorageError
from covey.stores.filesystem import explained, filesystem, write_whole

if TYPE_CHECKING:
    import pandas as pd


def label_columns(found: Assignment, ids: Array, dtype: DTypeLike, kept: Array | None) -> dict[str, pa.Array]:
    """`cluster`, under its published `ids`, and the scores. Rows that were not `kept` get nulls."""
    published = np.append(ids, NOISE).astype(np.int32)[found.labels]
    # A distance is known no better than the rows it is measured between.
    scores = {
        name: v.astype(dtype, copy=False) if v.dtype.kind == "f" else v for name, v in found.columns.items()
    }
    values = {name: _as_arrow(column) for name, column in {"cluster": published, **scores}.items()}
    if kept is None:
        return values
    places = pa.array(np.cumsum(kept) - 1, mask=~kept)
    return {name: column.take(places) for name, column in values.items()}


def write_labels(folder: str, start: int, ids: pa.Table, values: Mapping[str, pa.Array]) -> None:
    rows = np.arange(start, start + len(values["cluster"]), dtype=np.int64)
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
    text = pa.string() if column.dtype.kind in "OU" else None  # so that no rows have a type too
    return pa.array(column, text, mask=absent if absent is not None and absent.any() else None)


def require_parts(folder: str, count: int) -> None:
    """Workers on other machines would write a local path to their own disks."""
    if len(found := label_files(folder)) != count:
        raise InputError(
            f"{folder} holds {len(found)} of the {count} files that the workers wrote. "
            "Use an output that all workers share, such as S3."
        )


def label_files(folder: str) -> list[str]:
    """In the rows' order."""
    with explained(folder, "read", StorageError):
        names = sorted(path.rpartition("/")[2] for path in filesystem(folder).find(folder))
    return [f"{folder}/{name}" for name in names if name.endswith(".parquet")]


def read_labels(url: str) -> pa.Table:
    with explained(url, "read", StorageError):
        return pq.ParquetFile(pa.BufferReader(filesystem(url).cat_file(url))).read()


def labels_frame(labels: pa.Table, names: Mapping[int, str], nullable: bool = False) -> "pd.DataFrame":
    """With each cluster's `name`. Whole numbers stay whole: nullable where one is missing, or if `nullable`."""
    import pandas as pd

    known = {**names, NOISE: "noise"}
    named = pa.array(known.values(), pa.string()).take(
        pc.index_in(labels["cluster"], pa.array(known, pa.int32()))
    )
    title = "cluster_name" if "name" in labels.schema.names else "name"  # an id column keeps its own
    labels = labels.add_column(labels.schema.names.index("cluster") + 1, title, named)

    def converted(column: pa.ChunkedArray) -> pd.Series:
        if not (pa.types.is_integer(column.type) and (nullable or column.null_count)):
            return column.to_pandas()
        dtype = pd.api.types.pandas_dtype(str(column.type).replace("int", "Int").replace("u", "U"))
        return column.to_pandas(types_mapper=lambda _: dtype)

    return pd.DataFrame({name: converted(labels[name]) for name in labels.schema.names}, copy=False)
