"""How a delimited file is laid out: its encoding, delimiter and header, from its first lines."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from dataclasses import dataclass

import charset_normalizer
import pyarrow as pa

from covey.errors import InputError
from covey.job.source import Input
from covey.sources.cells import CODE
from covey.sources.header import (
    Record,
    are_numbers,
    filled_columns,
    first_table_row,
    is_header,
    refuse_doubtful_title,
)

HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_DETECTION_CHARACTERS = 20_000
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]
_DELIMITERS = [",", ";", "\t", "|"]
_PLAIN = r"-?\d*\.?\d+(?:[eE][-+]?\d+)?"

csv.field_size_limit(1 << 30)


@dataclass(frozen=True)
class Layout:
    encoding: str | None
    """None: the head is ASCII, which leaves the rest open."""
    delimiter: str
    names: list[str]
    skip_lines: int
    """Lines above the first row of data."""
    plain: dict[str, pa.DataType]
    """Columns that start as plain numbers, which Arrow can parse directly."""
    floors: dict[str, int]
    """For those that start at one width, of four digits or more: a smaller value may have lost its zeros."""


def detect_encoding(data: bytes) -> str:
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    return match.encoding if match else "utf_8"


def head_encoding(head: bytes, source: Input, where: str) -> str | None:
    if source.encoding:
        try:
            return codecs.lookup(source.encoding).name
        except LookupError:
            raise InputError(f'input.encoding: "{source.encoding}" is no known encoding.') from None
    if b"\0" * 4 in head:
        raise InputError(f"{where} is not a text file. Set input.format to what it is.")
    cut = len(head) == HEAD_BYTES and b"\0" not in head  # the last line may end inside a character
    encoding = detect_encoding(head[: head.rfind(b"\n")] if cut else head)
    return None if encoding == "ascii" else encoding


def detect_layout(head: bytes, source: Input, where: str) -> Layout | None:
    """None for a file with nothing in it."""
    encoding = head_encoding(head, source, where)
    text = head.decode(encoding or "utf_8", "replace").lstrip("\ufeff")
    lines = list(itertools.islice(io.StringIO(text, newline=""), 10 * _HEAD_ROWS + (source.skip_rows or 0)))
    if len(head) == HEAD_BYTES:
        lines = lines[:-1]
        if len(lines) < 2:
            raise InputError(f"{where}: its lines are longer than {HEAD_BYTES // 2:,} bytes. Use Parquet.")
    skip = source.skip_rows or 0
    if not "".join(lines[skip:]).strip():
        return None
    delimiter = source.delimiter
    if hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):  # Excel's note to itself
        delimiter, skip = delimiter or hint[1], max(skip, 1)
    delimiter = delimiter or _detect_delimiter(lines[skip:])
    rows = _records(lines, skip, delimiter)
    if not rows:
        return None
    width = Counter(len(cells) for _, _, cells in rows[len(rows) // 2 :]).most_common(1)[0][0]
    top = 0 if source.skip_rows is not None else first_table_row(rows, width)
    (first_line, last_line, first), body = (
        rows[top],
        [cells for *_, cells in rows[top + 1 :] if len(cells) == width],
    )
    header = is_header(first, body, source, where) if source.header is None else source.header
    if top and not header and source.header is None:
        refuse_doubtful_title(rows[top - 1], width, delimiter, where)
    names = [name if header and name else f"column_{i}" for i, name in enumerate(first, 1)]
    plain = _plain_columns(names, body, delimiter, source)
    widths = {
        name: set(map(len, cells)) for name, cells in zip(names, filled_columns(body, source), strict=False)
    }
    floors = {
        name: 10 ** (max(widths[name]) - 1)
        for name in plain
        if plain[name] == pa.int64() and len(widths[name]) == 1 and max(widths[name]) > 3
    }
    return Layout(encoding, delimiter, names, last_line if header else first_line, plain, floors)


def single_spaced(line: str) -> str:
    return " ".join(line.removeprefix("# ").split())  # NumPy writes a header as a comment


def _detect_delimiter(lines: list[str]) -> str:
    from clevercsv import Detector  # slow to import, and needed for text alone

    filled = [line for line in lines if line.strip()][:_HEAD_ROWS]
    count = max(3, _DETECTION_CHARACTERS // max(map(len, filled)))
    # One that cuts every line alike, the first too, outranks one that is merely common within a cell.
    even = [
        mark for mark in _DELIMITERS if {line.count(mark) for line in filled} == {filled[0].count(mark) or -1}
    ]
    dialect = Detector().detect("".join(filled[:count]), delimiters=even or _DELIMITERS)
    if dialect and dialect.delimiter and sum(dialect.delimiter in line for line in filled) > len(filled) / 4:
        return dialect.delimiter
    # Spaces separate numbers, but never the words of a single column of text.
    cells = filled[-1].split()
    return " " if len(cells) > 1 and sum(are_numbers(cells)) >= max(2, len(cells) - 1) else ","


def _records(lines: list[str], skip: int, delimiter: str) -> list[Record]:
    """The first rows that aren't blank."""
    source = map(single_spaced, lines[skip:]) if delimiter == " " else lines[skip:]
    reader, rows, before = csv.reader(source, delimiter=delimiter, skipinitialspace=True), [], skip
    for cells in reader:
        if any(cell.strip() for cell in cells):
            rows.append((before, skip + reader.line_num, [cell.strip() for cell in cells]))
        before = skip + reader.line_num
    return rows[: max(3, min(_HEAD_ROWS, 100_000 // len(rows[-1][2])))] if rows else []


def _plain_columns(
    names: list[str], body: list[list[str]], delimiter: str, source: Input
) -> dict[str, pa.DataType]:
    if source.decimal == "," or (delimiter == ";" and source.decimal is None):
        return {}
    plain = {}
    for name, cells in zip(names, filled_columns(body, source), strict=False):
        if any(re.fullmatch(r"[\d.]+,\d+", cell) for cell in cells):
            return {}  # decimal commas: 1.234 elsewhere is then no plain number
        if cells and all(re.fullmatch(_PLAIN, cell) and not re.match(CODE, cell) for cell in cells):
            whole = all(cell.lstrip("-").isdecimal() for cell in cells)
            plain[name] = pa.int64() if whole else pa.float64()
    return plain
