"""Exporting to one CSV or Parquet file."""

import hashlib
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from covey.errors import StorageError
from covey.job.export import Export
from covey.runs.exports.table import Segments, foreign, portable
from covey.stores.filesystem import explained, filesystem, is_local, is_s3, read_bytes, write_whole

_FORMULA = r"^(\s*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}])"  # Excel takes the full-width signs too


def check(target: Export) -> str | None:
    """The checksum of the file that is there. A hidden file beside it lists those of covey's own."""
    url = target.where
    with explained(url, "read", StorageError):
        store = filesystem(url)
        if not store.exists(url):
            return None
        known = (read_bytes(_mark(url)) or b"").decode(errors="replace").split()
        if not known or store.isdir(url):
            raise foreign(url)
        with store.open(url) as file:
            if (digest := hashlib.file_digest(file, "sha256").hexdigest()) not in known:
                raise foreign(f"{url}, as it is now,")
        return digest


def write(target: Export, segments: Segments) -> None:
    url = os.path.realpath(target.where) if is_local(target.where) else target.where
    folder, _, name = url.rpartition("/")
    draft = f"{folder if is_local(url) else tempfile.gettempdir()}/.{name}.{uuid.uuid4().hex}"
    with explained(url, "write", StorageError):
        try:
            with filesystem(draft).open(draft, "wb") as file:
                for chunk in encoded(segments, target.kind):
                    file.write(chunk)
            with open(draft, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            segments.confirm()
            # Both, so that covey knows its file wherever it is stopped.
            write_whole(_mark(target.where), f"{check(target) or ''}\n{digest}\n".lstrip().encode())
            _put(draft, url)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)


def _mark(url: str) -> str:
    folder, _, name = url.rpartition("/")
    return f"{folder}/.{name}.covey"


def _put(draft: str, url: str) -> None:
    store = filesystem(url)
    if is_local(url):
        with suppress(FileNotFoundError):
            shutil.copymode(url, draft)
        os.replace(draft, url)
    elif is_s3(url):  # an upload appears whole or not at all
        store.put_file(draft, url)
    else:
        store.put_file(draft, beside := f"{_mark(url)}-{uuid.uuid4().hex}")
        store.mv(beside, url)


def encoded(segments: Segments, kind: str) -> Iterator[bytes]:
    """The bytes of a CSV or Parquet file, a block at a time."""
    as_csv, sink = kind == "csv", io.BytesIO()
    reader = segments.reader((lambda column: _inert(portable(column))) if as_csv else None)
    names = _inert(pa.array(reader.schema.names)).to_pylist() if as_csv else reader.schema.names
    schema = reader.schema.empty_table().rename_columns(names).schema
    with (pa.csv.CSVWriter if as_csv else pq.ParquetWriter)(sink, schema) as writer:
        for batch in reader:
            writer.write_batch(batch.rename_columns(names))
            yield sink.getvalue()
            sink.truncate(sink.seek(0))
    yield sink.getvalue()


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet would run text that starts like a formula."""
    return pc.replace_substring_regex(column, _FORMULA, r"'\1") if column.type == pa.string() else column
