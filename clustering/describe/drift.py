"""How each column of new data differs from the training data, from their two profiles.

PSI is reported, but it doesn't decide what is gross: a small batch, a change of season or a batch of one
segment all raise it. Gross drift is what a broken feed looks like, beyond what the batch's size explains.
"""

from typing import Any

import numpy as np

from clustering.features.encode.encoders import UNSEEN, Encoder, Lookup
from clustering.features.encode.preparation import Preparation
from clustering.features.profile.columns import ColumnProfile, Distribution, Profile
from clustering.features.profile.infer import name_words
from clustering.jit import Array
from clustering.summaries.quantiles import places_at

_DECILES = np.arange(1, 10) / 10
_LEAST_SHARE = 1e-4  # what PSI takes an empty bin to hold
_RISK = 1e-4  # that chance alone carries a share past its margin
_FEWEST_ROWS = 10  # fewer can't tell a broken feed from a few odd rows

_NULL_RISE = 0.3
_UNSEEN_RISE = 0.5
_RESPELT = 0.1  # of the rows, in known categories with another letter case or stray spaces
_TAIL, _OUTSIDE = 0.005, 0.3  # the share of values beyond either tail of the training values
_STUCK, _MANY_VALUES = 0.9, 64  # the rise in one value's share, in a column that had many values
# The least factor that counts as a change of unit. A column around zero, such as a delay, swings more.
_UNIT, _SIGNED_UNIT, _UNIT_DISTANCE = 1.4, 3.0, 0.05
_UNIT_SPREAD = 0.6  # how far the deciles' log factors may differ, as a share of their median
_NORM_ROUNDING = 0.01  # vectors of unit length differ by rounding alone
_NAMING_WORDS = {"num", "no", "number", "index", "id", "key", "name"}  # month_no is a month; month_spend isn't
_CALENDAR_WORDS = {
    *("year", "quarter", "month", "week", "day", "hour", "date", "season", "period"),
    *("weekday", "dayofweek", "dayofyear", "dow", "doy", "yyyymm", "yyyymmdd", "timestamp", "epoch"),
}


def column_drift(trained: Profile, new: Profile, preparation: Preparation) -> dict[str, Any]:
    """JSON values: measures by column, the largest of each, and under `gross` a sentence per broken column.

    Calendar columns move on by nature. They are measured, but only their missing values count.
    """
    columns: dict[str, dict[str, Any]] = {}
    for encoder in preparation.encoders:
        before, after = trained.columns[encoder.name], new.columns[encoder.name]
        rates = before.missing / trained.n_rows, after.missing / max(new.n_rows, 1)
        calendar = _is_calendar(encoder, before, after)
        psi, unseen, fault = None, None, None
        if after.weight > 0 and before.weight > 0:
            present = new.n_rows - after.missing
            if isinstance(encoder, Lookup) and not encoder.ranked:
                psi, unseen, fault = _compare_categories(encoder, before, after, present, calendar)
            elif before.distribution and after.distribution:
                psi = _numeric_psi(before.distribution, after.distribution)
                fault = None if calendar else _numeric_fault(before, after, present)
        fault = _null_fault(*rates, new.n_rows) or fault
        columns[encoder.name] = {
            "psi": psi,
            "null_rate": rates[1],
            "trained_null_rate": rates[0],
            "unseen_share": unseen,
            "calendar": calendar,
            "gross": fault and f'Column "{encoder.name}" {fault}.',
        }
    steady = [column for column in columns.values() if not column["calendar"]]
    return {
        "columns": columns,
        "max_psi": max((column["psi"] or 0.0 for column in steady), default=0.0),
        "max_null_rate": max(column["null_rate"] for column in columns.values()),
        "max_unseen_share": max((column["unseen_share"] or 0.0 for column in steady), default=0.0),
        "gross": [column["gross"] for column in columns.values() if column["gross"]],
    }


def _margin(*sizes: float) -> float:
    """How far chance can move a share between samples of these sizes (Dvoretzky, Kiefer and Wolfowitz)."""
    return float(np.sqrt(np.log(2 / _RISK) / 2 * sum(1 / max(size, 1) for size in sizes)))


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


def _null_fault(before: float, after: float, rows: int) -> str | None:
    if rows < _FEWEST_ROWS:
        return None
    if after == 1 and before**rows < _RISK**2:
        return f"is missing in every row, against {before:.1%} in training"
    if after - before > _NULL_RISE + _margin(rows):
        return f"is missing in {after:.0%} of the rows, against {before:.1%} in training"
    return None


def _compare_categories(
    encoder: Lookup, before: ColumnProfile, after: ColumnProfile, rows: int, calendar: bool
) -> tuple[float | None, float | None, str | None]:
    old, new = before.categories, after.categories
    if new is None:
        return None, None, None
    # A bin for each of the model's commonest categories, one for its others, and one for the unseen.
    bins = min(len(encoder.table) - 2, _MANY_VALUES)

    def binned(column: ColumnProfile, values: list[Any], weights: list[float]) -> Array:
        slots = np.append(encoder.look_up(values), encoder.unlisted)
        unlisted = 0.0 if column.categories and column.categories.complete else column.weight - sum(weights)
        places = np.where(slots == UNSEEN, bins + 1, np.minimum(slots, bins))
        return np.bincount(places, [*weights, max(unlisted, 0)], bins + 2)

    shares = binned(after, new.values, new.weights)
    psi = _psi(binned(before, old.values, old.weights), shares) if old and old.complete else None
    unseen, known = float(shares[-1] / shares.sum()), set(encoder.categories)
    strangers = {value: weight for value, weight in new.seen.items() if value not in known}
    if rows < _FEWEST_ROWS or not strangers:
        return psi, unseen, None
    spellings = {_plain(value): value for value in encoder.categories}
    respelt = [value for value in strangers if _plain(value) in spellings]
    if (share := sum(strangers[value] for value in respelt) / after.weight) > _RESPELT:
        example = f'"{respelt[0]}" for "{spellings[_plain(respelt[0])]}"'
        return psi, unseen, f"spells known categories differently in {share:.0%} of the rows: {example}"
    # Categories met just once foretell how often a new one turns up (Good, 1953).
    usual = old.rows.count(1) / sum(old.rows) if old and old.complete else 1.0
    if not calendar and unseen - usual > _UNSEEN_RISE + _margin(rows):
        example = next(iter(strangers))
        return (
            psi,
            unseen,
            f'holds categories unseen in training in {unseen:.0%} of the rows, such as "{example}"',
        )
    return psi, unseen, None


def _plain(value: Any) -> str:
    return str(value).strip().casefold()


def _numeric_psi(old: Distribution, new: Distribution) -> float:
    """Over the training deciles. One that many rows share is a bin of its own."""
    deciles, repeats = np.unique(old.quantiles(_DECILES), return_counts=True)
    edges = np.union1d(deciles, np.nextafter(deciles[repeats > 1], -np.inf))
    return _psi(*(np.diff(sample.share_up_to(edges), prepend=0, append=1) for sample in (old, new)))


def _numeric_fault(before: ColumnProfile, after: ColumnProfile, rows: int) -> str | None:
    old, new = before.distribution, after.distribution
    assert old is not None and new is not None
    if rows < _FEWEST_ROWS:
        return None
    margin, vector = _margin(old.size, new.size), before.kind == "vector"
    points = np.union1d(old.points, new.points)
    distance = np.abs(old.share_up_to(points) - new.share_up_to(points)).max()
    if distance > _UNIT_DISTANCE + margin and (factor := _change_of_unit(old, new)):
        return f"is about {factor:.3g} times its training values throughout, as if its unit had changed"
    low, high = old.quantiles([_TAIL, 1 - _TAIL])
    low, high = (low * (1 - _NORM_ROUNDING), high * (1 + _NORM_ROUNDING)) if vector else (low, high)
    outside = 1 - _share_within(new, low, high)
    if outside > _OUTSIDE + margin:
        usual = f"{low:.4g} to {high:.4g}" + (" in length" if vector else "")
        return f"lies outside its usual range, {usual}, in {outside:.0%} of the rows"
    if vector:
        return _moved_components(before, after)
    mode = new.points[new.weights.argmax()]
    share, usual_share = _share_within(new, mode, mode), _share_within(old, mode, mode)
    if len(old.points) > _MANY_VALUES and share - usual_share > max(_STUCK - usual_share / 2, margin):
        return f"is {mode:.6g} in {share:.0%} of the rows, against {usual_share:.1%} in training"
    return None


def _share_within(sample: Distribution, low: float, high: float) -> float:
    return float(np.diff(sample.share_up_to(np.array([np.nextafter(low, -np.inf), high])))[0])


def _change_of_unit(old: Distribution, new: Distribution) -> float | None:
    """The factor by which all deciles of magnitude moved alike, if it is large. Zeros have no unit."""
    deciles = []
    for sample in (old, new):
        order = np.argsort(np.abs(sample.points))
        order = order[sample.points[order] != 0]
        if len(order) == 0:
            return None
        deciles.append(np.abs(sample.points[order])[places_at(sample.weights[order], _DECILES)])
    low, middle, high = np.quantile(np.log(deciles[1] / deciles[0]), [0.125, 0.5, 0.875])
    signed = old.quantiles([0.1])[0] < 0 < old.quantiles([0.9])[0]
    large = abs(middle) > np.log(_SIGNED_UNIT if signed else _UNIT)
    alike = high - low < min(_UNIT_SPREAD * abs(middle), 1) and (len(new.points) > 1 or len(old.points) == 1)
    return float(np.exp(middle)) if large and alike else None


def _moved_components(before: ColumnProfile, after: ColumnProfile) -> str | None:
    old, new = before.statistics, after.statistics
    if old is None or new is None or len(old.mean) != len(new.mean):
        return None  # preparing the rows refuses these, by row
    moved = np.mean((new.mean < old.low) | (new.mean > old.high))
    return f"has moved out of its training range in {moved:.0%} of its components" if moved > _OUTSIDE else None
