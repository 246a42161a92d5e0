"""Column types for a job that names none, each with its reason."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustering.features.arrow import KIND_WORDS
from clustering.features.profile.columns import TEXT_VALUES, ColumnProfile, Profile
from clustering.features.specs import ColumnSpec, ColumnType
from clustering.metrics.traits import METRICS

_COMMONEST, _LEAST_COVER = 20, 0.1  # text is a category if its 20 commonest values cover a tenth of the rows
_LEAST_REPEATS = 2  # and a value recurs on average: in a short table any 20 values cover much
_FEW_LABELS = 10  # so few values are categories if any of them recurs
_FEWEST_KEYED_ROWS = 20  # fewer consecutive integers may well be measurements
_KEY_SLACK = 1.05  # a key's range over its count: a few rows may have been deleted
_SKEWED = 2.0  # the skewness of an exponential distribution
_MOST_LISTS = 0.9  # lists are vectors, with some faulty, if this share of them has one length
_KEY_WORDS = {"id", "key", "pk", "uid", "uuid"}
_SERIAL_WORDS = {"index", "idx", "no", "nr", "num", "number", "code", "row", "serial"}
_CODE_WORDS = {"zip", "zipcode", "postcode", "phone", "sku", "flight", "route", "store", "type", "category"}
_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_NAMED_KEY = "distinct integers, named like a key"
_TRUTH_PAIRS = [{"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}]


class Decision(NamedTuple):
    name: str
    spec: ColumnSpec | None
    """None: left out."""
    reason: str
    hint: str | None = None


def name_words(name: str) -> list[str]:
    """The words of a name, in lower case: `orderID_2` gives order and id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]


def named_coordinates(names: Sequence[str]) -> list[str] | None:
    """[latitude, longitude], where exactly one name says each."""
    found = [[name for name in names if words & set(name_words(name))] for words in (_LATITUDE, _LONGITUDE)]
    return found[0] + found[1] if len(found[0]) == len(found[1]) == 1 and found[0] != found[1] else None


def infer_columns(profile: Profile, metric: str = "euclidean") -> list[Decision]:
    decisions = [_decide(name, column, profile, metric) for name, column in profile.columns.items()]
    if not any(decision.spec for decision in decisions):
        decisions = [_last_resort(decision, profile.columns[decision.name]) for decision in decisions]
    return _coordinates(decisions, profile) if METRICS[metric].geographic else decisions


def _use(name: str, type_: ColumnType, reason: str, hint: str | None = None) -> Decision:
    return Decision(name, ColumnSpec(type=type_), reason, hint)


def _decide(name: str, column: ColumnProfile, profile: Profile, metric: str) -> Decision:
    categories, statistics = column.categories, column.statistics
    if column.weight == 0:
        return Decision(name, None, "no values")
    if column.kind == "other":
        return Decision(name, None, KIND_WORDS["other"])
    if column.kind == "vector" and categories:
        if categories.rows[0] < _MOST_LISTS * sum(categories.rows):
            return Decision(name, None, "lists of many lengths")
        return _use(name, "vector", f"lists of {categories.values[0]:,} numbers")
    if column.kind == "time":
        hint = "to use it, list it as elapsed, or as cyclic with a period"
        return Decision(name, None, "dates or times", hint)
    if statistics is None:
        return _decide_text(name, column, profile, metric)
    if statistics.low == statistics.high:
        return Decision(name, None, _constant(column))
    if categories and set(categories.seen) == {0, 1}:
        reason = "true and false" if column.kind == "bool" else "only 0 and 1"
        if METRICS[metric].presence:
            return _use(name, "asymmetric_binary", reason)
        return _use(name, "binary", reason)
    return _decide_number(name, column, profile, metric)


def _constant(column: ColumnProfile) -> str:
    return "constant where present" if column.missing else "constant"


def _decide_text(name: str, column: ColumnProfile, profile: Profile, metric: str) -> Decision:
    assert column.categories is not None
    seen, complete = column.categories.seen, column.categories.complete
    if complete and len(seen) == 1:
        return Decision(name, None, _constant(column))
    count = f"{len(seen):,}" if complete else f"over {TEXT_VALUES:,}"
    cover = sum(column.categories.weights[:_COMMONEST]) / column.weight
    hint = "to use it, list it as nominal"
    if cover < _LEAST_COVER:
        return Decision(name, None, f"{count} values, whose {_COMMONEST} commonest cover {cover:.1%}", hint)
    present = profile.n_rows - column.missing
    if complete and (2 < len(seen) == present or len(seen) > max(_FEW_LABELS, present / _LEAST_REPEATS)):
        return Decision(name, None, f"{count} values that seldom repeat", hint)
    if METRICS[metric].presence and {value.lower() for value in seen} in _TRUTH_PAIRS and len(seen) == 2:
        return _use(name, "asymmetric_binary", " and ".join(seen))
    return _use(name, "nominal", f"text with {count} values")


def _decide_number(name: str, column: ColumnProfile, profile: Profile, metric: str) -> Decision:
    statistics, sample = column.statistics, column.distribution
    assert statistics is not None
    reason, hint = f"numbers from {statistics.low:.6g} to {statistics.high:.6g}", None
    if sample is not None and sample.whole:
        words, rows = name_words(name) or [""], profile.n_rows - column.missing
        distinct, advice = sample.unique_share == 1, "to copy it to the labels, list it in input.id"
        keyed = words[-1] in _KEY_WORDS or words[0] in ("id", "unnamed")
        # A repeated row doesn't make a key a measurement, but a price index may well be one.
        if (keyed and sample.unique_share * _LEAST_REPEATS > 1) or (distinct and words[-1] in _SERIAL_WORDS):
            return Decision(name, None, _NAMED_KEY, advice)
        if distinct and _FEWEST_KEYED_ROWS <= rows <= statistics.high - statistics.low + 1 <= _KEY_SLACK * rows:
            return Decision(name, None, "distinct integers, numbered like a key", advice)
        if keyed or words[-1] in _SERIAL_WORDS | _CODE_WORDS:
            hint = "named like a code: if it is one, list it as nominal, or leave it out"
    if METRICS[metric].presence:
        if statistics.low != 0:
            return Decision(name, None, "jaccard needs present and absent, and its least value is not 0")
        return _use(name, "interval", f"{reason}; all but 0 count as present")
    if METRICS[metric].matching and not METRICS[metric].mixed:
        return _use(name, "interval", f"{reason}; compared as equal or not")
    if hint is None and sample is not None and statistics.low >= 0 and _skewness(column) > _SKEWED:
        hint = "skewed and never negative: ratio would put it on a log scale"
    return _use(name, "interval", reason, hint)


def _skewness(column: ColumnProfile) -> float:
    """Without the last point, which stands for the whole tail but lies at its end."""
    assert column.distribution is not None
    points, weights = column.distribution.points[:-1], column.distribution.weights[:-1]
    if len(points) < 3:
        return 0.0
    offsets = (points - np.average(points, weights=weights)) / np.ptp(points)
    return float(np.average(offsets**3, weights=weights) / np.average(offsets**2, weights=weights) ** 1.5)


def _last_resort(decision: Decision, column: ColumnProfile) -> Decision:
    """A table of one row, or of one evenly spaced column, can still be clustered."""
    reason = f"{decision.reason}, but no other column is usable"
    if column.kind == "number" and column.weight > 0 and decision.reason != _NAMED_KEY:
        return _use(decision.name, "interval", reason)
    if column.kind == "text" and column.categories and 1 < len(column.categories.seen) <= _FEW_LABELS:
        return _use(decision.name, "nominal", reason)
    return decision


def _coordinates(decisions: list[Decision], profile: Profile) -> list[Decision]:
    numeric = [name for name, column in profile.columns.items() if column.kind == "number"]
    used = [decision.name for decision in decisions if decision.spec and decision.name in numeric]
    pair = named_coordinates(numeric) or (numeric if len(numeric) == 2 else used)
    if len(pair) != 2:
        return decisions  # fitting refuses these, by name
    roles = dict(zip(pair, ("latitude, in degrees", "longitude, in degrees"), strict=True))
    return [
        _use(name, "interval", roles[name])
        if name in roles
        else Decision(name, None, "haversine takes only latitude and longitude")
        for name in profile.columns
    ]
