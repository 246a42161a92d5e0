"""An Iceberg table's live files and rows, from its metadata."""

import functools
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from covey.errors import InputError
from covey.sources.chunks import Request, Source
from covey.sources.files import File
from covey.sources.lakes import CATALOG, metadata_files
from covey.sources.snapshots import Column, LiveFile, snapshot
from covey.stores.extras import needing
from covey.stores.filesystem import filesystem


def open_iceberg(file: File, request: Request) -> Source:
    with needing("iceberg", "An Iceberg table"):
        from pyiceberg.io.pyarrow import schema_to_pyarrow
        from pyiceberg.transforms import IdentityTransform

    table, version = _load(file.url), request.input.version
    if version is not None and table.snapshot_by_id(version) is None:
        raise InputError(f"{file.url} has no snapshot {version}. It may have expired. Change input.version.")
    latest = table.metadata.current_snapshot_id
    # Renaming a column makes no snapshot, so the latest has the table's schema, and an older one its own.
    scan = table.scan(snapshot_id=None if version == latest else version)
    schema, mapping = scan.projection(), {own.field_id: own.names for own in table.name_mapping() or ()}
    types = schema_to_pyarrow(schema, include_field_ids=False)
    columns = {
        own.name: Column(types.field(own.name).type, mapping.get(own.field_id, [own.name]), own.field_id)
        for own in schema.fields
    }
    names = {own.field_id: own.name for own in schema.fields}
    defaults = {own.name: own.initial_default for own in schema.fields if own.initial_default is not None}
    live, deletes, home = [], functools.cache(_deletes), _url(table.location()).rstrip("/")
    for task in sorted(scan.plan_files(), key=lambda task: task.file.file_path):
        data, path = task.file, task.file.file_path
        if data.file_format.name != "PARQUET":
            raise InputError(
                f"{file.url} keeps rows as {data.file_format.name}, and covey reads Parquet alone."
            )
        constants = {
            names[own.source_id]: data.partition[i]
            for i, own in enumerate(table.specs()[data.spec_id].fields)
            if isinstance(own.transform, IdentityTransform) and own.source_id in names
        }
        gone = [deletes(own.file_path, own.file_format.name).get(path, ()) for own in task.delete_files]
        url = _url(path)
        if file.within and url.startswith(f"{home}/"):  # as the job spells the table's place
            url = file.url + url.removeprefix(home)
        deleted = np.unique(np.concatenate(gone)).astype(np.int64) if gone else None
        live.append(LiveFile(url, data.file_size_in_bytes, defaults | constants, deleted))
    return snapshot(file, latest if version is None else version, columns, live)


def _load(url: str) -> Any:
    from pyiceberg.catalog import load_catalog
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import StaticTable

    class Files(FsspecFileIO):
        """With the endpoint and keys that covey uses for everything else."""

        def new_input(self, location: str) -> FsspecInputFile:
            return FsspecInputFile(_url(location), filesystem(_url(location)))

    if url.startswith(CATALOG):
        catalog, _, name = url.removeprefix(CATALOG).partition("/")
        found = load_catalog(catalog).load_table(name)
        location, metadata = found.metadata_location, found.metadata
    else:
        location = url if url.endswith(".metadata.json") else f"{url}/metadata/{_current(url)}"
        metadata = FromInputFile.table_metadata(Files({}).new_input(location))
    return StaticTable(("table", location), metadata, location, Files({}), NoopCatalog("none"))


def _current(url: str) -> str:
    """Without a catalog, the metadata file with the highest number is the current one."""
    numbered: dict[int, list[str]] = {}
    with suppress(FileNotFoundError):
        for name in metadata_files(url):
            numbered.setdefault(int(re.findall(r"\d+", name)[0]), []).append(name)
    if not numbered:
        raise InputError(f"{url} is no Iceberg table: it has no metadata/*.metadata.json.")
    # Two at the top: a commit lost a race. Two first ones: the table was dropped and made again.
    if len(rivals := max(numbered[max(numbered)], numbered.get(0, []), key=len)) > 1:
        raise InputError(
            f"{url} has the rival metadata files {' and '.join(sorted(rivals)[:2])}, so only its catalog knows "
            f"the current state. Give {CATALOG}CATALOG/NAMESPACE.TABLE, or the current metadata file."
        )
    return numbered[max(numbered)][0]


def _deletes(location: str, format_: str) -> dict[str, Any]:
    """The rows that a delete file removes from each data file."""
    content = filesystem(_url(location)).cat_file(_url(location))
    if format_ == "PUFFIN":
        from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
        from pyiceberg.table.puffin import PuffinFile

        vectors = deletion_vectors_from_puffin_file(PuffinFile(content))
        return {vector.referenced_data_file: vector.to_vector().to_numpy() for vector in vectors}
    rows = pq.ParquetFile(pa.BufferReader(content)).read(["file_path", "pos"])
    grouped = rows.group_by("file_path").aggregate([("pos", "list")])
    return {
        path.as_py(): own.values.to_numpy()
        for path, own in zip(grouped["file_path"], grouped["pos_list"], strict=True)
    }


def _url(location: str) -> str:
    return re.sub(r"^s3[an]://", "s3://", re.sub(r"^file:(//)?", "", location))
