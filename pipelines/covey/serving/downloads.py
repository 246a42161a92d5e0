"""A run's label files as one download, a block at a time."""

import io
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from covey.runs.labels import read_labels


def as_parquet(files: Sequence[str]) -> Iterator[bytes]:
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, read_labels(files[0]).schema) as writer:
        for table in map(read_labels, files):
            writer.write_table(table)
            yield _drained(sink)
    yield _drained(sink)


def as_csv(files: Sequence[str]) -> Iterator[bytes]:
    sink = io.BytesIO()
    for i, table in enumerate(map(read_labels, files)):
        names = _inert(pa.array(table.column_names)).to_pylist()
        inert = pa.table(list(map(_inert, table.columns)), names)
        pyarrow.csv.write_csv(inert, sink, pyarrow.csv.WriteOptions(include_header=i == 0))
        yield _drained(sink)


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet would run text that starts like a formula."""
    kind = getattr(column.type, "value_type", column.type)
    if not (pa.types.is_string(kind) or pa.types.is_large_string(kind)):
        return column
    return pc.replace_substring_regex(column.cast(kind), r"^(\s*[=+@-])", r"'\1")


def _drained(sink: io.BytesIO) -> bytes:
    data = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return data
