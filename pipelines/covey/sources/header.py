"""Which of a file's first rows is a title, the header or data."""

import re
from typing import TypeAlias

from covey.errors import InputError
from covey.job.source import Input
from covey.sources.cells import NUMBER, USUAL_NULLS

Record: TypeAlias = tuple[int, int, list[str]]
"""The lines before a row, the lines up to its end, and its cells."""

_YEARS = range(1900, 2101)
_NO_UNIT = re.compile(r"n\.?[ad]\.?|k\.a\.|missing|unknown|error|#.*", re.IGNORECASE)
_TELLING_ROWS = 10  # fewer can't show that a first row is unlike them


def are_numbers(cells: list[str]) -> list[bool]:
    return [any(re.match(pattern, cell, re.ASCII) for pattern in NUMBER.values()) for cell in cells]


def filled_columns(body: list[list[str]], source: Input) -> list[list[str]]:
    missing = {"", *USUAL_NULLS, *(value.lower() for value in source.null_values)}
    return [[cell for cell in column if cell.lower() not in missing] for column in zip(*body, strict=True)]


def first_table_row(rows: list[Record], width: int) -> int:
    """Titles and notes have fewer cells than the table, or leave most of them empty."""
    fullest = max(sum(map(bool, cells)) for *_, cells in rows)
    for i, (*_, cells) in enumerate(rows[:-1]):
        filled = [cell for cell in cells if cell]
        sparse = len(filled) <= fullest / 2 and bool(cells[0]) and not are_numbers(cells[:1])[0]
        if len(cells) == width and not sparse:
            return i
    return len(rows) - 1


def refuse_doubtful_title(row: Record, width: int, delimiter: str, where: str) -> None:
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


def is_units(row: list[str], body: list[list[str]], source: Input) -> bool:
    """Words under the header, such as kg, where every later row has numbers and never that word."""
    if not body or any(are_numbers(row)):
        return False
    cells = zip(filled_columns([row], source), filled_columns(body, source), strict=True)
    words = [(cell[0], bool(column) and all(are_numbers(column))) for cell, column in cells if cell]
    units = {word for word, numeric in words if numeric}
    bare = all(numeric or word[0] in "[(" for word, numeric in words)  # it names no customer, say
    return bool(units) and (bare or len(units) > 1) and not any(map(_NO_UNIT.fullmatch, units))


def is_header(first: list[str], body: list[list[str]], source: Input, where: str) -> bool:
    """Names are text above numbers. A table of text alone is taken to have them."""
    numeric = are_numbers(first)
    if not any(numeric) or not body:
        return not all(numeric)
    cells = list(zip(numeric, filled_columns([first], source), filled_columns(body, source), strict=False))
    if any(name and not number and 2 * sum(are_numbers(below)) > len(below) for number, name, below in cells):
        return True
    counted = [(name[0], column) for number, name, column in cells if number and name]
    if not counted or not all(name.isdecimal() for name, _ in counted):
        return False
    names, columns = [int(name) for name, _ in counted], [_values(column) for _, column in counted]
    return _are_names(names, columns, unnamed_corner=not first[0], where=where)


def _values(cells: list[str]) -> list[float]:
    plain = (cell.replace(",", ".") for cell in cells)
    return [float(cell) for cell in plain if cell.removeprefix("-").replace(".", "", 1).isdecimal()]


def _are_names(names: list[int], columns: list[list[float]], unnamed_corner: bool, where: str) -> bool:
    """Whole numbers as names: 0, 1, 2 as pandas writes them, years, or wavelengths."""
    values = [value for column in columns for value in column]
    counting = len(names) > 1 and names == list(range(names[0], names[0] + len(names)))
    fractions = 2 * sum(not value.is_integer() for value in values) > len(values)
    if counting and (unnamed_corner or (names[0] == 0 and fractions)):
        return True
    years = len(set(names)) == len(names) and all(name in _YEARS for name in names)
    if years and 2 * sum(value in _YEARS for value in values) < len(values):
        return True
    if min(map(len, columns)) < _TELLING_ROWS:
        return False
    ranges = zip(names, map(min, columns), map(max, columns), strict=True)
    far = all(not 2 * low - high - 1 <= name <= 2 * high - low + 1 for name, low, high in ranges)
    if (far and len(names) > 1) or (fractions and len(names) > 2 and names == sorted(set(names))):
        raise InputError(
            f"{where}: its first row ({', '.join(map(str, names[:4]))}) is unlike the rest, and may be names "
            "or data. Set input.header to true or false."
        )
    return False
