"""Deciding each text column's type from the evidence of the whole input."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import pyarrow as pa

from covey.errors import InputError
from covey.sources.cells import Evidence, Reading, Want, date_reading

Place: TypeAlias = Callable[[int], str]
"""A row number as a file and line."""

_TEXT = Reading(pa.string())
_FEW_CODES = 0.02  # below this share, leading zeros may as well be slips in a column of numbers


def decide(
    evidence: Mapping[str, Evidence],
    wants: Mapping[str, Want],
    decimal: str | None,
    comma_land: bool,
    place: Place,
) -> dict[str, Reading]:
    """`comma_land`: the files are separated by semicolons, so 1.234 may well be a thousand and more."""
    numeric = [name for name in evidence if _is_numeric(name, evidence[name], wants[name], place)]
    marks = {mark for name in numeric for mark in ".," if evidence[name].counts[f"only {mark}"]}
    if any(evidence[name].counts["parsed"] and evidence[name].counts["fraction"] for name in numeric):
        marks.add(".")
    readings = {}
    for name, found in evidence.items():
        if name in numeric:
            mark = _decimal_mark(name, found, decimal, marks, comma_land, place)
            readings[name] = Reading(pa.float64() if found.counts["fraction"] else pa.int64(), mark)
        else:
            readings[name] = _other_reading(name, found, wants[name], place)
    return readings


def _cell(name: str, found: Evidence, kind: str, place: Place) -> str:
    row, text = found.first[kind]
    return f'{place(row)}: column "{name}" holds "{text[:60]}"'


def _is_numeric(name: str, found: Evidence, want: Want, place: Place) -> bool:
    counts = found.counts
    if want == "id":
        return counts["number"] == counts["filled"] > 0
    if want != "number" and (want in ("text", "date") or counts["loose"] or not counts["number"]):
        return False
    if want != "number" and counts["code"] and len(found.widths) == 1:
        if want == "auto" and counts["code"] < _FEW_CODES * counts["number"]:
            doubt = "so it may hold codes, though few begin with 0. Give the column's type under columns."
            raise InputError(f"{_cell(name, found, 'code', place)}, {doubt}")
        return False
    if want == "number" and counts["boolean"] == counts["odd"] > 0 == counts["number"]:
        return False
    if counts["odd"] and want == "number":
        fix = "Add it to input.null_values if it means missing."
        raise InputError(f"{_cell(name, found, 'odd', place)}, but it should hold numbers. {fix}")
    # However many they are, cells that all say one thing ("n.a.") don't turn measurements into categories.
    if counts["odd"] and want == "auto" and (counts["number"] >= counts["odd"] or counts["fraction"] > 20):
        fix = "Add it to input.null_values, or give the column's type under columns."
        raise InputError(f"{_cell(name, found, 'odd', place)}, and its other values are numbers. {fix}")
    units = found.units | ({"none"} if 0 < counts["per cent"] < counts["number"] else set())
    if len(units) > 1 and not counts["odd"]:
        if want == "label":
            return False
        raise InputError(f'Column "{name}" mixes units ({", ".join(sorted(units))}). Convert it to one.')
    return not counts["odd"]


def _decimal_mark(
    name: str, found: Evidence, given: str | None, elsewhere: set[str], comma_land: bool, place: Place
) -> str:
    own = {mark for mark in ".," if found.counts[f"only {mark}"]}
    if given is None and found.counts["parsed"] and found.counts["fraction"] > found.counts["only ,"]:
        own.add(".")
    if given and own - {given}:
        other = _cell(name, found, f"only {(own - {given}).pop()}", place)
        raise InputError(f'{other}, but input.decimal is "{given}". Correct the cell or the setting.')
    if len(own) > 1:
        other = _cell(name, found, "only ,", place)
        raise InputError(f"{other}, but also numbers with a decimal point. Use one decimal mark.")
    if given or own:
        return given or own.pop()
    if len(elsewhere) == 1:
        return next(iter(elsewhere))
    for mark in ",." if comma_land else ",":
        if found.counts[f"either {mark}"]:
            doubt = _cell(name, found, f"either {mark}", place)
            raise InputError(f'{doubt}, where "{mark}" may mark decimals or thousands. Set input.decimal.')
    return "."


def _other_reading(name: str, found: Evidence, want: Want, place: Place) -> Reading:
    values = found.counts["filled"] - found.counts["null-like"]
    if want in ("id", "text", "category"):
        return _TEXT
    if not values and want != "label":
        return date_reading("iso") if want == "date" else Reading(pa.float64(), ".")
    if values and found.counts["boolean"] == values:
        return Reading(pa.bool_())
    formats = found.date_formats or []
    if want == "date" and len(formats) != 1:
        cell = _cell(name, found, "odd" if found.counts["odd"] else "number", place)
        doubt = (
            f"may be {' or '.join(formats)}" if formats else "and its other values share no known date format"
        )
        raise InputError(f"{cell}, {'which ' * bool(formats)}{doubt}. Set input.date_format.")
    # Day or month first: as text a label is never wrong, and an inferred date is left out either way.
    return date_reading(formats[0]) if len(formats) == 1 or (formats and want == "auto") else _TEXT
