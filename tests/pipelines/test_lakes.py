"""Delta and Iceberg tables, whose folders hold more than their rows."""

import base64
import datetime
import json
import os
import shutil
import struct
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import LongType
from pyroaring import BitMap64

from covey import tasks
from covey.errors import InputError
from covey.sources import parquet
from covey.stores.lakes import delta_options
from tests.pipelines.support import blobs
from tests.pipelines.tables import read, saved

DAY = datetime.date(2026, 1, 1)


def rows(ids):
    return pa.table({"id": ids, "shop": ["a b/c%" if i % 2 else None for i in ids], "day": [DAY] * len(ids)})


def by_id(found):
    return pa.table(found).sort_by("id").to_pydict()


def catalog(warehouse=None, **properties):
    home = Path.cwd()
    opened = SqlCatalog(
        "lake", uri=f"sqlite:///{home}/lake.db", warehouse=warehouse or f"file://{home}", **properties
    )
    opened.create_namespace("db")
    return opened


@pytest.mark.parametrize("mapping", [{}, *({"delta.columnMapping.mode": mode} for mode in ("name", "id"))])
def test_delta_gives_its_live_rows_however_it_is_named(mapping):
    write_deltalake("lake/t 1", rows(range(100, 120)), partition_by=["shop", "day"], configuration=mapping)
    write_deltalake("lake/t 1", rows(range(10)), mode="overwrite")
    DeltaTable("lake/t 1").delete("id < 2")
    for path in ("lake/t 1", "lake/t 1/**/*.parquet", "lake/t 1/*", "lake", "lake/*"):
        assert by_id(read(path)) == rows(range(2, 10)).to_pydict()
    assert by_id(read("lake/t 1", version=0)) == rows(range(100, 120)).to_pydict()
    with pytest.raises(InputError, match="version"):
        read("lake/t 1", version=9)


def test_a_partition_of_a_delta_table_whose_schema_grew():
    write_deltalake("t", pa.table({"id": [1, 2, 3], "p": [1, 1, 2]}), partition_by=["p"])
    write_deltalake("t", pa.table({"id": [4], "p": [1], "x": [0.5]}), mode="append", schema_mode="merge")
    DeltaTable("t").delete("id = 1")
    assert (
        by_id(read("t/p=1")) == by_id(read("t/p=1/*.parquet")) == {"id": [2, 4], "p": [1, 1], "x": [None, 0.5]}
    )


@pytest.mark.parametrize("largest", [10, 10**6])
def test_deltas_deletion_vectors(largest, monkeypatch):
    monkeypatch.setattr(parquet, "_LARGEST_GROUP_VALUES", largest)
    monkeypatch.setattr(parquet, "CHUNK_VALUES", 100)
    write_deltalake(
        "t %", rows(range(50)), partition_by=["day"], configuration={"delta.enableDeletionVectors": "true"}
    )
    actions = map(json.loads, Path(f"t %/_delta_log/{0:020d}.json").read_text().splitlines())
    add, gone = next(action["add"] for action in actions if "add" in action), [0, 7, 31]
    bitmap = struct.pack("<I", 1681511377) + BitMap64(gone).serialize()
    letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    z85 = bytes.maketrans(bytes(base64.b85encode(bytes([0, 0, 0, i]))[-1] for i in range(85)), letters.encode())
    inline = base64.b85encode(bitmap, pad=True).translate(z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": len(bitmap), "cardinality": 3}
    commit = [{"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": vector}}]
    saved("\n".join(map(json.dumps, commit)), f"t %/_delta_log/{1:020d}.json")
    assert read("t %")["id"] == [i for i in range(50) if i not in gone]


def test_hudi_is_refused():
    saved("", "t/.hoodie/hoodie.properties")
    pq.write_table(rows([1]), saved("", "t/2026/a.parquet"))
    for path in ("t", "t/*/*.parquet"):
        with pytest.raises(InputError, match="is a Hudi table"):
            read(path)


def test_iceberg_gives_its_live_rows_under_their_present_names():
    lake = catalog()
    table = lake.create_table("db.t", rows([1]).schema.append(pa.field("n", pa.int32())))
    with table.update_spec() as spec:
        spec.add_identity("day")
    table.append(rows(range(100, 120)))
    first = table.current_snapshot().snapshot_id
    table.overwrite(rows(range(10)).append_column("n", pa.array([7] * 10, pa.int32())))
    table.delete("id < 2")
    with table.update_schema() as schema:
        schema.rename_column("shop", "store").update_column("n", LongType())
    with table.update_schema() as schema:
        schema.add_column("shop", LongType())
    expected = rows(range(2, 10)).rename_columns(["id", "store", "day"]).to_pydict()
    for path in ("db/t", "db/t/data/*/*.parquet", "db/t/data", "db", table.metadata_location[7:]):
        assert by_id(read(path)) == expected | {"n": [7] * 8, "shop": [None] * 8}
    assert by_id(read("db/t", version=first)) == rows(range(100, 120)).to_pydict() | {"n": [None] * 20}
    with pytest.raises(InputError, match="has no snapshot 5"):
        read("db/t", version=5)


def deletion_vector(path, data, gone):
    """A Puffin file, as version 3 of Iceberg's specification lays it out."""
    vector = b"\xd1\xd3\x39\x64" + BitMap64(gone).serialize()
    blob = struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
    entry = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
    entry |= {"offset": 4, "length": len(blob), "properties": {"referenced-data-file": data}}
    footer = json.dumps({"blobs": [entry]}).encode()
    path.write_bytes(b"PFA1" + blob + b"PFA1" + footer + struct.pack("<iI", len(footer), 0) + b"PFA1")


@pytest.mark.parametrize("kind", [FileFormat.PARQUET, FileFormat.PUFFIN])
def test_icebergs_position_deletes_and_its_catalog(kind, monkeypatch):
    lake = catalog()
    table = lake.create_table("db.t", rows([1]).schema)
    table.append(rows(range(10)))
    data, path = next(iter(table.scan().plan_files())).file.file_path, Path("db/t/data/deletes")
    if kind == FileFormat.PUFFIN:
        deletion_vector(path, data, [0, 4])
    else:
        pq.write_table(pa.table({"file_path": [data, data], "pos": [0, 4]}), path)
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=f"file://{path.absolute()}",
        file_format=kind,
        partition=Record(),
        record_count=2,
        file_size_in_bytes=path.stat().st_size,
    )
    deletes.spec_id = 0
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(deletes)
    assert read("db/t")["id"] == [1, 2, 3, 5, 6, 7, 8, 9]
    shutil.copy(table.metadata_location[7:], "db/t/metadata/00002-lost-a-race.metadata.json")
    with pytest.raises(InputError, match=r"rival metadata files.*iceberg://CATALOG"):
        read("db/t")
    monkeypatch.setattr("pyiceberg.catalog.load_catalog", {"lake": lake}.get)
    assert len(read("iceberg://lake/db.t")["id"]) == 8


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_run_on_s3_keeps_its_snapshot_while_a_writer_commits(kind, bucket):
    url, data = f"{bucket}/db/t", pa.table(blobs(300))
    if kind == "delta":

        def overwrite(table):
            write_deltalake(url, table, mode="overwrite", storage_options=delta_options(url))
            return DeltaTable(url, storage_options=delta_options(url)).version()
    else:
        io = {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO", "s3.endpoint": os.environ["AWS_ENDPOINT_URL"]}
        stored = catalog(bucket, **io).create_table("db.t", data.schema)

        def overwrite(table):
            stored.overwrite(table) if stored.current_snapshot() else stored.append(table)
            return stored.current_snapshot().snapshot_id

    version = overwrite(data)
    value = tasks.ingest.fn(url, input={"id": "id", "truth": "truth"}, cluster={"n_clusters": 3}, output="out")
    overwrite(data[:50])
    for stage in (tasks.prepare, tasks.cluster, tasks.evaluate, tasks.publish):
        value = stage.fn(value)
    assert (value.metrics["n_rows"], value.manifest["inputs"][0]["version"]) == (300, str(version))
    resolved = yaml.safe_load(value.resolved_job)["input"]
    assert resolved["version"] == version
    assert (len(read(url, version=version)["id"]), len(read(f"{url}/**/*.parquet")["id"])) == (300, 50)
