"""Delimited text and JSON Lines: cut into pieces at line ends, parsed once, kept in scratch."""

import codecs
import io
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, ClassVar

import numpy as np
from fsspec.utils import read_block

from clustering.blocks import spans
from covey.errors import InputError
from covey.notes import note
from covey.sources import delimited, json_lines
from covey.sources.cells import examine
from covey.sources.chunks import Chunk, Part, Request, Source, blaming, held, on_workers, spilled
from covey.sources.files import File
from covey.sources.header import Record
from covey.sources.layout import HEAD_BYTES, Layout, detect_layout, records

PIECE_BYTES = 1 << 24
_SMALLEST_PIECE = 1 << 22
_PLACEABLE_ROWS = 500_000  # where rows aren't lines, finding a later one would take seconds
_LEADS: dict[str | None, float] = {"Windows-1252": 0.03}  # the commonest of the pages that few accents fit
_AS_IS = "surrogateescape"
_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][@-~\x80-\xff]*")


def encoding_of(data: bytes) -> str:
    """Judged by the words that aren't ASCII, which a table's digits would drown."""
    import chardet

    start = max(0, int(np.argmax(np.frombuffer(data, np.uint8) > 127)) - 20)
    words = data if b"\0" in data else b" ".join(dict.fromkeys(_WORD.findall(data, start, start + HEAD_BYTES)))
    found = chardet.detect_all(words, ignore_threshold=True, prefer_superset=True)
    return str(max(found, key=lambda x: x["confidence"] + _LEADS.get(x["encoding"], 0))["encoding"] or "utf-8")


@dataclass(frozen=True, eq=False)
class TextSource(Source):
    encoding: str | None
    """None: the head is ASCII, which leaves the rest open."""
    splittable: bool
    """Whether a worker can start at any line. Otherwise one task reads the file from end to end."""
    layout: Layout | None
    """None for JSON Lines."""
    unit: ClassVar[str] = "line"

    @property
    def row_numbers(self) -> Collection[str]:
        return self.layout.names[: self.layout.numbered] if self.layout else ()

    def parts(self, request: Request) -> list[Part]:
        if not self.splittable or self.file.size <= _SMALLEST_PIECE:
            return [partial(self._convert_all, request)]
        count = 4 * max(2, -(-self.file.size // (4 * PIECE_BYTES)))  # so that threads finish together
        size = max(_SMALLEST_PIECE, -(-self.file.size // count))
        return [partial(self._convert_range, lo, hi, request) for lo, hi in spans(self.file.size, size)]

    def gather(self, results: Sequence[Any], request: Request) -> list[Chunk]:
        if self.layout and (units := ", ".join(filter(None, self.layout.units))):
            note(f"The row under the header holds units ({units[:60]}), and is passed over.")
        if not (request.input.encoding or re.match("utf|windows-1252", self.encoding or "utf", re.IGNORECASE)):
            note(f"Text was read as {self.encoding}. If its letters look wrong, set input.encoding.")
        if None in results:  # a cut fell inside a quoted cell, or a line is malformed: one reader will tell
            results = on_workers([partial(self._convert_all, request)])
        return super().gather(results, request)

    def places(self, chunks: Sequence[Chunk], rows: Sequence[int]) -> list[str | None]:
        skipped = self.layout.skip_lines if self.layout else 0
        if all(chunk.lines == chunk.rows for chunk in chunks):
            return [f"{self.unit} {skipped + row + 1:,}" for row in rows]
        lines = [line for line, *_ in itertools.islice(self._records(), min(max(rows) + 1, _PLACEABLE_ROWS))]
        return [f"{self.unit} {lines[r] + 1:,}" if r < len(lines) else f"data row {r + 1:,}" for r in rows]

    def open(self) -> IO[bytes]:
        return self.file.open()

    def _text(self, errors: str) -> IO[str]:
        return io.TextIOWrapper(self.open(), self.encoding or "ascii", errors, newline="")

    def _records(self) -> Iterator[Record]:
        """Slowly, with their lines."""
        if layout := self.layout:
            with self._text("replace") as text:
                yield from records(text, layout.skip_lines, layout.delimiter, layout.quoted)

    def _convert_range(self, lo: int, hi: int, request: Request) -> list[Chunk] | None:
        with blaming(self.file), self.open() as stream, suppress(delimited.MalformedError):
            data = self._as_utf8(read_block(stream, lo, hi - lo, b"\n"), self.encoding)
            last = stream.tell() >= self.file.size
            return [self._chunk(data if lo else self._below_header(data), request, last)]
        return None

    def _convert_all(self, request: Request) -> list[Chunk]:
        with blaming(self.file):
            try:
                return list(self._chunks(request))
            except delimited.MalformedError as error:
                fault = self.layout and delimited.find_fault(self._records(), self.layout, self.unit)
                raise InputError(f"{self.file.url}, {fault or error}") from None

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        with self._text(_AS_IS) as text:
            pieces = iter(lambda: (text.read(PIECE_BYTES) + text.readline()).encode(errors=_AS_IS), b"")
            data = self._below_header(self._as_utf8(next(pieces), decoded := self.encoding and "utf-8"))
            for piece in pieces:
                if len(piece) >= PIECE_BYTES:  # a short one joins the last, which then holds the whole footer
                    try:
                        chunk, cut = self._chunk(data, request, False), len(data)
                    except delimited.MalformedError:  # its last row may go on in the next piece
                        chunk = self._chunk(data[: (cut := self._last_row_start(data)) or None], request, False)
                    yield chunk
                    data = data[cut:]
                data += self._as_utf8(piece, decoded)
            yield self._chunk(data, request, True)

    def _last_row_start(self, data: bytes) -> int:
        lines, layout = data.splitlines(keepends=True), self.layout
        rows = records(map(bytes.decode, lines), 0, layout.delimiter, layout.quoted) if layout else ()
        return sum(map(len, lines[: max((start for start, *_ in rows), default=0)]))

    def _as_utf8(self, data: bytes, encoding: str | None) -> bytes:
        try:
            return data if data.isascii() else data.decode(encoding or encoding_of(data)).encode()
        except UnicodeDecodeError as error:
            near = data[max(0, error.start - 20) : error.end + 20].decode(error.encoding, "replace")
            raise InputError(f"{self.file.url} has odd bytes near {near!r}. Set input.encoding.") from None

    def _below_header(self, data: bytes) -> bytes:
        data, lines = data.removeprefix(codecs.BOM_UTF8), self.layout.skip_lines if self.layout else 0
        return data[sum(map(len, data[: 2 * HEAD_BYTES].splitlines(keepends=True)[:lines])) :]

    def _chunk(self, data: bytes, request: Request, last: bool) -> Chunk:
        source, layout, empty = request.input, self.layout, 0
        data = delimited.above_footer(data, layout, source.skip_footer) if layout and last else data
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == 10)) + bool(data)
        if layout is None:
            table, evidence = request.examined(*json_lines.parse(data, request))
        else:
            table, empty = delimited.parse(data, layout, request.wanted, source.null_values)
            if lines > len(table) + empty and source.quoted is None and b'"' in data:
                delimited.refuse_stray_quotes(data, layout)
            evidence = {n: examine(table[n], want, source.date_format) for n, want in request.wanted.items()}
        chunk = held(table, evidence) if request.keeps_text else spilled(table, request.scratch, evidence)
        return replace(chunk, empty_rows=empty, lines=lines)


def open_text(file: File, request: Request) -> TextSource | None:
    with file.open() as stream:
        head, source = stream.read(HEAD_BYTES), request.input
    if b"\0" * 4 in head and not source.encoding:
        raise InputError(f"{file.url} is not a text file. Set input.format to what it is.")
    encoding = source.encoding or (None if head.isascii() and b"\0" not in head else encoding_of(head))
    text = head.decode(encoding or "ascii", "replace")
    layout = detect_layout(text, len(head) < HEAD_BYTES, source, file.url) if file.format == "csv" else None
    if not text.strip() or (file.format == "csv" and layout is None):
        return None
    if file.format == "jsonl" and text.lstrip().startswith("["):
        raise InputError(f"{file.url} is one JSON array. Save it as JSON Lines: one object on each line.")
    splittable = not (file.compression or source.skip_footer) and b"\n" in head and b"\0" not in head
    return TextSource(file, layout.names if layout else None, encoding, splittable, layout)
