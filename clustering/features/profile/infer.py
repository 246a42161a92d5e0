"""Column types for a job that names none, each with its reason, as far as the profile alone tells.

`features.evidence` goes on from here, with what takes a sample of rows.
"""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from clustering.features.arrow import KIND_WORDS
from clustering.features.profile import names
from clustering.features.profile.columns import TEXT_VALUES, ColumnProfile, Profile
from clustering.features.profile.scan import LONGEST_CATEGORY
from clustering.features.profile.spellings import merge_spellings
from clustering.features.specs import ColumnSpec, ColumnType
from clustering.metrics.traits import METRICS

_COMMONEST, _LEAST_COVER = 20, 0.1  # text is a category if its 20 commonest values cover a tenth of the rows
_LEAST_REPEATS = 2  # and a value recurs on average: in a short table any 20 values cover much
_FEW_LABELS = 10  # so few values are categories if any of them recurs
_FEWEST_KEYED_ROWS = 20  # fewer consecutive integers may well be measurements
_KEY_SLACK = 1.05  # a key's range over its count: a few rows may have been deleted
_NEARLY_ALL = 0.9  # of a key's rows hold a value of their own
_EXPECTED_REPEATS = 16  # measurements that should share this many values by chance, and share none, are a key
_LONG_NUMBER = 10**8  # distinct whole numbers from here on, all of one length, are accounts, phones or times
_MOST_LISTS = 0.9  # lists are vectors, with some faulty, if this share of them has one length
_NAMED_KEY = "whole numbers, named like a key"
_TRUTH_PAIRS = [{"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}]

Role = Literal["key", "category", "blank"] | None


class Decision(NamedTuple):
    name: str
    spec: ColumnSpec | None
    """None: left out."""
    reason: str
    hint: str | None = None
    role: Role = None
    """Of a column that is left out: it tells the rows apart, describes clusters, or holds nothing today."""
    remark: str | None = None
    """What the table's owner should be told about its values."""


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
        return Decision(name, None, "no values", role="blank")
    if column.kind == "other":
        return Decision(name, None, KIND_WORDS["other"])
    if column.kind == "sparse":
        return _use(name, "sparse", "a sparse matrix, on its main axes")
    if column.kind == "vector" and categories:
        if categories.rows[0] < _MOST_LISTS * sum(categories.rows):
            return Decision(name, None, "lists of many lengths")
        return _use(name, "vector", f"lists of {categories.values[0]:,} numbers")
    if column.kind == "time":
        hint = "to use it, list it as elapsed, or as cyclic with a period"
        return Decision(name, None, "dates or times", hint)
    if statistics is None:
        return _decide_text(name, column, profile, metric)
    if statistics.constant:
        return Decision(name, None, _constant(column), role="blank")
    if categories and set(categories.seen) == {0, 1}:
        reason = "true and false" if column.kind == "bool" else "only 0 and 1"
        if METRICS[metric].presence:
            return _use(name, "asymmetric_binary", reason)
        return _use(name, "binary", reason)
    return _key_or_code(name, column, profile) or _decide_number(name, column, metric)


def _constant(column: ColumnProfile) -> str:
    return "constant where present" if column.missing else "constant"


def _decide_text(name: str, column: ColumnProfile, profile: Profile, metric: str) -> Decision:
    assert column.categories is not None
    categories = merge_spellings(column.categories)[0]
    seen, complete, present = categories.seen, categories.complete, profile.n_rows - column.missing
    if complete and len(seen) == 1:
        return Decision(name, None, _constant(column), role="blank")
    if tells_rows_apart(column, profile) and _spelt_like_keys(name, seen, name == next(iter(profile.columns))):
        return Decision(name, None, "distinct codes", role="key")
    if names.names_a_key(name) and len(seen) > 2:
        return Decision(name, None, "text, named like a key", "to use it, list it as nominal")
    count = (
        f"{len(seen):,} values"
        if complete
        else f"over {TEXT_VALUES:,} values or {LONGEST_CATEGORY} bytes a cell"
    )
    cover = sum(categories.weights[:_COMMONEST]) / column.weight
    hint = "to use it, list it as nominal"
    if cover < _LEAST_COVER:
        return Decision(name, None, f"{count}, whose {_COMMONEST} commonest cover {cover:.1%}", hint)
    if complete and (2 < len(seen) == present or len(seen) > max(_FEW_LABELS, present / _LEAST_REPEATS)):
        return Decision(name, None, f"{count} that seldom repeat", hint)
    if METRICS[metric].presence and {value.lower() for value in seen} in _TRUTH_PAIRS and len(seen) == 2:
        return _use(name, "asymmetric_binary", " and ".join(seen))
    return _use(name, "nominal", f"text with {count}")


def tells_rows_apart(column: ColumnProfile, profile: Profile) -> bool:
    """But for a few repeats and blanks, as a real key has."""
    if profile.n_rows - column.missing < max(_NEARLY_ALL * profile.n_rows, 3):
        return False
    if column.kind == "text" and column.categories:
        return len(rows := column.categories.rows) >= _NEARLY_ALL * sum(rows) > 0
    return column.distribution is not None and column.distribution.unique_share >= _NEARLY_ALL


def _spelt_like_keys(name: str, values: Iterable[str], first: bool) -> bool:
    """Names and e-mail addresses are distinct too, but nobody asked for them to be copied to the labels."""
    pattern = r"(?=.*\d)[-\w]+|[A-Z]+" if first else r"[A-Za-z]{0,6}[-_]?\d[-\d]*"
    return names.names_a_key(name) or all(re.fullmatch(pattern, text) for text in values)


def _key_or_code(name: str, column: ColumnProfile, profile: Profile) -> Decision | None:
    found, sample = column.statistics, column.distribution
    if found is None or sample is None or not sample.whole:
        return None
    rows, distinct = profile.n_rows - column.missing, sample.unique_share == 1
    role: Role = "key" if tells_rows_apart(column, profile) else None
    if names.names_the_rows(name) and (distinct or name.startswith("Unnamed") or not name.strip()):
        return Decision(name, None, "row numbers")
    if names.names_a_key(name) or (distinct and names.names_a_serial(name)):
        return Decision(name, None, _NAMED_KEY, None if role else "to use it, list it as nominal", role)
    width = 2 * (found.quartiles[2] - found.quartiles[0])  # as if spread evenly
    crowded = sample.size**2 / 2 >= _EXPECTED_REPEATS * width
    if distinct and rows >= _FEWEST_KEYED_ROWS:
        if crowded or rows <= found.high - found.low + 1 <= _KEY_SLACK * rows:
            return Decision(name, None, "distinct integers, numbered like a key", role=role)
        if found.low >= _LONG_NUMBER and found.high < 2 * found.low:
            return Decision(name, None, "distinct long numbers of one length, like keys or timestamps")
    # "phone" and "store" can also be amounts, which start at zero or seldom repeat.
    few = len(sample.points) <= _FEW_LABELS
    numbered = few or (
        found.low > 0 and (sample.unique_share * _LEAST_REPEATS <= 1 or found.high < 10 * found.low)
    )
    if names.names_a_code(name) or (names.names_a_thing(name) and numbered):
        return Decision(name, None, "whole numbers, named like a code", "to use it, list it as nominal")
    return None


def _decide_number(name: str, column: ColumnProfile, metric: str) -> Decision:
    statistics, categories = column.statistics, column.categories
    assert statistics is not None
    reason = f"numbers from {statistics.low:.6g} to {statistics.high:.6g}"
    if METRICS[metric].presence:
        if statistics.low != 0:
            return Decision(name, None, "jaccard needs present and absent, and its least value is not 0")
        return _use(name, "interval", f"{reason}; all but 0 count as present")
    if METRICS[metric].matching and not METRICS[metric].mixed:
        return _use(name, "interval", f"{reason}; compared as equal or not")
    if categories and set(categories.seen) == {1, 2} and min(categories.rows) > 1:
        return _use(name, "binary", "only 1 and 2")
    return _use(name, "interval", reason)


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
    pair = names.named_coordinates(numeric) or (numeric if len(numeric) == 2 else used)
    if len(pair) != 2:
        return decisions  # fitting refuses these, by name
    roles = dict(zip(pair, ("latitude, in degrees", "longitude, in degrees"), strict=True))
    return [
        _use(name, "interval", roles[name])
        if name in roles
        else Decision(name, None, "haversine takes only latitude and longitude")
        for name in profile.columns
    ]
