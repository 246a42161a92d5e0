"""The input as blocks of one schema, whatever its files look like."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import Blocks, spans
from clustering.blocks.table import Table
from covey.sources.cells import Reading, convert
from covey.sources.chunks import Piece
from covey.sources.schemas import widen


@dataclass(frozen=True)
class Dataset:
    pieces: Sequence[Piece]
    schema: pa.Schema
    readings: Mapping[str, Reading]
    null_values: Mapping[str, Sequence[str]]
    """For each column that they apply to."""
    block_rows: int

    @property
    def n_rows(self) -> int:
        return sum(piece.chunk.rows for piece in self.pieces)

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

    def table(self, names: Iterable[str]) -> Table:
        """Only these columns are read. The blocks are the same for any choice."""
        schema = pa.schema(self.schema.field(name) for name in dict.fromkeys(names))
        totals = [sum(piece.chunk.rows for piece in group) for group in self._groups]
        parts = [spans(n, -(-n // -(-n // self.block_rows)) if n else 1) for n in totals]  # of even size
        whole = Blocks.of(self._groups, local=False).map(_read, schema, self.readings, self.null_values)
        return Table(whole.split(_slice, parts), tuple(hi - lo for own in parts for lo, hi in own), schema)


def width(piece: Piece, names: Iterable[str]) -> float:
    return sum(piece.chunk.widths.get(piece.spelling.get(name, ""), 1) for name in names)


def _slice(table: pa.Table, span: tuple[int, int]) -> pa.Table:
    return table.slice(span[0], span[1] - span[0])


def _read(
    group: list[Piece],
    schema: pa.Schema,
    readings: Mapping[str, Reading],
    null_values: Mapping[str, Sequence[str]],
) -> pa.Table:
    tables = []
    for chunk, file, spelling in group:
        stored = chunk.read([spelling[name] for name in schema.names if name in spelling])
        columns = []
        for field in schema:
            if field.name not in spelling:
                column = pa.repeat(pa.scalar(file.partitions.get(field.name), pa.string()), chunk.rows)
                column = column if field.name in file.partitions else pa.nulls(chunk.rows, field.type)
            elif spelling[field.name] in chunk.evidence:
                column = convert(stored[spelling[field.name]], readings[field.name])
            else:
                column = stored[spelling[field.name]]
            columns.append(_without_listed(widen(column, field, file), null_values.get(field.name, ())))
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
