"""What every format boils down to: chunks of rows that any worker can read again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from covey.errors import InputError, StorageError
from covey.job.source import Input
from covey.sources.cells import Evidence, Want
from covey.sources.files import File
from covey.stores import scratch
from covey.stores.filesystem import explained

TEXT_WIDTH = 16  # values that a text cell counts for: it may become up to 50 features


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
    empty_rows: int = 0
    """Rows of empty cells, which were passed over."""


class Piece(NamedTuple):
    """A chunk in its place in the input."""

    chunk: Chunk
    file: File
    spelling: Mapping[str, str]
    """Each column's name in this file."""


@dataclass(frozen=True)
class Request:
    source: Input
    wanted: Mapping[str, Want]
    """By the file's own names; by the job's, for a file whose columns aren't known before it is read."""
    others: Want | None
    """For such a file: what is wanted of any further columns."""
    scratch: str


class Reader(Protocol):
    """One file, of which the head or footer has been seen."""

    @property
    def file(self) -> File: ...

    @property
    def names(self) -> Sequence[str] | None: ...

    def parts(self, request: Request) -> list[Chunk | Callable[[], list[Chunk] | None]]:
        """Chunks, or tasks that make them. A task gives None where the file was cut in a wrong place."""
        ...


def spilled(table: pa.Table, folder: str, evidence: Mapping[str, Evidence] | None = None) -> Chunk:
    read = partial(scratch.load, scratch.spill(table, folder))
    return Chunk(read, len(table), table.schema, widths_of(table), evidence or {}, at_hand=True)


def widths_of(table: pa.Table) -> dict[str, float]:
    return {name: _width(table[name]) for name in table.schema.names}


def is_text(type_: pa.DataType) -> bool:
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Report a damaged or unreachable file by name."""
    try:
        with explained(file.url, "read"):
            yield
    except (InputError, StorageError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own
        raise InputError(f"{file.url} can't be read as {file.format}: {str(error)[:300]}") from None


def _width(column: pa.ChunkedArray) -> float:
    if is_list(column.type):
        return pc.max(pc.list_value_length(column)).as_py() or 1
    return TEXT_WIDTH if is_text(column.type) else 1
