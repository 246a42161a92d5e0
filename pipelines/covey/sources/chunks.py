"""What every kind of source boils down to: chunks of rows that any worker can read again."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import Blocks
from clustering.features.sparse_cells import is_sparse_type, mean_values
from covey.errors import InputError, StorageError
from covey.job.source import Input
from covey.sources.cells import Evidence, Want, examine, tidy
from covey.sources.files import File
from covey.sources.spellings import spelling_of
from covey.stores import scratch
from covey.stores.filesystem import explained

CHUNK_VALUES = 2**22  # of eight bytes each
TEXT_WIDTH = 16  # values that a text cell counts for at least: it may become up to 50 features


@dataclass(frozen=True)
class Request:
    """What a run asks of its input."""

    input: Input
    wanted: Mapping[str, Want] = field(default_factory=dict)
    """Columns by name, in any letter case."""
    others: Want | None = None
    """What is wanted of all further columns. None: they aren't read."""
    optional: Collection[str] = ()
    """Wanted columns that may be absent."""
    scratch: str = ""
    block_rows: int | None = None
    styles: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark or date format that each column had in training. It settles what the cells don't."""
    run_date: date = field(default_factory=date.today)
    memory: int = 1 << 30
    """The bytes that a query may hold."""
    keeps_text: bool = False
    """Whether parsed text stays in this process's memory, and not in scratch."""
    derived: Collection[str] = ()
    """A model's columns that only its query makes. Rows that have them all are its result already."""

    def of(self, names: Sequence[str]) -> dict[str, Want]:
        """What is wanted of a file's columns, by its own names and in its order."""
        named = {spelt: self.wanted[name] for name, spelt in spelling_of(self.wanted, names).items()}
        return {name: want for name in names if (want := named.get(name, self.others))}

    @property
    def spelt_out(self) -> dict[str, Want]:
        """Where columns have types, text stays text, unless it is wanted as numbers, dates or flags."""
        return {
            name: want for name, want in self.wanted.items() if want in ("number", "date", "label", "queried")
        }

    def examined(self, table: pa.Table, wants: Mapping[str, Want]) -> tuple[pa.Table, dict[str, Evidence]]:
        """A typed table whose text in these columns is to be read as it would be in a file."""
        evidence = {}
        for i, (name, column) in enumerate(zip(table.schema.names, table.columns, strict=True)):
            if name in wants and is_text(column.type):
                table = table.set_column(i, name, tidy(column.cast(pa.string()), self.input.null_values))
                evidence[name] = examine(table[name], wants[name], self.input.date_format)
        return table, evidence


@dataclass(frozen=True)
class Chunk:
    read: Callable[[Sequence[str]], pa.Table]
    """Gives the named columns, as the file spells them."""
    rows: int
    schema: pa.Schema
    widths: Mapping[str, float]
    """Values in a row, for each column."""
    evidence: Mapping[str, Evidence] = field(default_factory=dict)
    """For the columns that came from text, whose type is still open."""
    at_hand: bool = False
    """Whether it is in scratch or in memory, and so needs no fetching."""
    spill: str | None = None
    """Its file in scratch."""
    empty_rows: int = 0
    """Rows of empty cells, which were passed over."""
    lines: int = 0
    """Of a text file, that it takes up."""


Part: TypeAlias = Chunk | Callable[[], Any]
"""A chunk, or a task that gives a list of them."""


class Piece(NamedTuple):
    """A chunk in its place in the input."""

    chunk: Chunk
    file: File
    spelling: Mapping[str, str]
    """Each column's name in this file."""


@dataclass(frozen=True, eq=False)
class Source:
    """A file, table, frame or query, of which the head has been seen. Each kind is a subclass."""

    file: File
    names: Sequence[str] | None
    """Its columns; None if they are known only once it is read."""

    @property
    def files(self) -> Sequence[File]:
        """For the manifest."""
        return [self.file]

    @property
    def row_numbers(self) -> Collection[str]:
        """Columns that only number the rows, as pandas' index does. They are read only if named."""
        return [name for name in self.names or () if name.startswith("__index_level_")]

    def parts(self, request: Request) -> list[Part]:
        """`request.wanted` has this source's own names, where it knows them."""
        raise NotImplementedError

    def gather(self, results: Sequence[Any], request: Request) -> list[Chunk]:
        """On the driver: the chunks, from what each part gave."""
        return [chunk for chunks in results for chunk in chunks]

    def places(self, chunks: Sequence[Chunk], rows: Sequence[int]) -> list[str | None]:
        """Where a person finds each of its rows, such as "line 7"."""
        return [f"row {row + 1:,}" for row in rows]


def chunks_of(sources: Sequence[Source], requests: Sequence[Request]) -> list[list[Chunk]]:
    """Each source's chunks. All their tasks run in one pass."""
    planned = [source.parts(request) for source, request in zip(sources, requests, strict=True)]
    done = iter(on_workers([part for parts in planned for part in parts if not isinstance(part, Chunk)]))
    return [
        source.gather([[part] if isinstance(part, Chunk) else next(done) for part in parts], request)
        for source, request, parts in zip(sources, requests, planned, strict=True)
    ]


def are_small(files: Sequence[File], memory: int) -> bool:
    """Whether their parsed text is as nothing beside this much memory."""
    return not any(file.compression for file in files) and 32 * sum(file.size for file in files) <= memory


def on_workers(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    return Blocks.of(tasks, local=False).map(_call).collect() if tasks else []


def held(table: pa.Table, evidence: Mapping[str, Evidence] | None = None) -> Chunk:
    read = partial(pa.Table.select, table)
    return Chunk(read, len(table), table.schema, widths_of(table), evidence or {}, at_hand=True)


def spilled(table: pa.Table, folder: str, evidence: Mapping[str, Evidence] | None = None) -> Chunk:
    read = partial(scratch.load, url := scratch.spill(table, folder))
    return Chunk(read, len(table), table.schema, widths_of(table), evidence or {}, at_hand=True, spill=url)


def widths_of(table: pa.Table) -> dict[str, float]:
    return dict(zip(table.schema.names, map(_width, table.columns), strict=True))


def is_text(type_: pa.DataType) -> bool:
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


@contextmanager
def blaming(file: File) -> Iterator[None]:
    """Report a damaged or unreachable file by name."""
    try:
        with explained(file.url, "read"):
            yield
    except (InputError, StorageError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own
        raise InputError(f"{file.url} can't be read as {file.format}: {str(error)[:300]}") from None


def _call(task: Callable[[], Any]) -> Any:
    return task()


def _width(column: pa.ChunkedArray) -> float:
    if is_sparse_type(column.type):
        return max(2 * mean_values(column), 8 * TEXT_WIDTH)  # it becomes about so many features
    if is_list(column.type):
        return pc.max(pc.list_value_length(column)).as_py() or 1
    if pa.types.is_dictionary(column.type):
        return max((_width(chunk.dictionary) for chunk in column.chunks), default=1)
    if is_text(column.type) or column.type in (pa.binary(), pa.large_binary()):
        return max(TEXT_WIDTH, column.nbytes // (8 * len(column) or 1))
    return 1
