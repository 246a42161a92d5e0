"""Opening a job's input: survey the files, parse what is text, and settle on one schema."""

import bisect
import difflib
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from clustering.blocks import Blocks, default_block_rows
from covey.errors import InputError
from covey.job.source import Input
from covey.sources.cells import Evidence, Reading, Want
from covey.sources.chunks import Piece, Reader, Request, reading
from covey.sources.converting import as_pieces
from covey.sources.dataset import Dataset, width
from covey.sources.fetching import fetched
from covey.sources.files import File
from covey.sources.frames import open_frame
from covey.sources.npy import open_npy
from covey.sources.parquet import open_parquet
from covey.sources.schemas import unify
from covey.sources.spellings import spelling_of
from covey.sources.text import TextReader, open_sheet, open_text
from covey.sources.types import decide

MAX_COLUMNS = 25_000
_OPENERS: dict[str, Callable[[File, Input], Reader | None]] = {
    "parquet": open_parquet,
    "csv": open_text,
    "jsonl": open_text,
    "xlsx": open_sheet,
    "npy": open_npy,
}
SETTINGS = {  # and the formats they mean something for
    "delimiter": {"csv"},
    "encoding": {"csv", "jsonl"},
    "sheet": {"xlsx"},
    **{name: {"csv", "xlsx"} for name in ("header", "skip_rows", "skip_footer")},
    **{name: {"csv", "xlsx", "jsonl", "frame"} for name in ("decimal", "date_format")},
}


def open_dataset(
    files: Sequence[File],
    source: Input,
    named: Mapping[str, Want],
    others: Want | None,
    scratch: str,
    block_rows: int | None = None,
    optional: Collection[str] = (),
    frame: Any = None,
) -> Dataset:
    """The `named` columns, in any letter case, and unless `others` is None, all the rest too.

    Those of them that are `optional` may be absent. A `frame` stands in for the files, and may have no rows.
    """
    required = [name for name in named if name not in optional]
    for setting, formats in SETTINGS.items():
        if getattr(source, setting) is not None and not formats & {file.format for file in files}:
            raise InputError(
                f"input.{setting} is for {' and '.join(sorted(formats - {'frame'}))} files. Remove it."
            )
    if frame is None:
        readers = [reader for reader in Blocks.of(files, local=False).map(_survey, source).collect() if reader]
    else:
        readers = [_checked(open_frame(files[0], frame, named))]
    wants = _wants(named, others, (reader.names or () for reader in readers))
    if readers and all(reader.names is not None for reader in readers):
        _require(required, [(reader.file, reader.names or ()) for reader in readers])
    pieces = as_pieces(readers, Request(source, wants, others, scratch))
    if frame is None and not any(piece.chunk.rows for piece in pieces):
        raise InputError(f"{', '.join(source.path)} has no rows.")
    _require(required, [(piece.file, piece.chunk.schema.names) for piece in pieces])
    # JSON Lines tell their columns only as they are read.
    wants = _wants(
        wants, others, (piece.chunk.schema.names for piece in pieces if piece.file.format == "jsonl")
    )
    pieces = _spelt(pieces, wants)
    readings = _readings(pieces, readers, wants, source)
    # A column that began with numbers and proved to be text needs its own spelling back.
    if retyped := [
        name for name in readings if readings[name].type == pa.string() and _was_parsed(name, pieces)
    ]:
        request = Request(source, wants | dict.fromkeys(retyped, "text"), others, scratch)
        pieces = _spelt(as_pieces(readers, request), wants)
    partitions = [
        key for key in dict.fromkeys(k for file in files for k in file.partitions) if others or key in named
    ]
    present = [name for name in wants if any(name in piece.spelling for piece in pieces)]
    schema = unify(pieces, list(dict.fromkeys([*present, *partitions])), readings, wants)
    n_rows = sum(piece.chunk.rows for piece in pieces)
    block_rows = block_rows or default_block_rows(n_rows, int(width(pieces[0], schema.names)))
    pieces = fetched(pieces, scratch)
    null_values = {name: source.null_values for name in schema.names if wants.get(name) != "id"}
    return Dataset(pieces, schema, readings, null_values, block_rows)


def _survey(file: File, source: Input) -> Reader | None:
    with reading(file):
        reader = _OPENERS[file.format](file, source)
    return reader and _checked(reader)


def _checked(reader: Reader) -> Reader:
    file, names = reader.file, reader.names or ()
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{file.url} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. Use a list column."
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f'{file.url} has two columns named "{twice[0]}". Rename one.')
    return reader


def _spelt(pieces: Sequence[Piece], wants: Mapping[str, Want]) -> list[Piece]:
    headers = [tuple(piece.chunk.schema.names) for piece in pieces]
    spellings = {header: spelling_of(wants, header) for header in set(headers)}
    return [piece._replace(spelling=spellings[header]) for piece, header in zip(pieces, headers, strict=True)]


def _wants(named: Mapping[str, Want], others: Want | None, headers: Iterable[Sequence[str]]) -> dict[str, Want]:
    """The columns to read, in the files' order."""
    wants, ordered = dict(named), dict[str, None]()
    for header in dict.fromkeys(map(tuple, headers)):
        names = {spelt: name for name, spelt in spelling_of(wants, header).items()}
        for spelt in header:
            if others and spelt not in names and not spelt.startswith("__index_level_"):  # pandas' row names
                tidy = spelt.strip()
                names[spelt] = spelt if tidy != spelt and (tidy in header or tidy in wants) else tidy
                wants[names[spelt]] = others
        ordered |= dict.fromkeys(names[spelt] for spelt in header if spelt in names)
    return {name: wants[name] for name in [*ordered, *named] if name in wants}


def _require(named: Iterable[str], headers: Sequence[tuple[File, Sequence[str]]]) -> None:
    there = list(dict.fromkeys(name for _, header in headers for name in header))
    partitions = list(dict.fromkeys(key for file, _ in headers for key in file.partitions))
    found, there = {*spelling_of(named, there), *partitions}, there + partitions
    for name in named:
        if name not in found:
            near = difflib.get_close_matches(name, there, 1)
            hint = f'Did you mean "{near[0]}"?' if near else f"Its columns are {', '.join(there[:30])}."
            raise InputError(f'{headers[0][0].url} has no column "{name}". {hint}')


def _was_parsed(name: str, pieces: Sequence[Piece]) -> bool:
    found = (piece.chunk.evidence.get(piece.spelling.get(name, "")) for piece in pieces)
    return any(evidence and evidence.counts["parsed"] for evidence in found)


def _readings(
    pieces: Sequence[Piece], readers: Sequence[Reader], wants: Mapping[str, Want], source: Input
) -> dict[str, Reading]:
    starts = list(itertools.accumulate((piece.chunk.rows for piece in pieces), initial=0))
    texts = {reader.file.url: reader for reader in readers if isinstance(reader, TextReader)}
    parts: dict[str, list[tuple[int, Evidence]]] = {}
    for start, piece in zip(starts, pieces, strict=False):
        for name, spelt in piece.spelling.items():
            if spelt in piece.chunk.evidence:
                parts.setdefault(name, []).append((start, piece.chunk.evidence[spelt]))

    def place(row: int) -> str:
        url = pieces[bisect.bisect_right(starts, row) - 1].file.url
        row -= next(s for s, p in zip(starts, pieces, strict=False) if p.file.url == url)
        return texts[url].place(row) if url in texts else f"{url}, row {row:,}"

    semicolons = any(reader.layout and reader.layout.delimiter == ";" for reader in texts.values())
    return decide(
        {name: Evidence.merge(own) for name, own in parts.items()}, wants, source.decimal, semicolons, place
    )
