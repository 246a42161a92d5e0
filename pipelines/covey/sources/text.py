"""Delimited text and JSON Lines: cut into pieces at line ends, parsed once, kept in scratch."""

import codecs
import io
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, ClassVar

import numpy as np

from clustering.blocks import spans
from covey.errors import InputError
from covey.notes import note
from covey.sources import delimited, json_lines
from covey.sources.cells import examine
from covey.sources.chunks import Chunk, Part, Request, Source, blaming, on_workers, spilled
from covey.sources.files import File
from covey.sources.header import Record
from covey.sources.layout import HEAD_BYTES, Layout, detect_layout, records

PIECE_BYTES = 1 << 24
_SMALLEST_PIECE = 1 << 22
_WANTED_PIECES = 8
_PLACEABLE_ROWS = 500_000  # where rows aren't lines, finding a later one would take seconds
_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][@-~\x80-\xff]*")


def encoding_of(data: bytes) -> str:
    """Judged by the words that aren't ASCII, which a table's digits would drown."""
    import chardet

    start = max(0, int(np.argmax(np.frombuffer(data, np.uint8) > 127)) - 20)
    words = b" ".join(dict.fromkeys(_WORD.findall(data, start, start + HEAD_BYTES)))
    return chardet.detect(data if b"\0" in data else words, prefer_superset=True)["encoding"] or "utf-8"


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
        size = min(PIECE_BYTES, max(_SMALLEST_PIECE, -(-self.file.size // _WANTED_PIECES)))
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
        """The lines that start after byte `lo`, up to and at `hi`."""
        with blaming(self.file), self.open() as stream:
            stream.seek(lo)
            start = lo + (len(stream.readline()) if lo else 0)
            stream.seek(max(start, hi))
            end = hi + len(stream.readline()) if start <= hi else start
            stream.seek(start)
            data = self._as_utf8(stream.read(end - start), self.encoding)
            try:
                return [self._chunk(data if lo else self._below_header(data), request, end >= self.file.size)]
            except delimited.MalformedError:
                return None

    def _convert_all(self, request: Request) -> list[Chunk]:
        chunks, rest = [], b""
        with blaming(self.file):
            for i, (data, last) in enumerate(self._pieces()):
                data, rest = rest + data if i else self._below_header(data), b""
                while True:
                    try:
                        chunks.append(self._chunk(data, request, last))
                        break
                    except delimited.MalformedError as error:
                        if last or rest or not (cut := self._last_row_start(data)):
                            fault = self.layout and delimited.find_fault(
                                self._records(), self.layout, self.unit
                            )
                            raise InputError(f"{self.file.url}, {fault or error}") from None
                        data, rest = data[:cut], data[cut:]  # that row may go on in the next piece
        return chunks

    def _pieces(self) -> Iterator[tuple[bytes, bool]]:
        """Whole lines as UTF-8, and whether they are the last. Those hold the whole footer."""
        with self._text("surrogateescape") as text:
            held, fresh = "", text.read(PIECE_BYTES) + text.readline()
            while fresh:
                held, fresh = held + fresh, text.read(PIECE_BYTES) + text.readline()
                if not 0 < len(fresh) < PIECE_BYTES:
                    yield (
                        self._as_utf8(held.encode(errors="surrogateescape"), self.encoding and "utf-8"),
                        not fresh,
                    )
                    held = ""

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
        return replace(spilled(table, request.scratch, evidence), empty_rows=empty, lines=lines)


def open_text(file: File, request: Request) -> TextSource | None:
    with file.open() as stream:
        head, source = stream.read(HEAD_BYTES), request.input
    if b"\0" * 4 in head and not source.encoding:
        raise InputError(f"{file.url} is not a text file. Set input.format to what it is.")
    encoding = source.encoding or (None if head.isascii() and b"\0" not in head else encoding_of(head))
    try:
        text = head.decode(encoding or "ascii", "replace")
    except LookupError:
        raise InputError(f'input.encoding: "{encoding}" is no known encoding.') from None
    layout = detect_layout(text, len(head) < HEAD_BYTES, source, file.url) if file.format == "csv" else None
    if not text.strip() or (file.format == "csv" and layout is None):
        return None
    if file.format == "jsonl" and text.lstrip().startswith("["):
        raise InputError(f"{file.url} is one JSON array. Save it as JSON Lines: one object on each line.")
    splittable = not (file.compression or source.skip_footer) and b"\n" in head and b"\0" not in head
    return TextSource(file, layout.names if layout else None, encoding, splittable, layout)
