"""A Delta table's live files and rows, from its log."""

from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from covey.errors import InputError
from covey.sources.chunks import Request, Source
from covey.sources.files import File
from covey.sources.snapshots import Column, LiveFile, snapshot
from covey.stores.lakes import delta_table

# A table that needs another feature of its readers is refused, as the protocol demands.
_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"}
_FEATURES |= {"typeWidening-preview", "vacuumProtocolCheck", "variantType"}


def open_delta(file: File, request: Request) -> Source:
    table = delta_table(file.url, request.input.version)
    features = set(table.protocol().reader_features or ())
    if unknown := features - _FEATURES:
        raise InputError(f"{file.url} needs the Delta feature {min(unknown)}, which covey can't read.")
    mapping, columns = table.metadata().configuration.get("delta.columnMapping.mode", "none"), {}
    partitions = table.metadata().partition_columns
    for field in pa.schema(table.schema().to_arrow()):
        mapped = (field.metadata or {}) if mapping != "none" else {}
        name = mapped.get(b"delta.columnMapping.physicalName", field.name.encode()).decode()
        number = int(mapped[b"delta.columnMapping.id"]) if mapping == "id" else None
        columns[field.name] = (
            Column(field.type, []) if field.name in partitions else Column(field.type, [name], number)
        )
    deleted = {}
    for batch in (
        pa.RecordBatchReader.from_stream(table.deletion_vectors()) if "deletionVectors" in features else ()
    ):
        for url, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            deleted[_bare(unquote(url))] = np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
    added, live, base = pa.table(table.get_add_actions(flatten=False)), [], _bare(unquote(table.table_uri))
    kept_fields = [
        name for name in ("modification_time", "path", "size_bytes", "partition") if name in added.schema.names
    ]
    for add in sorted(
        added.select(kept_fields).to_pylist(), key=lambda add: (add["modification_time"], add["path"])
    ):
        path = unquote(add["path"])
        elsewhere = "://" in path or path.startswith(("/", "file:"))  # as in a shallow clone
        url = path.removeprefix("file://").removeprefix("file:") if elsewhere else f"{file.url}/{path}"
        rows = deleted.pop(_bare(path) if elsewhere else f"{base}/{path}", None)
        live.append(LiveFile(url, add["size_bytes"], add.get("partition") or {}, rows))
    if deleted:
        raise InputError(f"{file.url} has deleted rows in {min(deleted)}, which is none of its live files.")
    return snapshot(file, table.version(), columns, live)


def _bare(url: str) -> str:
    return url.rpartition("://")[2].removeprefix("file:").rstrip("/")
