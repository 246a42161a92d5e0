"""Parsing one piece of delimited text."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from covey.sources.cells import USUAL_NULLS, Want, tidy
from covey.sources.layout import Layout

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
    for column in table.columns if len(layout.names) > 1 else ():
        breaks, marks = (pc.count_substring(column, mark) for mark in ("\n", layout.delimiter))
        suspect = pc.and_(pc.greater(breaks, 0), pc.equal(marks, pc.multiply(breaks, len(layout.names) - 1)))
        for row in table.filter(suspect).to_pylist():
            if swallows_rows([cell or "" for cell in row.values()], layout):
                raise MalformedError("a quoted cell takes in other rows. Set input.quoted.")


def swallows_rows(cells: list[str], layout: Layout) -> bool:
    """Whether each line of a row would be a row by itself, with numbers where the table has them."""
    lines = [line.split(layout.delimiter) for line in layout.delimiter.join(cells).split("\n")]
    if len(layout.names) == 1 or any(len(line) != len(layout.names) for line in lines):
        return False
    numbers = [
        cell for line in lines for name, cell in zip(layout.names, line, strict=True) if name in layout.plain
    ]
    fitting = sum(bool(re.fullmatch(r"[-+\d.eE\s]*|NA", cell)) for cell in numbers)
    return fitting > 0.9 * len(numbers) if numbers else layout.delimiter == "\t" or len(lines) > 2


def above_footer(data: bytes, layout: Layout, lines: int | None) -> bytes:
    """Without the last `lines` that aren't blank. A row of totals would pass for one huge outlier."""
    blank = f"\r\n \t{layout.delimiter}".encode()

    def last_line(end: int) -> int:
        return data.rfind(b"\n", 0, len(data[:end].rstrip(blank))) + 1

    end = len(data)
    for _ in range(lines or 0):
        end = last_line(end)
    if lines is None and _TOTAL.match(footer := data[last_line(end) :].strip(blank)):
        raise MalformedError(
            f"last line: {footer.decode()[:60]!r} looks like a row of totals. "
            "Set input.skip_footer to 1 to leave it out, or to 0 if it is data."
        )
    return data[:end]


def _read(data: bytes, layout: Layout, types: dict[str, pa.DataType], null_values: Sequence[str]) -> pa.Table:
    # Arrow meets this row, of a cell too many, only if the last real row is complete.
    end, skipped = "\0" + layout.delimiter * len(layout.names), set()

    def skip_if_blank(row: pa.csv.InvalidRow) -> str:
        skipped.add(row.text)
        return "error" if row.text != end and row.text.strip(layout.delimiter + ' \t"\x1a') else "skip"

    quoted = layout.quoted and b'"' in data
    table = pa.csv.read_csv(
        pa.py_buffer(data + f"\n{end}\n".encode() if quoted else data or b"\n"),
        pa.csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=1 << 22),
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
        raise MalformedError(
            "a quote opens a cell and is never closed. Close it, or set input.quoted to false."
        )
    return pa.table([c if pa.types.is_primitive(c.type) else tidy(c) for c in table.columns], table.schema)


def _without_listed(table: pa.Table, wanted: Mapping[str, Want], null_values: Sequence[str]) -> pa.Table:
    listed = [
        n for n in wanted if null_values and wanted[n] != "id" and not pa.types.is_primitive(table[n].type)
    ]
    return pa.table({name: table[name] for name in wanted} | {n: tidy(table[n], null_values) for n in listed})


def _blank(table: pa.Table) -> pa.ChunkedArray:
    return reduce(pc.and_, map(pc.is_null, table.columns))
