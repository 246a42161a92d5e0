"""Deciding each text column's type from the evidence of the whole input."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import pyarrow as pa

from clustering.features.profile.names import names_a_code, names_a_key
from covey.errors import InputError
from covey.sources.cells import Evidence, Reading, Want, date_reading
from covey.sources.chunks import Request

Place: TypeAlias = Callable[[int], str]
"""A row number as a file and line."""

_TEXT = Reading(pa.string())
_FEW_CODES = 0.02  # below this share, leading zeros may as well be slips in a column of numbers


def decide(
    evidence: Mapping[str, Evidence], request: Request, delimiters: set[str], place: Place
) -> dict[str, Reading]:
    """`delimiters` are those of the files: beside a semicolon, 1.234 may well be a thousand and more."""
    wants = request.wanted
    numeric = {name: found for name, found in evidence.items() if _is_numeric(name, found, wants[name], place)}
    marks = set().union(*map(_own_marks, numeric.values()))
    readings = {}
    for name, found in evidence.items():
        if name in numeric:
            mark = _decimal_mark(name, found, request, marks, delimiters, place)
            readings[name] = Reading(pa.float64() if found.counts["fraction"] else pa.int64(), mark)
        else:
            readings[name] = _other_reading(name, found, wants[name], request.styles.get(name), place)
    return readings


def _cell(name: str, found: Evidence, kind: str, place: Place) -> str:
    row, text = found.first[kind]
    return f'{place(row)}: column "{name}" holds "{text[:60]}"'


def _is_numeric(name: str, found: Evidence, want: Want, place: Place) -> bool:
    counts = found.counts
    if want == "id":
        return counts["number"] == counts["filled"] > 0
    if want != "number" and (want in ("text", "date") or not counts["number"]):
        return False
    keys, months = counts["long"] == counts["fraction"] > 0, counts["month"] == counts["number"]
    if want != "number" and (keys or months or (want == "category" and counts["loose"])):
        return False
    if want != "number" and counts["code"] and len(found.widths) == 1:
        if want == "auto" and counts["code"] < _FEW_CODES * counts["number"]:
            doubt = "so it may hold codes, though few begin with 0. Give the column's type under columns."
            raise InputError(f"{_cell(name, found, 'code', place)}, {doubt}")
        return False
    if want != "number" and counts["odd"] and (names_a_code(name) or names_a_key(name)):
        return False  # codes may be digits in one country and letters in the next
    if want == "number" and counts["boolean"] == counts["odd"] > 0 == counts["number"]:
        return False
    if counts["odd"] and want == "number":
        fix = "Add it to input.null_values if it means missing."
        raise InputError(f"{_cell(name, found, 'odd', place)}, but it should hold numbers. {fix}")
    # However many they are, cells that all say one thing ("n.a.") don't turn measurements into categories.
    measured = counts["number"] >= counts["odd"] or counts["fraction"] > 20
    if counts["odd"] and measured and (want == "auto" or (want == "queried" and len(found.odd) < 3)):
        fix = "Add it to input.null_values" + ", or give the column's type under columns" * (want == "auto")
        raise InputError(f"{_cell(name, found, 'odd', place)}, and its other values are numbers. {fix}.")
    units = found.units | ({"none"} if 0 < counts["per cent"] < counts["number"] else set())
    if len(units) > 1 and not counts["odd"]:
        if want == "label" or (want != "number" and min(units)[0] == " "):  # 500 ml and 1 l may be pack sizes
            return False
        raise InputError(f'Column "{name}" mixes units ({", ".join(sorted(units))}). Convert it to one.')
    return not counts["odd"]


def _own_marks(found: Evidence) -> set[str]:
    counts = found.counts
    parsed = counts["parsed"] and counts["fraction"] > counts["only ,"]
    return {mark for mark in ".," if counts[f"only {mark}"] or (parsed and mark == ".")}


def _decimal_mark(
    name: str, found: Evidence, request: Request, elsewhere: set[str], delimiters: set[str], place: Place
) -> str:
    """The job's; or else what this column shows, or the other columns, or the training rows."""
    counts, own, given = found.counts, _own_marks(found), request.input.decimal
    if given and counts[other := f"only {',' if given == '.' else '.'}"]:
        cell = _cell(name, found, other, place)
        raise InputError(f'{cell}, but input.decimal is "{given}". Correct the cell or the setting.')
    if len(own) > 1 and not given:
        cell = _cell(name, found, "only ,", place)
        raise InputError(f"{cell}, but also numbers with a decimal point. Use one decimal mark.")
    if given or own:
        return given or own.pop()
    # 608 beside 1.492: a writer of decimals would give 608.000, or somewhere 1.49.
    grouped = counts["either ."] and counts["number"] > counts["fraction"] and delimiters - {","}
    trained = request.styles.get(name)
    if len(elsewhere) == 1 and not (grouped and "." in elsewhere and trained != "."):
        return min(elsewhere)
    if trained in (".", ",") and len(elsewhere) != 1:
        return trained
    for mark in ",." if grouped or ";" in delimiters else ",":
        if counts[f"either {mark}"]:
            doubt = _cell(name, found, f"either {mark}", place)
            raise InputError(f'{doubt}, where "{mark}" may mark decimals or thousands. Set input.decimal.')
    return "." if counts["either ."] else ""


def _other_reading(name: str, found: Evidence, want: Want, trained: str | None, place: Place) -> Reading:
    values = found.counts["filled"] - found.counts["null-like"]
    if want in ("id", "text", "category"):
        return _TEXT
    if not values and want != "label":
        return date_reading("iso") if want == "date" else Reading(pa.float64())
    if values and values in (found.counts["boolean"], found.counts["vector"]):
        return Reading(pa.bool_() if found.counts["boolean"] else pa.list_(pa.float64()))
    formats = found.date_formats or []
    formats = [trained] if trained in formats else formats
    if (want == "date" and not formats) or (want in ("date", "queried") and len(formats) > 1):
        cell = _cell(name, found, "odd" if found.counts["odd"] else "number", place)
        doubt = f"which may be {' or '.join(formats)}" if formats else "and its values share no date format"
        raise InputError(f"{cell}, {doubt}. Set input.date_format.")
    if formats and want == "queried" and not found.counts["timed"]:
        return Reading(pa.date32(), formats[0])  # as SQL would have it: one day minus another is a number
    # Day or month first: as text a label is never wrong, and an inferred date is left out either way.
    return date_reading(formats[0]) if len(formats) == 1 or (formats and want == "auto") else _TEXT
