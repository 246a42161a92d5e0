"""Parsing one piece of delimited text."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from covey.sources.cells import USUAL_NULLS, Want, tidy
from covey.sources.layout import Layout, single_spaced

_NULL_SPELLINGS = sorted({*USUAL_NULLS, *(text.upper() for text in USUAL_NULLS), "NaN", "None", "Null", ""})


_TOTAL = re.compile(rb'"?(grand )?totals?:?"? *[,;|\t]', re.IGNORECASE)


class MalformedError(Exception):
    """The piece is no table of the layout's width."""


def parse(
    data: bytes, layout: Layout, wanted: Mapping[str, Want], null_values: Sequence[str]
) -> tuple[pa.Table, int]:
    """The wanted columns (plain numbers as numbers, all else as tidy text), and the count of empty rows."""
    if layout.delimiter == " ":
        data = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", data))
    elif (layout.delimiter + ' "').encode() in data[:10_000]:  # a stray space would hide the quote
        quoted_cell = f'(?m)(?:^|(?<={re.escape(layout.delimiter)})) *("(?:[^"]|"")*+")'
        data = re.sub(quoted_cell.encode(), rb"\1", data)
    types = {name: pa.string() for name in wanted}
    types |= {name: type_ for name, type_ in layout.plain.items() if wanted.get(name) in ("auto", "number")}
    # Whole numbers at the top of a file may go on with fractions; anything else may be anywhere.
    widened = {name: pa.float64() if type_ == pa.int64() else type_ for name, type_ in types.items()}
    for attempt in (types, widened) if widened != types else (types,):
        try:
            table = _read(data, layout, attempt, null_values)
        except pa.ArrowInvalid:
            continue
        if not any(column.null_count == 0 for column in table.columns) and _blank(table).true_count:
            break  # only the other columns can tell a blank row from a row of missing values
        if _may_have_lost_zeros(table, data, layout, wanted):
            break
        return _without_listed(table, wanted, null_values), 0
    try:
        table = _read(data, layout, dict.fromkeys(layout.names, pa.string()), null_values)
    except pa.ArrowInvalid as error:
        raise MalformedError(str(error)) from None
    filled = table.filter(pc.invert(_blank(table)))
    return _without_listed(filled, wanted, null_values), len(table) - len(filled)


def _may_have_lost_zeros(table: pa.Table, data: bytes, layout: Layout, wanted: Mapping[str, Want]) -> bool:
    floors = {name: floor for name, floor in layout.floors.items() if wanted.get(name) == "auto"}
    if not any(pc.any(pc.less(table[name], floor)).as_py() for name, floor in floors.items()):
        return False
    code = f'(^|[\r\n"{re.escape(layout.delimiter)}]) *0[0-9]{{3}}'
    return pc.match_substring_regex(pa.array([data], pa.large_binary()), code)[0].as_py()


def _without_listed(table: pa.Table, wanted: Mapping[str, Want], null_values: Sequence[str]) -> pa.Table:
    columns = {name: table[name] for name in wanted}
    for name, column in columns.items():
        if null_values and column.type == pa.string() and wanted[name] != "id":
            columns[name] = tidy(column, null_values)
    return pa.table(columns)


def records(text: IO[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and cells, slowly: for placing an error."""
    lines = itertools.islice(text, layout.skip_lines, None)
    spaced = map(single_spaced, lines) if layout.delimiter == " " else lines
    reader, line = csv.reader(spaced, delimiter=layout.delimiter, skipinitialspace=True), layout.skip_lines + 1
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield line, cells
        line = layout.skip_lines + reader.line_num + 1


def find_fault(text: IO[str], layout: Layout) -> str | None:
    """The first row that doesn't fit the layout, in words."""
    for line, cells in records(text, layout):
        if len(cells) != len(layout.names):
            return (
                f"line {line:,}: {len(cells)} cells, where the table has {len(layout.names)} "
                f"({layout.delimiter.join(cells)[:60]!r}). Correct the line, or set input.delimiter "
                f"(now {layout.delimiter!r}), input.skip_rows or input.skip_footer."
            )
    return None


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


def has_open_quote(data: bytes, layout: Layout) -> bool:
    """Whether a quoted cell runs on to the end, and so swallows the rows below it."""
    text = io.StringIO(data.decode() + "\n\n", newline="")
    *_, last = csv.reader(text, delimiter=layout.delimiter, skipinitialspace=True)
    return bool(last)


def sheet_as_text(rows: Sequence[Sequence[object]]) -> bytes:
    """A spreadsheet's cells as comma-separated text, so that titles and odd cells are handled alike."""
    text = io.StringIO()
    whole = ([int(c) if isinstance(c, float) and c.is_integer() else c for c in row] for row in rows)
    csv.writer(text).writerows(whole)
    return text.getvalue().encode()


def _read(
    data: bytes,
    layout: Layout,
    types: dict[str, pa.DataType],
    null_values: Sequence[str],
) -> pa.Table:
    def skip_if_blank(row: pa.csv.InvalidRow) -> str:
        return "error" if row.text.strip(layout.delimiter + ' \t"\x1a') else "skip"

    quoted = b'"' in data
    table = pa.csv.read_csv(
        pa.py_buffer(data or b"\n"),
        pa.csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=1 << 22),
        pa.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=quoted, invalid_row_handler=skip_if_blank
        ),
        pa.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[*_NULL_SPELLINGS, *null_values]
        ),
    )
    columns = (tidy(column, ()) if column.type == pa.string() else column for column in table.columns)
    return pa.table(list(columns), table.schema)


def _blank(table: pa.Table) -> pa.BooleanArray:
    blank = pc.is_null(table.column(0))
    for column in table.columns[1:]:
        blank = pc.and_(blank, pc.is_null(column))
    return blank.combine_chunks()
