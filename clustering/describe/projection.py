"""A two-dimensional map of the sample, with what its axes mean."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustering.describe.columns import CategoryColumn, CircleColumn, NumberColumn, coordinate, read_column
from clustering.describe.spelling import spell
from clustering.evaluation.coordinates import coordinates, principal_axes
from clustering.evaluation.strata import Sample
from clustering.evaluation.tally import Tally
from clustering.graph.evidence import is_wide
from clustering.jit import Array
from clustering.neighbours.layout import Layout

_POINTS, _POINTS_PER_CLUSTER = 3_000, 20  # more would only overprint
# The frame reaches this many times the width of the middle 90% beyond it, and takes in any cluster this large.
_REACH, _FRAMED_SHARE = 0.9, 0.02
_WILD = 3  # times as far from the middle as 95% of the rows lie: such a row has no say in the axes
_RELATED, _NAMED_COLUMNS, _EXAMINED_COLUMNS = 0.4, 4, 200  # an axis is explained by correlations this strong
_LAID_OUT = (
    "Similar rows are drawn near each other. The axes, the groups' sizes and the gaps between them mean little."
)


@dataclass
class ClusterMap:
    x: list[float]
    y: list[float]
    labels: list[int]
    x_label: str
    y_label: str
    frame: tuple[float, float, float, float]
    """Left, right, bottom and top. Wild rows lie outside it."""
    caption: str = ""
    """What the axes mean."""
    has_units: bool = True
    """Whether the axes' numbers mean anything to the table's owner."""
    aspect: float | None = None
    """For places: the frame's width over its height, on the ground."""


class _Axis(NamedTuple):
    values: Array
    label: str
    meaning: str = ""
    has_units: bool = True


def cluster_map(tally: Tally, features: Sequence[str] = (), categorical: Collection[str] = ()) -> ClusterMap:
    """One or two numeric `features` of the tally's table are drawn as they are, wide rows by their
    neighbours, and any others on their main axes."""
    rows = tally.sample.thin(_POINTS, min(_POINTS // (tally.n_clusters + 1), _POINTS_PER_CLUSTER))
    axes = _own_axes(rows, features) or _main_axes(rows, tally, features, categorical)
    roles = [coordinate(axis.label) for axis in axes]
    places = tally.metric.traits.geographic or set(roles) == {"latitude", "longitude"}
    if places and roles[0] != "longitude":
        axes.reverse()  # longitude runs across
    if len(axes) == 1:
        spread = rows.keys * rows.own / (rows.keys * rows.own).max()
        axes.append(_Axis(spread, "random spread", "Rows are spread upwards at random, to be seen."))
    across, up = axes
    shown = np.isfinite(across.values) & np.isfinite(up.values)
    x, y, labels, w = across.values[shown], up.values[shown], rows.labels[shown], rows.w[shown]
    left, right, bottom, top = *_extent(x, labels, w), *_extent(y, labels, w)
    aspect = (right - left) * np.cos(np.radians((top + bottom) / 2)) / (top - bottom)
    return ClusterMap(
        x.tolist(),
        y.tolist(),
        labels.tolist(),
        across.label,
        up.label,
        (left, right, bottom, top),
        f"{across.meaning} {up.meaning}".strip(),
        across.has_units,
        float(aspect) if places else None,
    )


def _extent(values: Array, labels: Array, w: Array) -> tuple[float, float]:
    if not len(values):
        return 0.0, 1.0
    low, high = np.quantile(values, [0.05, 0.95], weights=w, method="inverted_cdf")
    for label in np.flatnonzero(np.bincount(labels + 1, w)[1:] >= _FRAMED_SHARE * w.sum()):
        quartiles = np.quantile(values[labels == label], [0.25, 0.75])
        low, high = min(low, quartiles[0]), max(high, quartiles[1])
    if high > low:
        values = values[(values >= low - _REACH * (high - low)) & (values <= high + _REACH * (high - low))]
    margin = 0.03 * np.ptp(values) or max(0.5, 1e-6 * abs(values[0]))
    return float(values.min() - margin), float(values.max() + margin)


def _own_axes(rows: Sample, features: Sequence[str]) -> list[_Axis]:
    if rows.table is None or len(features) > 2:
        return []
    columns = [read_column(rows.table, name) for name in features]
    axes = [_Axis(_unbroken(c), c.name) for c in columns if isinstance(c, NumberColumn) and not c.temporal]
    return axes if len(axes) == len(features) else []


def _unbroken(column: NumberColumn) -> Array:
    """Longitudes either side of the date line are drawn together, if more than half of the globe is empty."""
    if not isinstance(column, CircleColumn):
        return column.values
    known = column.values[column.order]
    gaps = np.diff(known, append=known[-1])
    if gaps.max() <= column.period / 2:
        return column.values
    return np.where(column.values <= known[gaps.argmax()], column.values + column.period, column.values)


def _main_axes(
    rows: Sample, tally: Tally, features: Sequence[str], categorical: Collection[str]
) -> list[_Axis]:
    if tally.metric.traits.geographic:
        return [_Axis(*axis) for axis in zip(np.degrees(rows.x.T), ("latitude", "longitude"), strict=True)]
    if tally.metric.traits.scaled and is_wide(rows.x):  # two axes would show little of them
        across, up = Layout.of(rows.x, tally.metric, 2).positions.T
        return [_Axis(across, "", _LAID_OUT, has_units=False), _Axis(up, "", has_units=False)]
    points = coordinates(rows.x, rows.numbers, tally.metric)
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    w = rows.w * (distances <= (_WILD * np.quantile(distances, 0.95) or np.inf))
    points, shares = principal_axes(points, w, 2)
    signals = _signals(rows, features, categorical)
    return [
        _Axis(
            points[:, i],
            f"main axis {i + 1} ({share:.0%} of variance)",
            _meaning(("Rightwards", "Upwards")[i], points[:, i], w, signals),
            has_units=False,
        )
        for i, share in enumerate(shares)
    ]


def _signals(
    rows: Sample, features: Sequence[str], categorical: Collection[str]
) -> list[tuple[Array, str, str]]:
    """What an axis may follow, with the words for more and for less of it."""
    signals = []
    for name in features[:_EXAMINED_COLUMNS] if rows.table is not None else ():
        column = read_column(rows.table, name, name in categorical)
        if isinstance(column, NumberColumn):
            more, less = ("later", "earlier") if column.temporal else ("higher", "lower")
            signals.append((column.ranks(rows.w), f"{more} {name}", f"{less} {name}"))
        elif isinstance(column, CategoryColumn):
            common = np.argsort(-np.bincount(column.codes), kind="stable")
            for code in common[: 1 if len(common) == 2 else 3]:
                value = spell(column.values[code])[:30]
                signals.append((1.0 * (column.codes == code), f"{name} {value}", f"{name} not {value}"))
    return signals


def _meaning(direction: str, axis: Array, w: Array, signals: list[tuple[Array, str, str]]) -> str:
    def correlation(values: Array) -> float:
        (a, both), (_, b) = np.cov(values, axis, aweights=w, ddof=0)
        return float(both / np.sqrt(a * b)) if a * b > 0 else 0.0

    found = sorted(
        ((correlation(values), more, less) for values, more, less in signals), key=lambda s: -abs(s[0])
    )
    named = [more if r > 0 else less for r, more, less in found[:_NAMED_COLUMNS] if abs(r) >= _RELATED]
    return f"{direction}: {', '.join(named)}." if named else ""
