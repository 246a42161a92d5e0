"""Delimited text, spreadsheets and JSON Lines: cut into pieces at line ends, parsed once, kept in scratch."""

import codecs
import io
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import pyarrow as pa

from clustering.blocks import spans
from covey.errors import InputError
from covey.job.source import Input
from covey.sources import delimited, json_lines
from covey.sources.cells import examine
from covey.sources.chunks import Chunk, Request, reading, spilled
from covey.sources.files import File
from covey.sources.layout import HEAD_BYTES, Layout, detect_encoding, detect_layout, head_encoding

PIECE_BYTES = 1 << 24
_SMALLEST_PIECE = 1 << 22
_WANTED_PIECES = 8
_PLACEABLE_ROWS = 3_000_000  # finding a later row's line would take over ten seconds


@dataclass(frozen=True)
class TextReader:
    file: File
    encoding: str | None
    splittable: bool
    """Whether a worker can start at any line. Otherwise one task reads the file from end to end."""
    layout: Layout | None = None
    """None for JSON Lines."""
    content: bytes | None = None
    """A spreadsheet's cells, as text."""

    @property
    def names(self) -> list[str] | None:
        return self.layout.names if self.layout else None

    def parts(self, request: Request) -> list[Chunk | Callable[[], list[Chunk] | None]]:
        if not self.splittable or self.file.size <= _SMALLEST_PIECE:
            return [partial(self._convert_all, request)]
        size = min(PIECE_BYTES, max(_SMALLEST_PIECE, -(-self.file.size // _WANTED_PIECES)))
        return [partial(self._convert_range, lo, hi, request) for lo, hi in spans(self.file.size, size)]

    def place(self, row: int) -> str:
        if self.layout and row < _PLACEABLE_ROWS:
            with self._text() as text:
                for line, _ in itertools.islice(delimited.records(text, self.layout), row, None):
                    return f"{self.file.url}, {'row' if self.content else 'line'} {line:,}"
        return f"{self.file.url}, data row {row + 1:,}"

    def _bytes(self) -> IO[bytes]:
        return self.file.open() if self.content is None else io.BytesIO(self.content)

    def _text(self) -> IO[str]:
        return io.TextIOWrapper(self._bytes(), self.encoding or "utf_8", "replace", newline="")

    def _convert_range(self, lo: int, hi: int, request: Request) -> list[Chunk] | None:
        """The lines that start after byte `lo`, up to and at `hi`."""
        with reading(self.file):
            with self._bytes() as stream:
                stream.seek(lo)
                start = lo + (len(stream.readline()) if lo else 0)
                data = stream.read(hi - start) + stream.readline() if start <= hi else b""
                last = stream.tell() >= self.file.size
            if self._ends_in_quotes(data):
                return None
            data = self._as_utf8(data)
            try:
                return [self._chunk(data, request, not lo, last)]
            except delimited.MalformedError:
                return None  # cut inside a quoted cell, or malformed indeed: reading it whole will tell

    def _convert_all(self, request: Request) -> list[Chunk]:
        with reading(self.file):
            try:
                return [
                    self._chunk(data, request, not i, last) for i, (data, last) in enumerate(self._pieces())
                ]
            except delimited.MalformedError as error:
                with self._text() as text:
                    fault = self.layout and delimited.find_fault(text, self.layout)
                raise InputError(f"{self.file.url}, {fault or error}") from None

    def _pieces(self) -> Iterator[tuple[bytes, bool]]:
        """Whole rows as UTF-8, and whether they are the last."""
        wide = self.encoding is not None and "\n".encode(self.encoding) != b"\n"
        with self._bytes() as raw:
            stream = (
                pa.transcoding_input_stream(pa.PythonFile(raw, "r"), self.encoding, "utf-8") if wide else raw
            )
            held = b""
            for fresh in itertools.chain(iter(partial(stream.read, PIECE_BYTES), b""), [b""]):
                # Cut only what has a full piece behind it, so that the last holds the whole footer.
                cut = self._last_row_end(held) if len(fresh) == PIECE_BYTES else 0 if fresh else len(held)
                if cut:
                    yield held[:cut] if wide else self._as_utf8(held[:cut]), not fresh
                held = held[cut:] + fresh

    def _last_row_end(self, data: bytes) -> int:
        cut = data.rfind(b"\n") + 1
        quotes = data.count(b'"', 0, cut) if self.layout else 0
        while quotes % 2:
            cut, later = data.rfind(b"\n", 0, cut - 1) + 1, cut
            quotes -= data.count(b'"', cut, later)
        return cut

    def _ends_in_quotes(self, data: bytes) -> bool:
        return self.layout is not None and b'"' in data and data.count(b'"') % 2 == 1

    def _as_utf8(self, data: bytes) -> bytes:
        if data.isascii():
            return data
        encoding = self.encoding or detect_encoding(data)
        try:
            return data.decode(encoding).encode()
        except UnicodeDecodeError as error:
            near = data[max(0, error.start - 20) : error.end + 20].decode(encoding, "replace")
            raise InputError(
                f"{self.file.url} is not {encoding} text near {near!r}. Set input.encoding."
            ) from None

    def _below_header(self, data: bytes) -> bytes:
        data = data.removeprefix(codecs.BOM_UTF8)
        skipped = data[: 2 * HEAD_BYTES].splitlines(keepends=True)[
            : self.layout.skip_lines if self.layout else 0
        ]
        return data[sum(map(len, skipped)) :]

    def _chunk(self, data: bytes, request: Request, first: bool, last: bool) -> Chunk:
        source, data = request.source, self._below_header(data) if first else data
        wanted, empty = request.wanted, 0
        if self.layout is None:
            table, wanted = json_lines.parse(data, request)
        else:
            data = delimited.above_footer(data, self.layout, source.skip_footer) if last else data
            if self._ends_in_quotes(data) and delimited.has_open_quote(data, self.layout):
                raise InputError(
                    f"{self.file.url}: a quote opens a cell and is never closed. Close or remove it."
                )
            table, empty = delimited.parse(data, self.layout, request.wanted, source.null_values)
        evidence = {name: examine(table[name], want, source.date_format) for name, want in wanted.items()}
        return replace(spilled(table, request.scratch, evidence), empty_rows=empty)


def open_text(file: File, source: Input) -> TextReader | None:
    with file.open() as stream:
        head = stream.read(HEAD_BYTES)
    layout = detect_layout(head, source, file.url) if file.format == "csv" else None
    if not head.strip() or (file.format == "csv" and layout is None):
        return None
    encoding = layout.encoding if layout else head_encoding(head, source, file.url)
    if file.format == "jsonl" and head.lstrip().startswith(b"["):
        raise InputError(f"{file.url} is one JSON array. Save it as JSON Lines: one object on each line.")
    splittable = not (file.compression or source.skip_footer) and b"\n" in head and b"\0" not in head
    return TextReader(file, encoding, splittable, layout)


def open_sheet(file: File, source: Input) -> TextReader | None:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with file.open() as stream:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if source.sheet is not None:
        names = [name for name in book.sheet_names if name.casefold() == source.sheet.casefold()]
    sheets = [
        sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height
    ]
    if len(sheets) > 1:  # a single column beside a table is a note
        sheets = [sheet for sheet in sheets if sheet.width > 1]
    if len(sheets) != 1:
        raise InputError(
            f"{file.url} has the sheets {', '.join(book.sheet_names)}. Set input.sheet to one with data."
        )
    content = delimited.sheet_as_text(sheets[0].to_python(skip_empty_area=False))
    settled = source.model_copy(update={"delimiter": ",", "encoding": "utf-8"})
    layout = detect_layout(content[:HEAD_BYTES], settled, file.url)
    return TextReader(file, "utf_8", False, layout, content) if layout else None
