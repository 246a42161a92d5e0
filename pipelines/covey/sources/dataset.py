"""The input as blocks of one schema, whatever its files look like."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import Blocks, spans
from clustering.blocks.table import Table
from covey.errors import StorageError
from covey.sources.cells import Reading, convert
from covey.sources.chunks import Piece, Source
from covey.sources.files import File
from covey.sources.places import places
from covey.sources.schemas import widen
from covey.stores.filesystem import explained, write_whole

_SPELT = "\0"  # before a name: the column as its file spells it. No file has such a name


@dataclass(frozen=True)
class Dataset:
    sources: Sequence[Source]
    pieces: Sequence[Piece]
    schema: pa.Schema
    readings: Mapping[str, Reading]
    null_values: Mapping[str, Sequence[str]]
    """For each column that they apply to."""
    block_rows: int
    respelt: Collection[str] = ()
    """Columns of text whose typed form can't be spelt back: 00001 is read as 1."""
    styles: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark or date format that each column of text proved to have."""
    queried: Sequence[str] | None = None
    """The columns of the rows that `input.query` was run on, if covey ran it."""

    @property
    def files(self) -> list[File]:
        return [file for source in self.sources for file in source.files]

    def places(self, rows: Sequence[int]) -> list[str | None]:
        """Where a person finds each of these rows, such as "sales.csv, line 227", if that is known."""
        return [found and f"{found[0].name}, {found[1]}" for found in places(self.sources, self.pieces, rows)]

    @property
    def n_rows(self) -> int:
        return sum(piece.chunk.rows for piece in self.pieces)

    def forget_all_but(self, names: Iterable[str]) -> None:
        """Take the other columns out of scratch, once inference has left them out. They can't be read again."""
        kept = set(names)
        spare = [piece for piece in self.pieces if piece.chunk.spill and piece.spelling.keys() - kept]
        if spare:
            Blocks.of(spare, local=False).map(_narrow, kept).collect()

    def stream(self) -> Iterator[pa.Table]:
        """Every column, a piece at a time, in this thread."""
        return (read_pieces([piece], self.schema, self.readings, self.null_values) for piece in self.pieces)

    @cached_property
    def _groups(self) -> list[list[Piece]]:
        """Small pieces are read together; a large one is read once and sliced."""
        groups: list[list[Piece]] = []
        held = 0
        for piece in self.pieces:
            if not groups or held + piece.chunk.rows > self.block_rows:
                groups.append([])
                held = 0
            groups[-1].append(piece)
            held += piece.chunk.rows
        return groups

    def read_bytes(self, names: Iterable[str]) -> int:
        """About the most that one task reads at once."""
        wanted = list(names)
        values = (sum(piece.chunk.rows * width(piece, wanted) for piece in group) for group in self._groups)
        return int(8 * max(values))

    def table(self, names: Iterable[str], given: Iterable[str] = ()) -> Table:
        """Only these columns are read. The blocks are the same for any choice.

        Those among them that are `given` can also be had as they went in, through `as_given`.
        """
        schema = pa.schema(self.schema.field(name) for name in dict.fromkeys(names))
        for name in dict.fromkeys(given):
            if name in self.respelt and name in schema.names:
                schema = schema.append(pa.field(_SPELT + name, pa.string()))
        totals = [sum(piece.chunk.rows for piece in group) for group in self._groups]
        parts = [spans(n, -(-n // -(-n // self.block_rows)) if n else 1) for n in totals]  # of even size
        whole = Blocks.of(self._groups, local=False).map(read_pieces, schema, self.readings, self.null_values)
        return Table(whole.split(_slice, parts), tuple(hi - lo for own in parts for lo, hi in own), schema)


def as_given(block: pa.Table, names: Sequence[str]) -> pa.Table:
    """Columns that are copied to an output. They keep their spelling, even if they are clustered on too."""
    there = set(block.schema.names)
    return block.select([_SPELT + n if _SPELT + n in there else n for n in names]).rename_columns(list(names))


def width(piece: Piece, names: Iterable[str]) -> float:
    return sum(piece.chunk.widths.get(piece.spelling.get(name, ""), 1) for name in names)


def _narrow(piece: Piece, kept: set[str]) -> None:
    narrow = piece.chunk.read([spelt for name, spelt in piece.spelling.items() if name in kept])
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), narrow.schema) as writer:
        writer.write_table(narrow)
    with explained(url := str(piece.chunk.spill), "write", StorageError):
        write_whole(url, memoryview(sink.getvalue()))


def _slice(table: pa.Table, span: tuple[int, int]) -> pa.Table:
    return table.slice(span[0], span[1] - span[0])


def read_pieces(
    group: Sequence[Piece],
    schema: pa.Schema,
    readings: Mapping[str, Reading],
    null_values: Mapping[str, Sequence[str]],
) -> pa.Table:
    tables = []
    for chunk, file, spelling in group:
        stored = chunk.read([spelling[name] for name in schema.names if name in spelling])
        columns = []
        for own in schema:
            spelt = spelling.get(name := own.name.removeprefix(_SPELT))
            if spelt is None:
                column = pa.repeat(pa.scalar(file.partitions.get(name), pa.string()), chunk.rows)
                column = column if name in file.partitions else pa.nulls(chunk.rows, own.type)
            elif spelt in chunk.evidence and name == own.name:
                column = convert(stored[spelt], readings[name])
            else:
                column = stored[spelt]
            columns.append(_without_listed(widen(column, own, file), null_values.get(own.name, ())))
        tables.append(pa.table(columns, schema))
    return pa.concat_tables(tables)


def _without_listed(column: pa.ChunkedArray, null_values: Sequence[str]) -> pa.ChunkedArray:
    """`input.null_values` in typed columns, where -999 also covers -999.0."""
    listed = []
    for value in null_values:
        try:
            cast = pa.array([value]).cast(column.type)
            pc.is_in(cast, cast)  # not every type can be looked up
            listed.append(cast)
        except pa.ArrowException:
            continue
    if not listed or pa.types.is_boolean(column.type):
        return column
    return pc.if_else(pc.is_in(column, pa.concat_arrays(listed)), pa.scalar(None, column.type), column)
