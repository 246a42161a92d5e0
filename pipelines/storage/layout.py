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
import pyarrow.compute as pc

from pipelines.errors import InputError
from pipelines.job.source import Input
from pipelines.storage.cells import CODE, NUMBER, USUAL_NULLS

HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_DETECTION_CHARACTERS = 20_000
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]
_DELIMITERS = [",", ";", "\t", "|"]
_FIRST_YEAR = 1900
_PLAIN = r"-?\d*\.?\d+(?:[eE][-+]?\d+)?"

csv.field_size_limit(1 << 30)


@dataclass(frozen=True)
class Layout:
    encoding: str | None
    """None: the head is ASCII, which leaves the rest open."""
    delimiter: str
    names: list[str]
    header: bool
    skip_lines: int
    """Lines above the first row of data."""
    plain: dict[str, pa.DataType]
    """Columns that start as plain numbers, which Arrow can parse directly."""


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
    top = 0 if source.skip_rows is not None else _first_table_row(rows, width)
    (first_line, last_line, first), body = (
        rows[top],
        [cells for *_, cells in rows[top + 1 :] if len(cells) == width],
    )
    header = _is_header(first, body, source) if source.header is None else source.header
    if top and not header and source.header is None:
        _refuse_doubtful_title(rows[top - 1], width, delimiter, where)
    names = [name if header and name else f"column_{i}" for i, name in enumerate(first, 1)]
    plain = _plain_columns(names, body, delimiter, source)
    return Layout(encoding, delimiter, names, header, last_line if header else first_line, plain)


def single_spaced(line: str) -> str:
    return " ".join(line.split())


def _detect_delimiter(lines: list[str]) -> str:
    from clevercsv import Detector  # slow to import, and needed for text alone

    filled = [line for line in lines if line.strip()][:_HEAD_ROWS]
    count = max(3, _DETECTION_CHARACTERS // max(map(len, filled)))
    dialect = Detector().detect("".join(filled[:count]), delimiters=_DELIMITERS)
    if dialect and dialect.delimiter and sum(dialect.delimiter in line for line in filled) > len(filled) / 4:
        return dialect.delimiter
    # Spaces separate numbers, but never the words of a single column of text.
    cells = filled[-1].split()
    return " " if len(cells) > 1 and sum(_are_numbers(cells)) >= max(2, len(cells) - 1) else ","


def _records(lines: list[str], skip: int, delimiter: str) -> list[tuple[int, int, list[str]]]:
    """The first rows that aren't blank: (lines before it, lines up to its end, cells)."""
    source = map(single_spaced, lines[skip:]) if delimiter == " " else lines[skip:]
    reader, rows, before = csv.reader(source, delimiter=delimiter, skipinitialspace=True), [], skip
    for cells in reader:
        if any(cell.strip() for cell in cells):
            rows.append((before, skip + reader.line_num, [cell.strip() for cell in cells]))
        before = skip + reader.line_num
    return rows[: max(3, min(_HEAD_ROWS, 100_000 // len(rows[-1][2])))] if rows else []


def _first_table_row(rows: list[tuple[int, int, list[str]]], width: int) -> int:
    """Titles and notes have fewer cells than the table, or leave most of them empty."""
    fullest = max(sum(map(bool, cells)) for *_, cells in rows)
    for i, (*_, cells) in enumerate(rows[:-1]):
        filled = [cell for cell in cells if cell]
        sparse = len(filled) <= fullest / 2 and bool(cells[0]) and not _are_numbers(cells[:1])[0]
        if len(cells) == width and not sparse:
            return i
    return len(rows) - 1


def _is_header(first: list[str], body: list[list[str]], source: Input) -> bool:
    """Names are text above numbers. A table of text alone is taken to have them."""
    missing = {"", *USUAL_NULLS, *(value.lower() for value in source.null_values)}
    numeric = _are_numbers(first)
    if not any(numeric) or not body:
        return not all(numeric)
    columns = [[cell for cell in column if cell.lower() not in missing] for column in zip(*body, strict=True)]
    for name, number, column in zip(first, numeric, columns, strict=False):
        if not number and name.lower() not in missing and 2 * sum(_are_numbers(column)) > len(column):
            return True
    # Numbers as names: 0, 1, 2 as pandas writes them, or years, above columns that hold something else.
    counted = [name for name, number in zip(first, numeric, strict=True) if number]
    if len(counted) < 2 or not all(name.isdecimal() for name in counted):
        return False
    start = int(counted[0])
    if [int(name) for name in counted] != list(range(start, start + len(counted))):
        return False
    fractions = all(any(not cell.lstrip("-").isdecimal() for cell in column) for column in columns[-2:])
    return start >= _FIRST_YEAR or not first[0] or (start == 0 and fractions)


def _refuse_doubtful_title(row: tuple[int, int, list[str]], width: int, delimiter: str, where: str) -> None:
    _, line, cells = row
    if len(cells) == 1 and width == 2 and delimiter == ",":
        raise InputError(
            f"{where}, line {line}: this is one column with decimal commas, or a title above two columns. "
            'Set input.delimiter to ";" for the first, or input.header to false for the second.'
        )
    if len(cells) > 1:
        raise InputError(
            f"{where}, line {line}: with {sum(map(bool, cells))} of the table's {width} cells, this may be a "
            "title, a header or data. Complete the line, or set input.skip_rows and input.header."
        )


def _plain_columns(
    names: list[str], body: list[list[str]], delimiter: str, source: Input
) -> dict[str, pa.DataType]:
    if source.decimal == "," or (delimiter == ";" and source.decimal is None):
        return {}
    missing, plain = {"", *USUAL_NULLS, *(value.lower() for value in source.null_values)}, {}
    for name, column in zip(names, zip(*body, strict=True), strict=False):
        cells = [cell for cell in column if cell.lower() not in missing]
        if any(re.fullmatch(r"[\d.]+,\d+", cell) for cell in cells):
            return {}  # decimal commas: 1.234 elsewhere is then no plain number
        if cells and all(re.fullmatch(_PLAIN, cell) and not re.match(CODE, cell) for cell in cells):
            whole = all(cell.lstrip("-").isdecimal() for cell in cells)
            plain[name] = pa.int64() if whole else pa.float64()
    return plain


def _are_numbers(cells: list[str]) -> list[bool]:
    either = "|".join(NUMBER.values())
    return pc.match_substring_regex(pa.array(cells, pa.string()), either).to_pylist()
