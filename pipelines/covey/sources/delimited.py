"""Parsing one piece of delimited text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from covey.sources.cells import USUAL_NULLS, Want, tidy
from covey.sources.header import Record
from covey.sources.layout import HEAD_BYTES, Layout

_NULL_SPELLINGS = sorted({*USUAL_NULLS, *(text.upper() for text in USUAL_NULLS), "NaN", "None", "Null", ""})
_TOTAL = re.compile(rb'"?(grand )?totals?:?"? *[,;|\t]', re.IGNORECASE)
_CODED = pa.dictionary(pa.int32(), pa.string())  # so that each distinct cell is examined and converted once


class MalformedError(Exception):
    """The piece is no table of the layout's width, or ends inside a quoted cell."""


def parse(
    data: bytes, layout: Layout, wanted: Mapping[str, Want], null_values: Sequence[str]
) -> tuple[pa.Table, int]:
    """The wanted columns (plain numbers as numbers, all else as tidy text), and the count of empty rows."""
    if layout.delimiter == " ":
        data = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", data))
    elif layout.quoted and (layout.delimiter + ' "').encode() in data[:10_000]:  # a space would hide the quote
        quoted_cell = f'(?m)(?:^|(?<={re.escape(layout.delimiter)})) *("(?:[^"]|"")*+")'
        data = re.sub(quoted_cell.encode(), rb"\1", data)
    texts = {name: pa.string() if wanted.get(name) in ("id", "text") else _CODED for name in layout.names}
    plain = {n: type_ for n, type_ in layout.plain.items() if wanted.get(n) in ("auto", "queried", "number")}
    # Whole numbers at the top of a file may go on with fractions; anything else may be anywhere.
    for numbers in [plain, dict.fromkeys(plain, pa.float64())][: 1 + (layout.delimiter == ",")]:
        try:
            table = _read(data, layout, {name: numbers.get(name, texts[name]) for name in wanted}, null_values)
        except pa.ArrowInvalid:
            continue
        if any(column.null_count == 0 for column in table.columns) or not pc.any(_blank(table)).as_py():
            return _without_listed(table, wanted, null_values), 0
        break  # only the other columns can tell a blank row from a row of missing values
    try:
        table = _read(data, layout, texts, null_values)
    except pa.ArrowInvalid as error:
        raise MalformedError(str(error)) from None
    filled = table.filter(pc.invert(_blank(table)))
    return _without_listed(filled, wanted, null_values), len(table) - len(filled)


def refuse_stray_quotes(data: bytes, layout: Layout) -> None:
    """An inch mark that starts a cell, and another further down, enclose the rows between them."""
    table = _read(data, layout, dict.fromkeys(layout.names, pa.string()), ())
    for column in table.columns:
        breaks, marks = (pc.count_substring(column, mark) for mark in ("\n", layout.delimiter))
        suspect = pc.and_(pc.greater(marks, 0), pc.equal(marks, pc.multiply(breaks, len(layout.names) - 1)))
        if any(_holds_rows(row.values(), layout) for row in table.filter(suspect).to_pylist()):
            raise MalformedError("a quoted cell takes in other rows. Set input.quoted.")


def _holds_rows(cells: Iterable[str | None], layout: Layout) -> bool:
    """Whether each line of a row would be a row by itself, with numbers where the table has them."""
    lines = [line.split(layout.delimiter) for line in layout.delimiter.join(c or "" for c in cells).split("\n")]
    if len(lines) == 1 or {len(line) for line in lines} != {len(layout.names)}:
        return False
    numbers = [line[i] for i, name in enumerate(layout.names) if name in layout.plain for line in lines]
    fitting = sum(bool(re.fullmatch(r"[-+\d.eE\s]*|NA", cell)) for cell in numbers)
    return fitting > 0.9 * len(numbers) if numbers else layout.delimiter == "\t" or len(lines) > 2


def find_fault(rows: Iterable[Record], layout: Layout, unit: str) -> str | None:
    """The first row that doesn't fit the layout, in words."""
    for before, end, cells in rows:
        if _holds_rows(cells, layout):
            fault = f"line {before + 1:,}: a quote is never closed on its line, and runs on to line {end:,}."
            return f"{fault} Remove the quote, or set input.quoted (false if quotes are text)."
        if len(cells) != len(layout.names):
            return (
                f"{unit} {before + 1:,}: {len(cells)} cells, where the table has {len(layout.names)} "
                f"({layout.delimiter.join(cells)[:60]!r}). Correct it, or set input.delimiter (now "
                f"{layout.delimiter!r}), input.quoted, input.skip_rows or input.skip_footer."
            )
    return None


def above_footer(data: bytes, layout: Layout, lines: int | None) -> bytes:
    """Without the last `lines` that aren't blank."""
    blank = f"\r\n \t{layout.delimiter}".encode()
    footer = data[-HEAD_BYTES:].rstrip(blank).rpartition(b"\n")[2].strip(blank)
    if lines is None and _TOTAL.match(footer):
        fix = "Set input.skip_footer to 1 to leave it out, or to 0 if it is data."
        raise MalformedError(f"last line: {footer.decode()[:60]!r} looks like a row of totals. {fix}")
    for _ in range(lines or 0):
        data = data[: data.rstrip(blank).rfind(b"\n") + 1]
    return data


def _read(data: bytes, layout: Layout, types: dict[str, pa.DataType], null_values: Sequence[str]) -> pa.Table:
    # Arrow meets this row, of a cell too many, only if the last real row is complete.
    end, skipped = "\0" + layout.delimiter * len(layout.names), set()

    def skip_if_blank(row: pa.csv.InvalidRow) -> str:
        skipped.add(row.text)
        return "error" if row.text != end and row.text.strip(layout.delimiter + ' \t"\x1a') else "skip"

    quoted = layout.quoted and b'"' in data
    table = pa.csv.read_csv(
        pa.py_buffer(data + f"\n{end}\n".encode() if quoted else data or b"\n"),
        pa.csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=1 << 23),
        pa.csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char=quoted and '"',
            newlines_in_values=quoted,
            invalid_row_handler=skip_if_blank,
        ),
        pa.csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            include_columns=list(types),
            null_values=[*_NULL_SPELLINGS, *null_values],
        ),
    )
    if quoted and end not in skipped:
        raise MalformedError("a quote is never closed. Close it, or set input.quoted to false.")
    return pa.table(list(map(tidy, table.columns)), table.schema)


def _without_listed(table: pa.Table, wanted: Mapping[str, Want], null_values: Sequence[str]) -> pa.Table:
    listed = (name for name, want in wanted.items() if null_values and want != "id")
    return pa.table({name: table[name] for name in wanted} | {n: tidy(table[n], null_values) for n in listed})


def _blank(table: pa.Table) -> pa.ChunkedArray:
    return reduce(pc.and_, map(pc.is_null, table.columns))
