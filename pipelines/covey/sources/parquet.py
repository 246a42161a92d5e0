"""Parquet, planned from its footer and read by row group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from clustering.blocks import spans
from covey.sources.chunks import (
    CHUNK_VALUES,
    TEXT_WIDTH,
    Chunk,
    Part,
    Request,
    Source,
    blaming,
    is_list,
    spilled,
    widths_of,
)
from covey.sources.files import File
from covey.stores import scratch
from covey.stores.filesystem import remove

_LARGEST_GROUP_VALUES = 2**25  # a larger group is streamed to scratch once, so that no task holds it whole
_LONG_CELL_COST = 4  # times their size, while long texts or lists are decoded
_SAMPLE_ROWS = 64
_OPEN_COLUMNS = 64  # each holds megabytes of pages, so many are read a few at a time


@dataclass(frozen=True, eq=False)
class ParquetSource(Source):
    schema: pa.Schema
    group_rows: list[int]
    widths: dict[str, float]

    def parts(self, request: Request) -> list[Part]:
        width = max(1.0, sum(self.widths[name] for name in request.wanted))
        runs: list[list[int]] = []
        held = float("inf")
        for group, rows in enumerate(self.group_rows):  # small groups are read together
            if held + rows * width > CHUNK_VALUES:
                runs.append([])
                held = 0
            runs[-1].append(group)
            held += rows * width
        long = any(self.widths[name] > TEXT_WIDTH for name in request.wanted)
        parts: list[Part] = []
        for run in runs:
            rows = sum(self.group_rows[group] for group in run)
            if rows * width * (_LONG_CELL_COST if long else 1) > _LARGEST_GROUP_VALUES:
                parts.append(partial(_stream, self.file, run, request, int(CHUNK_VALUES / width) + 1))
            else:
                parts.append(Chunk(partial(_read, self.file, run), rows, self.schema, self.widths))
        return parts


def open_parquet(file: File, request: Request) -> ParquetSource:
    with _open(file, streaming=True) as parquet:
        footer, schema = parquet.metadata, parquet.schema_arrow.remove_metadata()
        groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
        # A footer gives text's size, but not once a dictionary's values are spelt out.
        wanted, leaves = request.of(schema.names), [footer.schema.column(i) for i in range(footer.num_columns)]
        texts = {
            i: leaf.path
            for i, leaf in enumerate(leaves)
            if leaf.physical_type == "BYTE_ARRAY" and leaf.path in wanted
        }
        batches = parquet.iter_batches(_SAMPLE_ROWS, columns=list(texts.values()), use_threads=False)
        sample = next(batches, None) if texts else None
    widths: dict[str, float] = {}
    for field in schema:
        plain = pa.types.is_primitive(field.type) or pa.types.is_decimal(field.type)
        widths[field.name] = 1 if plain else TEXT_WIDTH
        if is_list(field.type) and (group := next((group for group in groups if group.num_rows), None)):
            columns = (group.column(i) for i in range(group.num_columns))
            values = sum(
                leaf.num_values for leaf in columns if leaf.path_in_schema.startswith(f"{field.name}.")
            )
            widths[field.name] = values / group.num_rows
    sampled = widths_of(pa.table(sample)) if sample else {}
    for i, name in texts.items():
        sizes = (group.column(i).total_uncompressed_size // (8 * group.num_rows or 1) for group in groups)
        widths[name] = max(widths[name], sampled.get(name, 0), *sizes)
    for i, leaf in enumerate(leaves):  # pandas writes a column with no values as numbers, whatever it held
        counts = (group.column(i).statistics for group in groups)
        empty = all(found and found.has_null_count and not found.num_values for found in counts)
        if empty and (j := schema.get_field_index(leaf.path)) >= 0:
            schema = schema.set(j, schema.field(j).with_type(pa.null()).with_nullable(True))
    return ParquetSource(file, schema.names, schema, [group.num_rows for group in groups], widths)


def _open(file: File, streaming: bool = False) -> pq.ParquetFile:
    """Remote ranges are fetched ahead and together. Otherwise pages are read as needed, in half the memory."""
    source, ahead = (
        pa.OSFile(file.copy or file.url) if file.is_local else file.open(),
        not (file.is_local or streaming),
    )
    # Spark's INT96 reaches the year 9999, and nanoseconds only 2262.
    return pq.ParquetFile(
        source, pre_buffer=ahead, buffer_size=0 if ahead else 1 << 20, coerce_int96_timestamp_unit="us"
    )


def _read(file: File, groups: list[int], names: Sequence[str]) -> pa.Table:
    with blaming(file), _open(file) as parquet:
        slabs = [
            parquet.read_row_groups(groups, list(names[lo:hi]), use_threads=False)
            for lo, hi in spans(len(names), _OPEN_COLUMNS)
        ]
    return slabs[0] if len(slabs) == 1 else _joined(slabs)


def _joined(slabs: list[pa.Table]) -> pa.Table:
    return pa.table({name: slab[name] for slab in slabs for name in slab.schema.names})


def _stream(file: File, groups: list[int], request: Request, rows: int) -> list[Chunk]:
    """Slabs of columns are joined in scratch."""
    names = list(request.wanted)
    with blaming(file), _open(file, streaming=True) as parquet:

        def batches(lo: int, hi: int) -> Iterator[pa.Table]:
            return map(pa.table, parquet.iter_batches(rows, groups, names[lo:hi], use_threads=False))

        if len(names) <= _OPEN_COLUMNS:
            return [spilled(table, request.scratch) for table in batches(0, len(names))]
        slabs = [
            [scratch.spill(table, request.scratch) for table in batches(*span)]
            for span in spans(len(names), _OPEN_COLUMNS)
        ]
    chunks = []
    for urls in zip(*slabs, strict=True):
        chunks.append(spilled(_joined([scratch.load(url, names) for url in urls]), request.scratch))
        for url in urls:
            remove(url)
    return chunks
