"""How a delimited file is laid out: its delimiter and header, from its first lines."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from covey.errors import InputError
from covey.job.source import Input
from covey.sources import header
from covey.sources.cells import MONTH, PLAIN

HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_DETECTION_CHARACTERS = 20_000
_DELIMITERS = [",", ";", "\t", "|"]
MAY_BE_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

csv.field_size_limit(1 << 30)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    quoted: bool
    names: list[str]
    skip_lines: int
    """Lines above the first row of data."""
    plain: dict[str, pa.DataType]
    """Columns that start as plain numbers, which Arrow can parse directly."""
    units: list[str]
    """The row under the header, if it holds those."""
    numbered: bool
    """Whether the first column has numbers and no name, as an index that pandas saved."""


def records(lines: Iterable[str], skip: int, delimiter: str, quoted: bool) -> Iterator[header.Record]:
    """The rows below the first `skip` lines that aren't blank."""
    lines = itertools.islice(lines, skip, None)
    if delimiter == " ":  # NumPy writes a header as a comment
        lines = (" ".join(line.removeprefix("# ").split()) for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader, before = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting), skip
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield before, skip + reader.line_num, cells
        before = skip + reader.line_num


def detect_layout(head: str, whole: bool, source: Input, where: str) -> Layout | None:
    """None for a file with nothing in it. `whole`: `head` is all of it."""
    skip, delimiter, quoted = source.skip_rows or 0, source.delimiter, source.quoted is not False
    lines = list(itertools.islice(io.StringIO(head.lstrip("\ufeff"), newline=""), 10 * _HEAD_ROWS + skip))
    if not whole and len(lines := lines[:-1]) < 2:
        raise InputError(f"{where}: its lines are longer than {HEAD_BYTES // 2:,} bytes. Use Parquet.")
    if not "".join(lines[skip:]).strip():
        return None
    if hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):  # Excel's note to itself
        delimiter, skip = delimiter or hint[1], max(skip, 1)
    delimiter = delimiter or _detect_delimiter(lines[skip:])
    if not (rows := list(itertools.islice(records(lines, skip, delimiter, quoted), _HEAD_ROWS))):
        return None
    rows = rows[: max(3, 100_000 // len(rows[-1][2]))]
    width = Counter(len(cells) for _, _, cells in rows[len(rows) // 2 :]).most_common(1)[0][0]
    top = 0 if source.skip_rows is not None else header.first_table_row(rows, width)

    def is_short(row: header.Record) -> bool:  # R leaves the row names' cell out of its header, and quotes it
        return len(row[2]) == width - 1 and (source.header or (source.header, lines[row[0]][0]) == (None, '"'))

    top += len(rows) > top + 1 and is_short(rows[top])
    (start, end, first), below = rows[top], [row for row in rows[top + 1 :] if len(row[2]) == width]
    body, above = [cells for *_, cells in below], rows[top - 1] if top else None
    short = above and is_short(above) and len({cells[0] for cells in body}) == len(body)
    named = header.is_header(first, body, source, where) if source.header is None or short else source.header
    if above and short and not (named and (width == 2 or any(header.are_numbers(body[0] if body else [])))):
        named, end, first, body, below = True, start, ["", *above[2]], [first, *body], []
    elif above and ((not named and source.header is None) or (source.skip_rows is not None)):
        header.refuse_doubtful_title(above, width, delimiter, where)
    units = body.pop(0) if named and below and header.is_units(body[0], body[1:], source) else []
    names = [name if named and name else f"column_{i}" for i, name in enumerate(first, 1)]
    columns = dict(zip(names, header.filled_columns(body, source), strict=False))
    plain = {name: type_ for name, cells in columns.items() if (type_ := _plain_type(cells, delimiter, source))}
    if any(re.fullmatch(r"[\d.]+,\d\d?", cell) for cells in body for cell in cells):
        plain = {}  # decimal commas: 1.234 elsewhere is then no plain number
    numbered = named and not first[0] and width > 1 and all(header.are_numbers(columns.get(names[0], [])))
    skip = below[0][1] if units else end if named else start
    return Layout(delimiter, quoted, names, skip, plain, units, numbered)


def _detect_delimiter(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()][:_HEAD_ROWS]
    count = max(3, _DETECTION_CHARACTERS // max(map(len, filled)))
    # One that cuts every line alike, the first too, outranks one that is merely common within a cell.
    even = [mark for mark in _DELIMITERS if mark in filled[0] and len({x.count(mark) for x in filled}) == 1]
    if len(even) == 1 and not any('"' in line for line in filled[1:]):
        return even[0]
    from clevercsv import Detector  # slow, to import and to run

    dialect = Detector().detect("".join(filled[:count]), delimiters=even or _DELIMITERS)
    if dialect and dialect.delimiter and sum(dialect.delimiter in line for line in filled) > len(filled) / 4:
        return dialect.delimiter
    # Spaces separate numbers, but never the words of a single column of text.
    cells = filled[-1].split()
    return " " if len(cells) > 1 and sum(header.are_numbers(cells)) >= max(2, len(cells) - 1) else ","


def _plain_type(cells: list[str], delimiter: str, source: Input) -> pa.DataType | None:
    if not cells or not all(re.match(PLAIN, cell) for cell in cells) or re.match(MONTH, cells[0]):
        return None
    if all(cell.lstrip("-").isdecimal() for cell in cells):  # of one width, they may be codes: 02134 may follow
        least, most = min(map(len, cells)), max(map(len, cells))
        return None if least == most > 3 else pa.int32() if most < 5 else pa.int64()
    pointed = delimiter == "," or any("." in cell and not MAY_BE_GROUPED.fullmatch(cell) for cell in cells)
    return pa.float64() if pointed and source.decimal != "," else None
