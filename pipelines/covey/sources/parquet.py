"""Parquet, planned from its footer and read by row group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from covey.job.source import Input
from covey.sources.chunks import TEXT_WIDTH, Chunk, Request, is_list, reading, spilled
from covey.sources.files import File
from covey.stores.filesystem import is_local

_CHUNK_VALUES = 2**22  # small row groups are read together, up to this many values
_LARGEST_GROUP_VALUES = 2**25  # a larger group is streamed to scratch once, so that no task holds it whole


@dataclass(frozen=True)
class ParquetReader:
    file: File
    schema: pa.Schema
    group_rows: list[int]
    widths: dict[str, float]

    @property
    def names(self) -> list[str]:
        return self.schema.names

    def parts(self, request: Request) -> list[Chunk | Callable[[], list[Chunk] | None]]:
        width = max(1.0, sum(self.widths[name] for name in request.wanted))
        runs: list[list[int]] = []
        held = float("inf")
        for group, rows in enumerate(self.group_rows):
            if held + rows * width > _CHUNK_VALUES:
                runs.append([])
                held = 0
            runs[-1].append(group)
            held += rows * width
        parts: list[Chunk | Callable[[], list[Chunk] | None]] = []
        for run in runs:
            rows = sum(self.group_rows[group] for group in run)
            if rows * width > _LARGEST_GROUP_VALUES:
                parts.append(partial(_stream, self.file, run, request, int(_CHUNK_VALUES / width) + 1))
            else:
                parts.append(Chunk(partial(_read, self.file, run), rows, self.schema, self.widths))
        return parts


def open_parquet(file: File, source: Input) -> ParquetReader:
    with _open(file) as parquet:
        footer, schema = parquet.metadata, parquet.schema_arrow.remove_metadata()
    groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
    widths: dict[str, float] = {}
    for field in schema:
        plain = pa.types.is_primitive(field.type) or pa.types.is_decimal(field.type)
        widths[field.name] = 1 if plain else TEXT_WIDTH
        if is_list(field.type) and (group := next((group for group in groups if group.num_rows), None)):
            leaves = (group.column(i) for i in range(group.num_columns))
            values = sum(leaf.num_values for leaf in leaves if leaf.path_in_schema.startswith(f"{field.name}."))
            widths[field.name] = values / group.num_rows
    for i in range(footer.num_columns):  # pandas writes a column with no values as numbers, whatever it held
        name, counts = footer.schema.column(i).path, (group.column(i).statistics for group in groups)
        empty = all(found and found.has_null_count and not found.num_values for found in counts)
        if empty and schema.get_field_index(name) >= 0:
            schema = schema.set(schema.get_field_index(name), pa.field(name, pa.null()))
    return ParquetReader(file, schema, [group.num_rows for group in groups], widths)


def _open(file: File, streaming: bool = False) -> pq.ParquetFile:
    """Remote ranges are fetched ahead and together. Otherwise pages are read as needed, in half the memory."""
    local = is_local(file.url)
    source = pa.OSFile(file.url) if local else file.open()
    if local or streaming:
        return pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20)
    return pq.ParquetFile(source, pre_buffer=True)


def _read(file: File, groups: list[int], names: Sequence[str]) -> pa.Table:
    with reading(file), _open(file) as parquet:
        return parquet.read_row_groups(groups, list(names), use_threads=False)


def _stream(file: File, groups: list[int], request: Request, rows: int) -> list[Chunk]:
    with reading(file), _open(file, streaming=True) as parquet:
        batches = parquet.iter_batches(rows, groups, list(request.wanted), use_threads=False)
        return [spilled(pa.table(batch), request.scratch) for batch in batches]
