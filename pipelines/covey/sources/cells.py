"""What a column of text holds, and its typed form.

Each piece of a file gives `Evidence` about each column. The evidence of all pieces decides one `Reading`,
so that no column's type depends on where the file was cut.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# auto: an odd cell among numbers is an error. queried: so is a date that can be read in two ways. label: an odd
# cell makes the column text. category: always text, but 1.0 is 1 where all are whole. id: nothing may change.
Want: TypeAlias = Literal["auto", "queried", "label", "category", "id", "number", "date", "text"]

USUAL_NULLS = ("na", "n/a", "nan", "-nan", "null", "none", "nil", "#n/a", "#na", "<na>", "nat", "\\n", "-", "?")
_TRUE, _FALSE = ("true", "yes"), ("false", "no")
_CODES = "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|KRW|SGD|HKD|RUB|TRY|AED"
_CURRENCY = f"(?:(?:US|R|C|A)?[$¢-¥֏؋৳฿៛₠-\u20c0\ufdfc\uff04\uffe0\uffe1\uffe5\uffe6]|{_CODES}|kr|zł|Kč)"
_MEASURE = " (?:[mck]?m|mi|ft|in|[mk]?g|lbs?|oz|m?[lL]|m?s|min|h|days|years|°[CF]|kWh?|km/h|mph|m²|[KMG]B)"
_GAP = "[ '\u00a0\u202f\u2019]"  # between groups of digits


def _number_pattern(decimal: str, group: str) -> str:
    digits = rf"(\d+|[1-9]\d{{0,2}}(({group}|{_GAP})\d{{2,3}})*({group}|{_GAP})\d{{3}})"
    bare = rf"({digits}({decimal}\d*)?|{decimal}\d+)([eE][-+]?\d+)?"
    body = f"{_CURRENCY}?\\s?[-+\u2212]?{bare}({_MEASURE}|[\\s\xa0]?({_CURRENCY}|%)?)"
    return f"^([-+\u2212]?({body}|(?i:inf|infinity))|\\({body}\\))$"


NUMBER = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
_NUMBER_LIKE = r"^(\D{0,9}\d[^:]*|.?(?i:inf|infinity))$"  # gives up on prose at once
CODE = r"^0\d{3,}$"  # a postcode or an account number, whose zeros matter
MONTH = r"^(0?[1-9]|1[0-2])\.(19|20)\d\d$"  # 02.2026 is no decimal
PLAIN = r"^-?(0|[1-9]\d{0,17}|(0|[1-9]\d*)?\.\d+)([eE][-+]?\d+)?$"  # as a number, it loses nothing
_ELEMENT = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_VECTOR = rf"^[\[{{]\s*{_ELEMENT}([,\s]\s*{_ELEMENT})*\s*[\]}}]$"
_ONE_SPELLING = r"^((0|-?[1-9]\d{0,14})(\.0)?|-?[1-9]\d{0,17})$"
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_DAYS_IN_WORDS = ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
_DATE_FORMATS = [
    day.replace("%Y", year) + time
    for day in (*_DAYS, *_DAYS_IN_WORDS)
    for year in (("%Y",) if day.startswith("%Y") else ("%Y", "%y"))
    for time in ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
]
_DATE_LIKE = r"^(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|[^\W\d]{3,9} \d{1,2},? \d{2,4})"
_YEAR_1000 = -30_610_224_000 * 10**6  # in microseconds
_ISO = {"iso": pa.timestamp("us"), "iso+zone": pa.timestamp("us", "UTC")}


@dataclass
class Evidence:
    """What the cells of a column of text show, before its type is decided."""

    counts: Counter[str] = field(default_factory=Counter)
    """Cells that are `filled`, `null-like`, `number`, `fraction`, `code`, `boolean` and so on."""
    first: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The row and text of the first cell that is `odd`, or that says something about the decimal mark."""
    date_formats: list[str] | None = None
    """The formats that fit every value; None while there is no value."""
    units: set[str] = field(default_factory=set)
    odd: set[str] = field(default_factory=set)
    """A few of the cells that are no numbers."""
    widths: set[int] = field(default_factory=set)
    """The least and most characters of a number; 0 for those that Arrow parsed."""

    @staticmethod
    def merge(parts: Sequence[tuple[int, "Evidence"]]) -> "Evidence":
        """Join the evidence of pieces, each given with its first row number."""
        total = Evidence()
        for start, part in parts:
            total.counts.update(part.counts)
            total.units |= part.units
            total.odd |= part.odd
            total.widths |= part.widths
            total.first = {key: (start + row, text) for key, (row, text) in part.first.items()} | total.first
            if part.date_formats is not None:
                known = part.date_formats if total.date_formats is None else total.date_formats
                total.date_formats = [name for name in known if name in part.date_formats]
        return total


@dataclass(frozen=True)
class Reading:
    """How a column of text is read, once its type is decided."""

    type: pa.DataType
    style: str = ""
    """A number's decimal mark, where anything shows it, or a date's format."""


def tidy(text: pa.ChunkedArray, null_values: Sequence[str] = ()) -> pa.ChunkedArray:
    """Without stray spaces, and null where empty or listed. Parsed numbers stay as they are."""
    if pa.types.is_primitive(text.type):
        return text
    if pa.types.is_dictionary(text.type):
        text = text.combine_chunks()
        if not (values := tidy(text.dictionary, null_values)).equals(text.dictionary):
            text = values.dictionary_encode().take(text.indices)
        return pa.chunked_array([text])
    text = pc.utf8_trim_whitespace(text)
    return _null_where(pc.is_in(text, pa.array(["", *null_values])), text)


def examine(column: pa.ChunkedArray, want: Want, date_format: str | None) -> Evidence:
    """Evidence from tidy text, or from a column that already parsed as plain numbers."""
    filled = len(column) - column.null_count
    if pa.types.is_primitive(column.type):
        fractions = filled * pa.types.is_floating(column.type)
        counts = Counter(filled=filled, number=filled, plain=filled, fraction=fractions, parsed=filled)
        return Evidence(counts, date_formats=[] if filled else None, widths={0} if filled else set())
    found = Evidence(Counter(filled=filled))
    if want == "id":
        integers = _try_cast(column, pa.int64())
        found.counts["number"] = filled * (integers is not None and integers.cast(pa.string()).equals(column))
    if want in ("id", "text") or not filled:
        return found
    encoded = (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()).dictionary_encode()
    values = encoded.dictionary
    repeats = cache(lambda: np.bincount(encoded.indices.drop_null(), minlength=len(values)))

    def note(name: str, mask: pa.Array) -> pa.Array:
        codes = np.flatnonzero(mask.to_numpy(zero_copy_only=False))
        found.counts[name] = filled if len(codes) == len(values) else len(codes) and int(repeats()[codes].sum())
        if len(codes):  # values stand in order of first appearance
            found.first[name] = (pc.index(encoded.indices, int(codes[0])).as_py(), values[codes[0]].as_py())
        return mask

    lower = pc.utf8_lower(pc.utf8_slice_codeunits(values, 0, 6))  # longer than any word that is looked for
    matching = partial(pc.match_substring_regex, values)
    null_like = note("null-like", pc.is_in(lower, pa.array(USUAL_NULLS)))
    point = comma = matching(_NUMBER_LIKE)
    if point.true_count:  # the full patterns are slow to compile
        point, comma = (matching(NUMBER[mark]) for mark in ".,")
    number = note("number", pc.or_(point, comma))
    note("boolean", pc.is_in(lower, pa.array(_TRUE + _FALSE)))
    found.odd = set(values.filter(note("odd", pc.invert(pc.or_(number, null_like))))[:3].to_pylist())
    note("vector", matching(_VECTOR))
    if found.counts["number"]:
        for name, pattern in {"code": CODE, "month": MONTH, "plain": PLAIN, "long": r"^\d{19,}$"}.items():
            note(name, matching(pattern))
        note("fraction", pc.and_not(number, matching(r"^-?\d{1,18}$")))
        note("loose", pc.and_not(number, matching(_ONE_SPELLING)))
        note("per cent", pc.and_(number, pc.ends_with(values, "%")))
        note("only .", pc.and_not(point, comma))
        note("only ,", pc.and_not(comma, point))
        for mark in ".,":
            note(f"either {mark}", pc.and_(pc.and_(point, comma), pc.match_substring(values, mark)))
        found.widths = set(pc.min_max(pc.utf8_length(values.filter(number))).as_py().values())
        units = pc.extract_regex(values.filter(number), f"(?P<unit>{_MEASURE}$|{_CURRENCY}|%)").drop_null()
        found.units = set(pc.unique(units.field("unit")).to_pylist())
    if len(dates := values.filter(pc.invert(null_like))):
        found.date_formats = _fitting_formats(dates, date_format)
    if found.date_formats:
        note("timed", pc.match_substring(values, ":"))
    return found


def convert(column: pa.ChunkedArray, reading: Reading) -> pa.ChunkedArray:
    """Tidy text as `reading.type`."""
    if pa.types.is_dictionary(column.type):
        column = column.combine_chunks()
        return convert(pa.chunked_array([column.dictionary]), reading).take(column.indices)
    if not pa.types.is_string(column.type) or reading.type == pa.string():
        return column.cast(reading.type, safe=False)
    if reading.style in (".", "") and (plain := _try_cast(column, reading.type)) is not None:
        return plain
    lower = pc.utf8_lower(column)
    column = _null_where(pc.is_in(lower, pa.array(USUAL_NULLS)), column)
    if pa.types.is_boolean(reading.type):
        return _null_where(pc.is_null(column), pc.is_in(lower, pa.array(_TRUE)))
    if pa.types.is_temporal(reading.type):
        return pc.cast(_parse_dates(column, reading.style), reading.type)
    if pa.types.is_list(reading.type):
        bare = pc.utf8_trim(pc.replace_substring(column, ",", " "), "[]{} \t\r\n")
        return pc.ascii_split_whitespace(bare).cast(reading.type)
    if reading.style == ",":
        column = pc.replace_substring(pc.replace_substring(column, ".", ""), ",", ".")
    if (plain := _try_cast(column, reading.type)) is not None:
        return plain
    bare = pc.replace_substring_regex(column, r"^\(|\x{2212}", "-")
    numbers = pc.replace_substring_regex(bare, rf"{_MEASURE}$|[,%)+]|{_GAP}|{_CURRENCY}", "").cast(reading.type)
    return pc.if_else(pc.ends_with(column, "%"), pc.divide(numbers, 100), numbers)


def date_reading(style: str) -> Reading:
    return Reading(_ISO.get(style, pa.timestamp("us", "UTC" if "%z" in style else None)), style)


def _fitting_formats(values: pa.Array, given: str | None) -> list[str]:
    def fits(style: str, values: pa.Array) -> bool:
        dates = _parse_dates(values, style)
        if dates is None or dates.null_count:
            return False
        return pc.min(dates).value >= _YEAR_1000  # strptime takes "24" for the year 24

    if given and fits(given, values):
        return [given]
    if re.match(MONTH, values[0].as_py()):
        return ["%m.%Y"] if fits("%m.%Y", values) else []
    if not re.match(_DATE_LIKE, values[0].as_py()):
        return []
    iso = [style for style in _ISO if fits(style, values)]
    return iso or [style for style in _DATE_FORMATS if fits(style, values[:1]) and fits(style, values)]


def _parse_dates(text: pa.Array, style: str) -> pa.Array | None:
    if style in _ISO:
        return _try_cast(text, _ISO[style])
    return pc.strptime(text, style, "us", error_is_null=True)


def _try_cast(text: pa.Array, type_: pa.DataType) -> pa.Array | None:
    try:
        text[:16].cast(type_)  # a failing cast is slow, as it words an error for each cell
        return text.cast(type_)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _null_where(mask: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(mask, pa.nulls(1, values.type)[0], values) if pc.any(mask).as_py() else values
