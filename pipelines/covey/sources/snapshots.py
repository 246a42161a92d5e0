"""One version of a lakehouse's table. Its library says which files and rows are live; workers read those."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from fsspec.utils import glob_translate

from clustering.blocks import Blocks
from clustering.jit import Array
from covey.sources.chunks import Chunk, Part, Request, Source, blaming, chunks_of
from covey.sources.files import File
from covey.sources.parquet import ParquetSource, open_parquet

_FIELD_ID = b"PARQUET:field_id"


@dataclass(frozen=True)
class Column:
    type: pa.DataType
    stored_as: Sequence[str]
    """The names that a data file may have for it."""
    id: int | None = None
    """Its number in a data file that numbers its columns. Renaming leaves that alone."""


@dataclass(frozen=True, eq=False)
class LiveFile:
    url: str
    size: int
    constants: Mapping[str, Any] = field(default_factory=dict)
    """Values of columns that it doesn't store: its partition's, or a later column's default."""
    deleted: Array | None = None
    """The numbers of its deleted rows, in order."""


@dataclass(frozen=True, eq=False)
class SnapshotSource(Source):
    columns: Mapping[str, Column]
    live: Sequence[LiveFile]

    def parts(self, request: Request) -> list[Part]:
        wanted = {name: self.columns[name] for name in request.wanted}
        files = [File(live.url, live.size, "", "parquet") for live in self.live]
        found = Blocks.of(files, local=False).map(_survey, wanted, request).collect() if files else []
        requests = [replace(request, wanted=dict.fromkeys(stored.values(), "auto")) for _, stored in found]
        schema, parts = pa.schema((name, column.type) for name, column in wanted.items()), list[Part]()
        by_file = chunks_of([source for source, _ in found], requests)
        for live, (_, stored), chunks in zip(self.live, found, by_file, strict=True):
            start, deleted = 0, np.empty(0, int) if live.deleted is None else live.deleted
            for chunk in chunks:
                own = deleted[slice(*deleted.searchsorted([start, start + chunk.rows]))] - start
                read = partial(_read, chunk, schema, stored, replace(live, deleted=own))
                widths = {name: chunk.widths[spelt] for name, spelt in stored.items()}
                parts.append(Chunk(read, chunk.rows - len(own), schema, widths, at_hand=chunk.at_hand))
                start += chunk.rows
        return parts

    def places(self, chunks: Sequence[Chunk], rows: Sequence[int]) -> list[str | None]:
        return [None] * len(rows)


def snapshot(
    file: File, version: int | None, columns: Mapping[str, Column], live: Sequence[LiveFile]
) -> Source:
    if pattern := file.within and glob_translate(file.within).removesuffix(r"\Z").removesuffix(r"\z"):
        inside = re.compile(f"(?:{pattern}|{re.escape(file.within or '')})(/.*)?")
        live = [own for own in live if inside.fullmatch(own.url)]
    file = replace(file, size=sum(own.size for own in live), stamp=str(version))
    return SnapshotSource(file, list(columns), columns, live)


def _survey(file: File, wanted: Mapping[str, Column], request: Request) -> tuple[ParquetSource, dict[str, str]]:
    """With the name that it has for each wanted column that it stores."""
    likely = {name: "auto" for column in wanted.values() for name in column.stored_as}
    with blaming(file):
        source = open_parquet(file, replace(request, wanted=likely, others=None))  # type: ignore[arg-type]
    by_id = {
        int(own.metadata[_FIELD_ID]): own.name for own in source.schema if _FIELD_ID in (own.metadata or ())
    }
    stored = {
        name: by_id.get(column.id)
        if by_id and column.id is not None
        else next((spelt for spelt in column.stored_as if spelt in source.widths), None)
        for name, column in wanted.items()
    }
    return source, {name: spelt for name, spelt in stored.items() if spelt is not None}


def _read(
    chunk: Chunk, schema: pa.Schema, stored: Mapping[str, str], live: LiveFile, names: Sequence[str]
) -> pa.Table:
    table, columns = chunk.read([stored[name] for name in names if name in stored]), []
    with blaming(File(live.url, live.size, "", "parquet")):
        for name in names:
            type_ = schema.field(name).type
            if name in stored:
                columns.append(_as(table[stored[name]], type_))
            else:
                columns.append(pa.repeat(pa.scalar(live.constants.get(name), type_), chunk.rows))
    table = pa.table(columns, list(names))
    if live.deleted is None or not len(live.deleted) or not names:
        return table
    kept = np.ones(chunk.rows, bool)
    kept[live.deleted] = False
    return table.filter(kept)


def _as(column: pa.ChunkedArray, type_: pa.DataType) -> pa.ChunkedArray:
    """A cast matches a struct's members by name, and would empty those that are stored under another."""
    if pa.types.is_struct(column.type) and not set(column.type.names) <= set(type_.names):
        renamed = pa.struct(own.with_name(name) for own, name in zip(column.type, type_.names, strict=True))
        column = pa.chunked_array([part.view(renamed) for part in column.chunks], renamed)
    return column.cast(type_)
