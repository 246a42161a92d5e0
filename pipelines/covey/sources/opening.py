"""Opening a job's input: survey its sources, parse what is text, and settle on one schema."""

import difflib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa

from clustering.blocks import default_block_rows
from covey.errors import InputError
from covey.job.source import Input
from covey.notes import note
from covey.sources.arrays import open_npy
from covey.sources.cells import Evidence, Reading, Want
from covey.sources.chunks import Piece, Request, Source, blaming, chunks_of, on_workers
from covey.sources.database import open_database
from covey.sources.dataset import Dataset, width
from covey.sources.delta import open_delta
from covey.sources.fetching import fetched
from covey.sources.files import File
from covey.sources.frames import open_frame
from covey.sources.iceberg import open_iceberg
from covey.sources.npz import open_npz
from covey.sources.parquet import open_parquet
from covey.sources.places import places
from covey.sources.query import columns_used, run_query
from covey.sources.results import SqlSource
from covey.sources.schemas import unify
from covey.sources.sheets import open_sheet
from covey.sources.spellings import spelling_of
from covey.sources.text import TextSource, open_text
from covey.sources.totals import refuse_totals
from covey.sources.types import decide
from covey.stores.filesystem import remove

Opener: TypeAlias = Callable[[File, Request], Source | None]

MAX_COLUMNS = 25_000
_OPENERS: dict[str, Opener] = {
    "parquet": open_parquet,
    "csv": open_text,
    "jsonl": open_text,
    "xlsx": open_sheet,
    "npy": open_npy,
    "npz": open_npz,
}
_OPENERS_ON_DRIVER: dict[str, Opener] = {
    "delta": open_delta,
    "iceberg": open_iceberg,
    "database": open_database,
}
SETTINGS = {  # and the formats they mean something for
    "encoding": {"csv", "jsonl"},
    "sheet": {"xlsx"},
    "version": {"delta", "iceberg"},
    **{name: {"csv"} for name in ("delimiter", "quoted")},
    **{name: {"csv", "xlsx"} for name in ("header", "skip_rows", "skip_footer")},
    **{name: {"csv", "xlsx", "jsonl", "frame", "database"} for name in ("decimal", "date_format")},
}


def open_dataset(files: Sequence[File], request: Request, frame: Any = None) -> Dataset:
    """The rows of `files`, or of a `frame` in their place; or what the input's query makes of those."""
    _check_settings(request.input, files)
    if request.input.database or not request.input.query:
        return _assemble(_open(files, request, frame), request)
    used, every = columns_used(request.input.query)
    ids = spelling_of(request.input.id, used)
    wanted: dict[str, Want] = dict.fromkeys(used, "queried")
    wanted.update(
        dict.fromkeys([*ids.values(), *(name for name in request.input.id if every and name not in ids)], "id")
    )
    raw = replace(request, wanted=wanted, others="queried" if every else None, optional=wanted)
    sources = _open(files, raw, frame)
    names = list(dict.fromkeys(name for source in sources for name in source.names or ()))
    if request.derived and len(spelling_of(request.derived, names)) == len(request.derived):
        note("The input has the columns that the model's query makes, so the query is not run.")
        return _assemble(sources, request)
    if names and not (every or spelling_of(used, names)):  # its rows still count, and DuckDB words the error
        raw = replace(raw, wanted={names[0]: "text"})
    rows = _assemble(sources, raw)
    names = list(dict.fromkeys([*names, *rows.schema.names]))
    result = _assemble([_checked(run_query(rows, names, request))], request)
    for url in filter(None, (piece.chunk.spill for piece in rows.pieces)):
        remove(url)
    return replace(result, styles={**result.styles, **rows.styles}, queried=names)


def _check_settings(source: Input, files: Sequence[File]) -> None:
    for setting, formats in SETTINGS.items():
        if getattr(source, setting) is not None and not formats & {file.format for file in files}:
            kinds = " and ".join(sorted(formats - {"frame", "database"}))
            raise InputError(f"input.{setting} is for {kinds} files. Remove it.")
    if source.version is not None and len({file.url for file in files}) > 1:
        raise InputError("input.version is for one table, and input.path names more. Remove it.")


def _open(files: Sequence[File], request: Request, frame: Any) -> list[Source]:
    if frame is not None:
        return [_checked(open_frame(files[0], frame, request.wanted))]
    surveyed = iter(on_workers([partial(_survey, file, request) for file in files if file.format in _OPENERS]))
    sources = (next(surveyed) if file.format in _OPENERS else _survey(file, request) for file in files)
    return [source for source in sources if source]


def _survey(file: File, request: Request) -> Source | None:
    with blaming(file):
        source = (_OPENERS | _OPENERS_ON_DRIVER)[file.format](file.at_hand(request.scratch), request)
    return source and _checked(source)


def _checked(source: Source) -> Source:
    file, names = source.file, source.names or ()
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{file.url} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. Use a list column."
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f'{file.url} has two columns named "{twice[0]}". Rename one.')
    return source


def _assemble(sources: Sequence[Source], request: Request) -> Dataset:
    named, others, given = request.wanted, request.others, request.input
    required = [name for name in named if name not in request.optional]
    numbers = {name for source in sources for name in source.row_numbers}
    wants = _wants(named, others, (source.names or () for source in sources), numbers)
    if sources and all(source.names is not None for source in sources):
        _require(required, [(source.file, source.names or ()) for source in sources])
    pieces = _pieces(sources, replace(request, wanted=wants))
    if not any(piece.chunk.rows or piece.file.format == "frame" for piece in pieces):
        queried = any(isinstance(source, SqlSource) for source in sources)
        raise InputError(f"{'The result of input.query' if queried else ', '.join(given.path)} has no rows.")
    _require(required, [(piece.file, piece.chunk.schema.names) for piece in pieces])
    # JSON Lines tell their columns only as they are read.
    headers = (piece.chunk.schema.names for piece in pieces if piece.file.format == "jsonl")
    request = replace(request, wanted=(wants := _wants(wants, others, headers, numbers)))
    pieces = _spelt(pieces, wants)
    _note_lacking(pieces)
    evidence = _evidence(pieces)
    readings = _readings(sources, pieces, evidence, request)
    # A column that began with numbers and proved to be text needs its own spelling back.
    if retyped := [n for n in readings if readings[n].type == pa.string() and evidence[n].counts["parsed"]]:
        pieces = _spelt(
            _pieces(sources, replace(request, wanted=wants | dict.fromkeys(retyped, "text"))), wants
        )
    keys = dict.fromkeys(key for source in sources for key in source.file.partitions if others or key in named)
    present = [name for name in wants if any(name in piece.spelling for piece in pieces)]
    schema = unify(pieces, list(dict.fromkeys([*present, *keys])), readings, wants)
    n_rows = sum(piece.chunk.rows for piece in pieces)
    widest = max(width(piece, schema.names) for piece in pieces)
    dataset = Dataset(
        sources,
        fetched(pieces, request.scratch),
        schema,
        readings,
        {name: given.null_values for name in schema.names if wants.get(name) != "id"},
        request.block_rows or default_block_rows(n_rows, int(widest)),
        {n for n in readings if wants[n] != "id" and not _spells_back(evidence[n], readings[n], n in given.id)},
        {
            n: own.style
            for n, own in readings.items()
            if own.style and (wants[n] != "auto" or own.style in ".,")
        },
    )
    if given.skip_footer is None:
        refuse_totals(dataset)
    return dataset


def _pieces(sources: Sequence[Source], request: Request) -> list[Piece]:
    wants, requests = request.wanted, []
    for source in sources:
        own = {spelt: wants[name] for name, spelt in spelling_of(wants, source.names or ()).items()}
        # Even a file with none of the wanted columns has rows.
        own = own or dict.fromkeys((source.names or [])[:1], "text")
        requests.append(request if source.names is None else replace(request, wanted=own))
    found = zip(sources, chunks_of(sources, requests), strict=True)
    pieces = [Piece(chunk, source.file, {}) for source, chunks in found for chunk in chunks]
    return [piece for piece in pieces if piece.chunk.rows] or pieces[:1]


def _note_lacking(pieces: Sequence[Piece]) -> None:
    by_file: dict[tuple[str, str], dict[str, str]] = {}
    for _, file, spelling in pieces:
        by_file.setdefault((file.url, file.format), {}).update(spelling)
    every = list(dict.fromkeys(name for own in by_file.values() for name in own))
    usual, lacking = max(map(len, by_file.values())), dict[str, list[str]]()
    for (url, format_), own in by_file.items():
        if names := ", ".join([name for name in every if name not in own][:10]):
            if len(own) <= usual / 2 and format_ != "jsonl":
                raise InputError(f"{url} lacks the columns {names}. Narrow input.path, or fix it.")
            lacking.setdefault(names, []).append(url)
    for names, (url, *more) in lacking.items():
        who, whose = (f"{url} and {len(more):,} more files lack", "their") if more else (f"{url} lacks", "its")
        note(f"{who} {names}, which count as missing in {whose} rows.")


def _spelt(pieces: Sequence[Piece], wants: Mapping[str, Want]) -> list[Piece]:
    headers = [tuple(piece.chunk.schema.names) for piece in pieces]
    spellings = {header: spelling_of(wants, header) for header in set(headers)}
    return [piece._replace(spelling=spellings[header]) for piece, header in zip(pieces, headers, strict=True)]


def _wants(
    named: Mapping[str, Want], others: Want | None, headers: Iterable[Sequence[str]], row_numbers: set[str]
) -> dict[str, Want]:
    """The columns to read, in the files' order."""
    wants, ordered = dict(named), dict[str, None]()
    for header in dict.fromkeys(map(tuple, headers)):
        names = {spelt: name for name, spelt in spelling_of(wants, header).items()}
        for spelt in header:
            if others and spelt not in names and spelt not in row_numbers:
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


def _evidence(pieces: Sequence[Piece]) -> dict[str, Evidence]:
    starts = itertools.accumulate((piece.chunk.rows for piece in pieces), initial=0)
    parts: dict[str, list[tuple[int, Evidence]]] = {}
    for start, piece in zip(starts, pieces, strict=False):
        for name, spelt in piece.spelling.items():
            if spelt in piece.chunk.evidence:
                parts.setdefault(name, []).append((start, piece.chunk.evidence[spelt]))
    return {name: Evidence.merge(own) for name, own in parts.items()}


def _readings(
    sources: Sequence[Source], pieces: Sequence[Piece], evidence: Mapping[str, Evidence], request: Request
) -> dict[str, Reading]:
    def place(row: int) -> str:
        found = places(sources, pieces, [row])[0]
        return f"{found[0].url}, {found[1]}" if found else f"{pieces[0].file.url}, row {row:,}"

    delimiters = {own.layout.delimiter for own in sources if isinstance(own, TextSource) and own.layout}
    return decide(evidence, request, delimiters, place)


def _spells_back(found: Evidence, reading: Reading, is_id: bool) -> bool:
    """Whether the typed values say all that the cells did. The ids 1.1 and 1.10 differ."""
    counts = found.counts
    if pa.types.is_string(reading.type) or pa.types.is_list(reading.type):
        return True
    if is_id:
        return counts["plain"] == counts["filled"] and not counts["fraction"]
    return not counts["number"] or counts["plain"] == counts["number"] or bool(counts["only ,"] or found.units)
