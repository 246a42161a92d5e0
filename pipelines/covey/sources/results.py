"""What a SQL query gives, kept in scratch as it arrives."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from covey.sources.cells import Want
from covey.sources.chunks import CHUNK_VALUES, Chunk, Part, Request, Source, spilled, widths_of
from covey.sources.files import File
from covey.sources.spellings import spelling_of

BATCH_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class SqlSource(Source):
    chunks: Sequence[Chunk]
    origins: Sequence[File]
    """What the query read."""

    @property
    def files(self) -> Sequence[File]:
        return self.origins

    def parts(self, request: Request) -> list[Part]:
        return list(self.chunks)

    def places(self, chunks: Sequence[Chunk], rows: Sequence[int]) -> list[str | None]:
        return [None] * len(rows)


def row_order(names: Sequence[str], request: Request) -> list[int]:
    """A query's rows have no order. They are sorted by id, and then by every column, so that a run repeats."""
    ids = spelling_of(request.input.id, names).values()
    return [names.index(name) for name in dict.fromkeys([*ids, *names])]


def kept(batches: Iterable[pa.RecordBatch], request: Request, untyped: Mapping[str, Want]) -> list[Chunk]:
    """The wanted columns. Text in the `untyped` ones may spell numbers or dates, as in a file."""
    chunks, waiting, values = [], list[pa.Table](), 0.0
    for batch in itertools.chain(batches, [None]):
        if batch is not None:
            wanted = request.of(batch.schema.names)
            waiting.append(pa.table({name: _plain(batch[name]) for name in wanted}))
            values += len(batch) * sum(widths_of(waiting[-1]).values())
        if waiting and (batch is None or values >= CHUNK_VALUES):
            spelt = spelling_of(request.spelt_out, list(wanted))
            texts = {**untyped, **{own: wanted[own] for own in spelt.values()}}
            table, evidence = request.examined(pa.concat_tables(waiting).combine_chunks(), texts)
            chunks.append(spilled(table, request.scratch, evidence))
            waiting, values = [], 0
    return chunks


def _plain(column: pa.Array) -> pa.Array:
    """One time minus another is an interval: it becomes a number of days."""
    if column.type == pa.month_day_nano_interval():
        parts = np.frombuffer(column.buffers()[1], "i4,i4,i8", len(column), 16 * column.offset)
        days = 30 * parts["f0"] + parts["f1"] + parts["f2"] / 86_400e9
        return pa.array(days, mask=column.is_null().to_numpy(zero_copy_only=False))
    return column.storage if isinstance(column, pa.ExtensionArray) else column
