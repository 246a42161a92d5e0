"""How each column of new data differs from the training data, from their two profiles.

PSI is reported, but it doesn't decide what is gross: a small batch, a change of season or a batch of one
segment all raise it. Gross drift is what a broken feed looks like, beyond what the batch's size explains.
In a selection of rows the other columns move to match; when a feed breaks they stay where they were.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clustering.describe.shifts import DECILES, MANY_VALUES, RISK, Fault, margin, numeric_fault, shift
from clustering.features.encode.encoders import UNSEEN, Encoder, Lookup
from clustering.features.encode.preparation import Preparation
from clustering.features.profile.columns import ColumnProfile, Distribution, Profile
from clustering.features.profile.names import name_words
from clustering.jit import Array

BROKEN = ("unit", "spelling")
"""The faults under which a model takes the rows that it knew for others."""
HARMLESS = "wider"
"""The fault under which those rows are as they were, and new kinds have joined them."""

_LEAST_SHARE = 1e-4  # what PSI takes an empty bin to hold
_FEWEST_ROWS = 10  # fewer can't tell a broken feed from a few odd rows
_NULL_RISE = 0.3
_UNSEEN_RISE, _RENAMED = 0.5, 0.85  # of the rows
_RESPELT = 0.1  # of the rows, in known categories with another letter case or stray spaces
_MATCHING = 0.4  # of a suspect column's shift, for another's to match it
_NAMING_WORDS = {"num", "no", "number", "index", "id", "key", "name"}  # month_no is a month; month_spend isn't
_CALENDAR_WORDS = {
    *("year", "quarter", "month", "week", "day", "hour", "date", "season", "period"),
    *("weekday", "dayofweek", "dayofyear", "dow", "doy", "yyyymm", "yyyymmdd", "timestamp", "epoch"),
}


class _Finding(NamedTuple):
    psi: float | None = None
    unseen: float | None = None
    shift: float = 0.0
    """The largest change in a share: of a category, or of the numbers beyond a value."""
    fault: Fault | None = None


def column_drift(trained: Profile, new: Profile, preparation: Preparation) -> dict[str, Any]:
    """JSON values: measures by column, the largest of each, and under `gross` a sentence per broken column.

    Calendar columns move on by nature. They are measured, but only their missing values count.
    """
    columns: dict[str, dict[str, Any]] = {}
    findings = {}
    for encoder in preparation.encoders:
        before, after = trained.columns[encoder.name], new.columns[encoder.name]
        rates = before.missing / trained.n_rows, after.missing / max(new.n_rows, 1)
        calendar = _is_calendar(encoder, before, after)
        found = _compare(encoder, before, after, new.n_rows - after.missing, calendar)
        findings[encoder.name] = found._replace(fault=_null_fault(*rates, new.n_rows) or found.fault)
        columns[encoder.name] = {
            "psi": found.psi,
            "null_rate": rates[1],
            "trained_null_rate": rates[0],
            "unseen_share": found.unseen,
            "calendar": calendar,
        }
    chance = margin(trained.n_rows, new.n_rows, risk=0.05 / len(findings))
    excused = _selected(findings, chance, trained.partners)
    for name, column in columns.items():
        fault = None if name in excused else findings[name].fault
        column |= {"fault": fault and fault.kind, "gross": fault and f'Column "{name}" {fault.words}.'}
    steady = [column for column in columns.values() if not column["calendar"]]
    return {
        "columns": columns,
        "max_psi": max((column["psi"] or 0.0 for column in steady), default=0.0),
        "max_null_rate": max(column["null_rate"] for column in columns.values()),
        "max_unseen_share": max((column["unseen_share"] or 0.0 for column in steady), default=0.0),
        "gross": [column["gross"] for column in columns.values() if column["gross"]],
    }


def _compare(
    encoder: Encoder, before: ColumnProfile, after: ColumnProfile, rows: int, calendar: bool
) -> _Finding:
    if before.weight == 0 or after.weight == 0:
        return _Finding()
    if isinstance(encoder, Lookup) and not encoder.ranked:
        found = _compare_categories(encoder, before, after, rows, calendar)
    elif (old := before.distribution) and (new := after.distribution):
        fault = None if calendar or rows < _FEWEST_ROWS else numeric_fault(before, after)
        found = _Finding(_numeric_psi(old, new), None, shift(old, new), fault)
    else:
        return _Finding()
    return found._replace(shift=0.0) if calendar else found


def _selected(
    findings: Mapping[str, _Finding], chance: float, partners: Mapping[str, Mapping[str, float]] | None
) -> set[str]:
    """The suspect columns that a selection of rows explains: another has moved to match, beyond `chance`.

    Where it is known how the two went together in training, they must have moved that way now. Two columns
    with the same fault may have broken together, so neither speaks for the other.
    """
    possible = {name: found for name, found in findings.items() if not (found.fault and found.fault.certain)}
    moved = {name: found for name, found in possible.items() if abs(found.shift) > chance}

    def matches(name: str, own: _Finding, other: str, found: _Finding) -> bool:
        assert own.fault is not None
        if found.fault and found.fault.kind == own.fault.kind:
            return False
        least = _MATCHING * abs(own.shift)
        if partners and name in partners and other in partners:
            together = partners[name].get(other) or partners[other].get(name, 0.0)
            if not together or (found.unseen is None and together * own.shift * found.shift < 0):
                return False
            if own.fault.kind != "unit":  # rows picked by this very column move its partners only so far
                least *= abs(together)
        return abs(found.shift) >= least

    return {
        name
        for name, own in possible.items()
        if own.fault and any(matches(name, own, *mover) for mover in moved.items())
    }


def _psi(before: Array, after: Array) -> float:
    before, after = (np.maximum(weights / weights.sum(), _LEAST_SHARE) for weights in (before, after))
    return float(((after - before) * np.log(after / before)).sum())


def _is_calendar(encoder: Encoder, before: ColumnProfile, after: ColumnProfile) -> bool:
    """A date; whole numbers or text named like part of one; or a counter that goes on where it stopped."""
    if encoder.kind in ("time", "vector"):
        return encoder.kind == "time"
    samples = [column.distribution for column in (before, after) if column.distribution]
    if not all(sample.whole for sample in samples):
        return False
    words = [word for word in name_words(encoder.name) if word not in _NAMING_WORDS]
    if words and words[-1] in _CALENDAR_WORDS and not {"per", "last", "this"} & set(words):
        return True
    old, new = before.statistics, after.statistics
    return bool(old and new and len(samples) == 2 and old.high > 1 and new.low == old.high + 1)


def _null_fault(before: float, after: float, rows: int) -> Fault | None:
    if rows < _FEWEST_ROWS:
        return None
    if after == 1 and before**rows < RISK**2:
        return Fault("missing", f"is missing in every row, against {before:.1%} in training")
    if after - before > _NULL_RISE + margin(rows):
        return Fault("missing", f"is missing in {after:.0%} of the rows, against {before:.1%} in training")
    return None


def _compare_categories(
    encoder: Lookup, before: ColumnProfile, after: ColumnProfile, rows: int, calendar: bool
) -> _Finding:
    old, new = before.categories, after.categories
    if new is None:
        return _Finding()
    # A bin for each of the model's commonest categories, one for its others, and one for the unseen.
    bins = min(len(encoder.table) - 2, MANY_VALUES)

    def binned(column: ColumnProfile, values: list[Any], weights: list[float]) -> Array:
        slots = np.append(encoder.look_up(values), encoder.unlisted)
        unlisted = 0.0 if column.categories and column.categories.complete else column.weight - sum(weights)
        places = np.where(slots == UNSEEN, bins + 1, np.minimum(slots, bins))
        return np.bincount(places, [*weights, max(unlisted, 0)], bins + 2)

    shares = binned(after, new.values, new.weights)
    found = _Finding(unseen=(unseen := float(shares[-1] / shares.sum())))
    if old and old.complete:
        usual_shares = binned(before, old.values, old.weights)
        change = np.abs(shares / shares.sum() - usual_shares / usual_shares.sum()).max()
        found = _Finding(_psi(usual_shares, shares), unseen, float(change))
    known, slots = set(encoder.categories), dict(zip(new.values, encoder.look_up(new.values), strict=True))
    strangers = {v: w for v, w in new.seen.items() if v not in known and slots[v] == encoder.unlisted}
    if rows < _FEWEST_ROWS or not strangers:
        return found
    spellings = {_plain(value): value for value in encoder.categories}
    respelt = [value for value in strangers if _plain(value) in spellings]
    if (share := sum(strangers[value] for value in respelt) / after.weight) > _RESPELT:
        example = f'"{respelt[0]}" for "{spellings[_plain(respelt[0])]}"'
        words = f"spells known categories differently in {share:.0%} of the rows: {example}"
        return found._replace(fault=Fault("spelling", words))
    # Categories met just once foretell how often a new one turns up (Good, 1953).
    usual = old.rows.count(1) / sum(old.rows) if old and old.complete else 1.0
    if not calendar and unseen - usual > _UNSEEN_RISE + margin(rows):
        example = next(iter(strangers))
        words = f'holds categories unseen in training in {unseen:.0%} of the rows, such as "{example}"'
        return found._replace(fault=Fault("unseen" if unseen > _RENAMED else HARMLESS, words))
    return found


def _plain(value: Any) -> str:
    return str(value).strip().casefold()


def _numeric_psi(old: Distribution, new: Distribution) -> float:
    """Over the training deciles. One that many rows share is a bin of its own."""
    deciles, repeats = np.unique(old.quantiles(DECILES), return_counts=True)
    edges = np.union1d(deciles, np.nextafter(deciles[repeats > 1], -np.inf))
    return _psi(*(np.diff(sample.share_up_to(edges), prepend=0, append=1) for sample in (old, new)))
