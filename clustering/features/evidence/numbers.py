"""The decisions about numeric columns: sentinels, places, shared units, logarithms, wild values and humps."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clustering.features.evidence import tails, units
from clustering.features.evidence.humps import weight_of
from clustering.features.evidence.skew import logarithms, measure_skew
from clustering.features.evidence.values import Survey, at_shares, deviation
from clustering.features.profile import names
from clustering.features.profile.columns import ColumnProfile
from clustering.features.profile.counts import Counts
from clustering.features.profile.infer import Decision
from clustering.features.specs import PLACE_TYPES, ColumnSpec
from clustering.jit import Array
from clustering.metrics.traits import DEGREES

_SQUASHED = 4.0  # a far group that multiplies the deviation by this much would hide what the other rows show
_LOCAL_DEGREES = 10.0  # beyond a region of this size, a far place is no mistake
_OTHER_UNIT = 4.0  # an offset that moves by this factor shows a change of unit
_DROWNING = 4  # columns: among fewer, a gap shows as it is, and weights would only bend shapes
_KEPT_SLACK = 3.0  # a shared unit is kept until the deviations differ by this much more than would make one


@dataclass
class Column:
    """A numeric column while it is being decided."""

    name: str
    settings: dict[str, Any]
    reasons: list[str]
    values: Counts
    """Without its sentinels."""
    before: ColumnProfile | None
    """Where the previous run decided its type: the column as it was then."""
    remarks: list[str] = field(default_factory=list)

    @property
    def is_free(self) -> bool:
        return (
            self.before is None
            and self.settings["type"] == "interval"
            and not {"unit", "scale"} & set(self.settings)
        )

    @property
    def scaled(self) -> Counts:
        """Its values, or their logarithms."""
        offset = self.settings.get("offset")
        return self.values._replace(values=logarithms(self.values.values, offset)) if offset else self.values

    def decision(self) -> Decision:
        remark = " ".join(self.remarks) or None
        return Decision(self.name, ColumnSpec(**self.settings), "; ".join(self.reasons), remark=remark)


def decide_numbers(
    survey: Survey,
    decisions: Mapping[str, Decision],
    before: Mapping[str, ColumnProfile],
    reshape: bool,
    clip: bool,
) -> dict[str, Decision]:
    """`decisions` are of the measured columns; those in `before` are the previous run's, and mostly stand."""
    columns = {
        name: Column(
            name, spec.model_dump(exclude_defaults=True), [reason], survey.values(name), before.get(name)
        )
        for name, spec, reason, *_ in decisions.values()
        if spec
    }
    north, east = names.coordinates_among(list(columns))
    pairs = [(a, b) for a in north for b in east if names.rest_of_place_name(a) == names.rest_of_place_name(b)]
    pairs = pairs or (list(zip(north, east, strict=True)) if len(north) == len(east) == 1 else [])
    # Rows without a position are often put at 0, 0.
    zeroed = {name for pair in pairs if all(_has_lone_zero(columns[name]) for name in pair) for name in pair}
    sentinels = {name: _take_sentinels(column, name in zeroed) for name, column in columns.items()}
    if reshape:
        _find_places([(columns[a], columns[b]) for a, b in pairs])
        _choose_scales(columns)
    widths = _unit_widths(columns.values())
    suspects = [
        name for name in columns if len(sentinels[name].values) or (clip and _strays(columns[name], widths))
    ]
    if inexact := [name for name in suspects if not survey.is_whole(name)]:
        for name, values in survey.exact_ends(inexact).items():
            columns[name].values = values
            sentinels[name] = _take_sentinels(columns[name], name in zeroed)
    for name, column in columns.items():
        _note_sentinels(column, sentinels[name])
        if clip:
            _clip(column, _strays(column, widths) if name in suspects else None)
        if reshape and column.is_free:
            _spare_the_scale(column)
    if reshape and clip and len(columns) >= _DROWNING:
        _weigh_humps(columns)
    return {name: column.decision() for name, column in columns.items()}


def _has_lone_zero(column: Column) -> bool:
    return bool(tails.find_sentinels(column.values, zero=True)[column.values.values == 0].any())


def _take_sentinels(column: Column, zero: bool) -> Counts:
    values = column.values
    found = tails.find_sentinels(values, zero)
    if column.before and (then := column.before.statistics):  # what it took for a measurement stays one
        found &= (values.values < then.low) | (values.values > then.high)
    found |= np.isin(values.values, column.settings.get("sentinels", ()))
    found &= not found.all()
    column.values = values.take(~found)
    return values.take(found)


def _note_sentinels(column: Column, found: Counts) -> None:
    if len(found.values):
        column.settings["sentinels"] = sorted({*found.values.tolist(), *column.settings.get("sentinels", ())})
        spelt = " and ".join(f"{value:.10g}" for value in found.values)
        if column.before is None:
            column.reasons[0] = f"numbers from {column.values.values[0]:.6g} to {column.values.values[-1]:.6g}"
        column.reasons.append(f"{spelt} taken for unknown")
        column.remarks.append(
            f'Column "{column.name}" holds {spelt} in {_rows(found.rows)}, apart from all its other values. '
            "That is taken to mean unknown, and filled in as a missing value."
        )


def _find_places(pairs: Collection[tuple[Column, Column]]) -> None:
    for pair in pairs:
        fits = (
            np.abs(tails.without_far(column.values).values).max() <= DEGREES[role]
            and _clips_to_degrees(column, role)
            for column, role in zip(pair, PLACE_TYPES, strict=True)
        )
        if all(fits) and all(column.is_free for column in pair):
            for column, other, role in zip(pair, pair[::-1], PLACE_TYPES, strict=True):
                column.settings["type"] = role
                column.reasons.append(f"with {other.name}, a place")


def _clips_to_degrees(column: Column, role: str) -> bool:
    """Whether any impossible degrees are few enough to be wild."""
    wrong = column.values.weights[np.abs(column.values.values) > DEGREES[role]].sum()
    return bool(wrong <= tails.few_rows(column.values.weights.sum()))


def _choose_scales(columns: Mapping[str, Column]) -> None:
    skews = {
        name: measure_skew(column.values)
        for name, column in columns.items()
        if column.is_free or "offset" in column.settings
    }
    logged = {name for name, skew in skews.items() if skew and skew.clear and columns[name].is_free}
    for members in units.families([name for name in columns if columns[name].is_free]).values():
        if 2 * len(logged.intersection(members)) <= len(members) and _share_a_unit(columns, members):
            logged -= set(members)
            for name in members:
                columns[name].settings["unit"] = _some(members)
                columns[name].reasons.append(f"one scale for {_some(members)}, which share a unit")
    for name, skew in skews.items():
        column, offset = columns[name], columns[name].settings.get("offset")
        if skew and name in logged:
            column.settings |= {"type": "ratio", "offset": skew.offset}
            column.reasons.append("a long tail, so on a log scale")
        elif skew and offset and not 1 / _OTHER_UNIT < skew.offset / offset < _OTHER_UNIT:
            column.settings["offset"] = skew.offset
            column.reasons.append("a new offset, as its values have moved far")
    for unit, members in _by_unit(column for column in columns.values() if column.before).items():
        if unit != units.VECTOR and not _share_a_unit(columns, members, _KEPT_SLACK):
            for name in members:
                del columns[name].settings["unit"]
                columns[name].reasons.append(f"its own scale, as {_some(members)} no longer share a unit")


def _share_a_unit(columns: Mapping[str, Column], members: list[str], slack: float = 1.0) -> bool:
    return units.are_alike([deviation(tails.without_far(columns[name].values)) for name in members], slack)


def _by_unit(columns: Iterable[Column]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for column in columns:
        if unit := column.settings.get("unit"):
            found.setdefault(unit, []).append(column.name)
    return found


def _unit_widths(columns: Collection[Column]) -> dict[str, float]:
    """Columns of one unit are judged by the widest of them."""
    widths: dict[str, float] = {}
    for column in columns:
        if unit := column.settings.get("unit"):
            widths[unit] = max(widths.get(unit, 0), float(np.ptp(at_shares(column.values, 0.05, 0.95))))
    return widths


def _strays(column: Column, widths: Mapping[str, float]) -> tails.Strays | None:
    """Judged on the column's scale, and given in its own units."""
    values, offset = column.values, column.settings.get("offset")
    if column.settings["type"] == "ratio" and not offset:
        return None
    if (role := column.settings["type"]) in PLACE_TYPES and np.ptp(
        at_shares(values, 0.05, 0.95)
    ) > _LOCAL_DEGREES:
        wrong, limit = np.abs(values.values) > DEGREES[role], float(DEGREES[role])
        return tails.Strays(-limit, limit, wrong) if wrong.any() else None
    if (found := tails.find_strays(column.scaled, widths.get(column.settings.get("unit", ""), 0.0))) is None:
        return None
    ends = (end and math.copysign(offset * math.expm1(abs(end)), end) if offset else end for end in found[:2])
    span = np.ptp(values.values[~found.wild])
    low, high = (end and round(end, 3 - math.floor(math.log10(span or abs(end)))) for end in ends)
    return tails.Strays(low, high, found.wild)


def _clip(column: Column, found: tails.Strays | None) -> None:
    """Bounds follow each night's rows, but far values that the previous run let stand still do."""
    had = column.settings.pop("clip", None)
    if found is None:
        return
    low, high = found.low, found.high
    if column.before and (then := column.before.statistics) and not had:
        known = column.settings.get("sentinels", ())
        low = None if low is not None and then.low < low and then.low not in known else low
        high = None if high is not None and then.high > high and then.high not in known else high
    values = column.values
    wild = (values.values < (-np.inf if low is None else low)) | (
        values.values > (np.inf if high is None else high)
    )
    if wild.any():
        column.settings["clip"], column.values = (low, high), values.take(~wild)
        farthest = max(values.values[wild], key=lambda value: abs(value - at_shares(values, 0.5)[0]))
        column.reasons.append(f"wild in {_rows(values.rows[wild])}, so clipped")
        column.remarks.append(
            f'Column "{column.name}" has wild values in {_rows(values.rows[wild])}, as far as {farthest:.10g}, '
            f"where the others run from {column.values.values[0]:.6g} to {column.values.values[-1]:.6g}. "
            "They are labelled as if just outside that range, and set no scale."
        )


def _spare_the_scale(column: Column) -> None:
    values = column.values
    others = values.weights.sum() - values.weights.max()
    if values.weights.sum() >= tails.FEWEST_ROWS and others <= min(
        tails.few_rows(values.weights.sum()), tails.GROUP_ROWS - 1
    ):
        column.settings["scale"] = "minmax"
        column.reasons.append("nearly constant, so scaled by its range, lest the other rows take a cluster")
    elif deviation(values) > _SQUASHED * deviation(tails.without_far(values)) and np.ptp(
        at_shares(values, 0.25, 0.75)
    ):
        column.settings["scale"] = "robust"
        column.reasons.append("scaled by its quartiles, so that a far group doesn't squash the rest")


def _weigh_humps(columns: Mapping[str, Column]) -> None:
    """A place, or the columns of one unit, get one weight, so that their shapes stay true."""
    roles = ([name for name in columns if columns[name].settings["type"] == role] for role in PLACE_TYPES)
    joined = [list(pair) for pair in names.pair_places(*roles)]
    joined += _by_unit(columns.values()).values()
    alone = columns.keys() - {name for members in joined for name in members}
    for members in (*joined, *([name] for name in alone)):
        group = [columns[name] for name in members]
        is_fixed = any(
            c.before or "scale" in c.settings or c.settings.get("unit") == units.VECTOR for c in group
        )
        if not is_fixed and len(group) < len(columns) and (weight := weight_of([c.scaled for c in group])) > 1:
            for column in group:
                column.settings["weight"] = weight
                column.reasons.append(f"it has gaps, so weight {weight:g}")


def _rows(counts: Array) -> str:
    return "1 row" if counts.sum() == 1 else f"{counts.sum():,.0f} rows"


def _some(members: list[str]) -> str:
    return f"{members[0]} and {members[1]}" if len(members) == 2 else f"{members[0]} to {members[-1]}"
