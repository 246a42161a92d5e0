"""The report's drawings, as lines and labels for `chart.html`.

The lines are SVG, stretched over the chart. The labels are HTML, placed in per cent of it, so that they keep
their size on any screen or paper.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clustering.describe.projection import ClusterMap
from clustering.describe.spelling import figure
from clustering.jit import Array
from clustering.pictures import Curve, Reachability
from covey.report import words
from covey.report.colours import ACCENT, INK, colour

_SIDE = 1000  # of the SVG's box
_NUMBERED_CLUSTERS = 40
_BADGE_ROOM = 8.0, 7.0  # per cent of a phone's map that a badge covers, across and down
_LAYERS = 3  # each cluster's dots are dealt into these, so that none lies wholly on top
_FEWEST_BRANCHES, _MOST_BRANCHES, _BRANCH_PIXELS = 10, 60, 23
_MIXED = -2  # a branch that holds several clusters


class Line(NamedTuple):
    path: str
    colour: str
    width: float = 1.5
    style: str = ""


class Label(NamedTuple):
    left: float
    top: float
    text: str = ""
    cluster: int | None = None
    place: str = "on"
    """on: centred on the point. after: beyond it. over, under: ending or starting at the chart's side."""


@dataclass
class Chart:
    title: str
    caption: str = ""
    x_label: str = ""
    y_label: str = ""
    frame: tuple[float, float, float, float] = (0, 1, 0, 1)
    """Left, right, bottom and top."""
    size: str = "height: 220px"
    lines: list[Line] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    fault: str | None = None

    def at(self, x: Sequence[float] | Array, y: Sequence[float] | Array) -> tuple[Array, Array]:
        """In per cent from the left and from the top. What lies outside is held at the edge."""
        left, right, bottom, top = self.frame
        across = (np.asarray(x, float) - left) / (right - left or 1)
        down = (top - np.asarray(y, float)) / (top - bottom or 1)
        return 100 * across.clip(0, 1), 100 * down.clip(0, 1)

    def line(
        self, x: Sequence[float] | Array, y: Sequence[float] | Array, colour: str, style: str = ""
    ) -> None:
        self.lines.append(Line("M" + "L".join(self._points(x, y)), colour, 1.5, style))

    def dots(self, x: Sequence[float] | Array, y: Sequence[float] | Array, colour: str, width: float) -> None:
        """Strokes of no length, whose round ends stay round however the box is stretched."""
        self.lines.append(Line("".join(f"M{point}h0" for point in self._points(x, y)), colour, width, "dots"))

    def label(self, x: float, y: float, text: str = "", cluster: int | None = None, place: str = "on") -> None:
        left, top = (round(float(value[0]), 1) for value in self.at([x], [y]))
        self.labels.append(Label(left, top, text, cluster, place))

    def level(self, y: float, text: str) -> None:
        self.line(self.frame[:2], [y, y], ACCENT, "dashed")
        self.label(self.frame[0], y, text, place="over" if self.at([0], [y])[1][0] > 12 else "under")

    def mark_x(self, spell: Callable[[float], str] | None = None, whole: bool = False) -> None:
        self.x_ticks = _ticks(*self.frame[:2], 4, spell, whole)

    def mark_y(self, count: int = 5) -> None:
        self.y_ticks = [(100 - at, text) for at, text in _ticks(*self.frame[2:], count)]

    @property
    def gutter(self) -> int:
        """The characters of the longest tick up the side."""
        return max((len(text) for _, text in self.y_ticks), default=0)

    @property
    def overhang(self) -> int:
        """The characters that reach past the right side."""
        beyond = [len(label.text) + 6 for label in self.labels if label.place == "after"]
        return max([*beyond, *(len(text) // 2 for _, text in self.x_ticks), 1])

    def _points(self, x: Sequence[float] | Array, y: Sequence[float] | Array) -> list[str]:
        points = np.column_stack(self.at(x, y)) * (_SIDE / 100)
        return [f"{a} {b}" for a, b in points[np.isfinite(points).all(axis=1)].round().astype(int).tolist()]


def _ticks(
    low: float, high: float, count: int, spell: Callable[[float], str] | None = None, whole: bool = False
) -> list[tuple[float, str]]:
    """At most `count` + 1 round values, each with its place in per cent."""
    if not 0 < high - low < math.inf:
        return []
    power = math.floor(math.log10((high - low) / count))
    step = next(m * 10.0**power for m in (1, 2, 5, 10) if m * 10.0**power * count >= high - low)
    step = max(step, 1) if whole else step
    values = [i * step for i in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    digits = max(math.floor(math.log10(max(abs(low), abs(high)))) - power + 1, 1)
    spell = spell or (words.compact if digits <= 3 else lambda value: figure(value, digits))
    return [(round(100 * (value - low) / (high - low), 1), spell(value)) for value in values]


def map_dots(points: ClusterMap, ids: Array) -> tuple[Array, Array, Array, list[tuple[int, Array]]]:
    """The points' x, y and published ids, and each id with its points, in the order in which to draw them."""
    x, y, labels = np.array(points.x), np.array(points.y), np.append(ids, -1)[np.array(points.labels, int)]
    order = np.argsort(labels, kind="stable")
    found, starts = np.unique(labels[order], return_index=True)
    groups = sorted(zip(found.tolist(), np.split(order, starts[1:]), strict=False), key=lambda g: -len(g[1]))
    count = _LAYERS if len(groups) <= _NUMBERED_CLUSTERS else 1
    layers = [(id_, own[i::count]) for i in range(count) for id_, own in groups if len(own) > i]
    return x, y, labels, sorted(layers, key=lambda layer: layer[0] >= 0)


def map_chart(points: ClusterMap, ids: Array) -> Chart:
    x, y, labels, layers = map_dots(points, ids)
    left, right, bottom, top = points.frame
    caption = f"{len(x):,} rows. {points.caption}"
    if wild := int(((x < left) | (x > right) | (y < bottom) | (y > top)).sum()):
        caption += f" Drawn at the edge, as they lie far outside: {words.count(wild, 'row')}."
    size = f"aspect-ratio: {min(max(points.aspect or 1.35, 0.9), 2):.2f}"
    chart = Chart("Map", caption, points.x_label, points.y_label, points.frame, size)
    for id_, own in layers:
        chart.dots(x[own], y[own], colour(id_), 6 if len(x) < 600 else 4)
    across, down = chart.at(x, y)
    numbered = list(dict.fromkeys(id_ for id_, _ in layers if id_ >= 0))
    for id_ in numbered if len(numbered) <= _NUMBERED_CLUSTERS else ():
        own = np.flatnonzero(labels == id_)  # a badge sits on a real row: a ring's middle is outside it
        places = np.column_stack([across[own], down[own]]).clip(4, 96)
        cost = np.linalg.norm(places - np.median(places, axis=0), axis=1)
        for label in chart.labels:
            cost += 200 * np.maximum(1 - (np.abs(places - label[:2]) / _BADGE_ROOM).max(axis=1), 0)
        best = places[cost.argmin()].round(1).tolist()
        chart.labels.append(Label(best[0], best[1], cluster=id_))
    if points.has_units:
        chart.mark_x()
        chart.mark_y()
    return chart


def dendrogram(linkage: Array, leaf_weights: Array, leaf_ids: Array) -> Chart:
    """The top of the tree, on its side, with the cut. A branch within one cluster has its colour."""
    n, k = len(linkage) + 1, len(np.unique(leaf_ids[leaf_ids >= 0]))
    children, heights = linkage[:, :2].astype(int).tolist(), np.maximum.accumulate(linkage[:, 2])
    weights, owners = leaf_weights.tolist(), leaf_ids.tolist()
    for a, b in children:
        weights.append(weights[a] + weights[b])
        both = {owners[a], owners[b]} - {-1}
        owners.append(_MIXED if len(both) > 1 else both.pop() if both else -1)
    count = min(max(k + 4, _FEWEST_BRANCHES), _MOST_BRANCHES, n)
    caption = "The top of the tree. Beside each branch are its cluster and its training rows."
    frame = 1.04 * float(heights[-1]) or 1.0, 0.0, count - 0.5, -1.5
    chart = Chart("Dendrogram", caption, "merge height", "", frame, f"height: {_BRANCH_PIXELS * (count + 1)}px")

    def place(node: int) -> tuple[float, float]:
        if node <= 2 * n - 1 - count:
            row, owner = len(chart.labels), owners[node]
            chart.label(0, row, words.compact(weights[node]), owner if owner >= 0 else None, "after")
            return 0.0, row
        ends, height = list(map(place, children[node - n])), float(heights[node - n])
        middle = (ends[0][1] + ends[1][1]) / 2
        for (x, y), child in zip(ends, children[node - n], strict=True):
            chart.line(
                [x, height, height], [y, y, middle], INK if owners[child] == _MIXED else colour(owners[child])
            )
        return height, middle

    place(2 * n - 2)
    chart.x_ticks = [(100 - at, text) for at, text in _ticks(0, frame[0], 4)]
    if 1 < k <= count:
        cut = float(heights[n - k] + (heights[n - k - 1] if k < n else 0)) / 2
        chart.line([cut, cut], [-0.6, count - 0.5], ACCENT, "dashed")
        chart.label(cut, -1.05, "cut")
        chart.caption += f" The dashed line cuts it into {k:,} clusters, at a height of {figure(cut, 3)}."
    elif k > count:
        chart.caption += f" The cut into {k:,} clusters lies deeper than these branches."
    return chart


def curve_chart(curve: Curve) -> Chart:
    """A few far values would flatten the knee, so the frame ends above the level and most of the curve."""
    known = np.isfinite(curve.y)
    x, y = curve.x[known], curve.y[known]
    top = 1.05 * max(min(y.max(), 3 * np.quantile(y, 0.9)), 1.3 * (curve.level or 0)) or 1
    chart = Chart(
        curve.title, curve.caption, curve.x_label, curve.y_label, (x.min(), x.max(), min(y.min(), 0), top)
    )
    chart.line(x, y, colour(0))
    chart.mark_x(words.percent if 0 <= x.min() <= x.max() <= 1 else None)
    chart.mark_y()
    if curve.level is not None:
        chart.level(curve.level, f"{curve.level_label} = {figure(curve.level, 3)}")
        if y.min() < curve.level < y.max():
            chart.dots(x[np.abs(y - curve.level).argmin(), None], [curve.level], ACCENT, 9)
    return chart


def reachability_chart(plot: Reachability, ids: Array, level: float | None) -> Chart:
    finite, n = plot.distances[np.isfinite(plot.distances)], len(plot.distances)
    top = max(1.1 * float(np.quantile(finite, 0.995)) if len(finite) else 0, 1.2 * (level or 0)) or 1
    caption = "Each valley is a cluster, and the deeper it is, the denser. Grey is noise."
    chart = Chart("Reachability", caption, "rows in cluster order", "reachability distance", (0, n, 0, top))
    labels, heights = np.append(ids, -1)[plot.labels], np.minimum(plot.distances, top)
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), n], strict=True):
        id_ = int(labels[start])
        chart.line(
            np.arange(start, stop + 1).repeat(2), [0, *heights[start:stop].repeat(2), 0], colour(id_), "filled"
        )
        if id_ >= 0 and stop - start >= 0.07 * n:
            chart.label((start + stop) / 2, 0.88 * top, cluster=id_)
    chart.mark_y()
    if level:
        chart.level(level, f"eps = {figure(level, 3)}")
    return chart


def score_chart(title: str, ks: Sequence[int], values: Sequence[float | None], chosen: int) -> Chart:
    y = np.array(values, float)
    low, high = np.nanmin(y), np.nanmax(y)
    margin = 0.06 * (high - low) or 0.5
    chart = Chart(title, frame=(ks[0] - 0.3, ks[-1] + 0.3, low - margin, high + margin), size="height: 90px")
    chart.line([chosen, chosen], chart.frame[2:], ACCENT, "dashed")
    chart.line(ks, y, colour(0))
    chart.dots(ks, y, colour(0), 4)
    chart.mark_x(whole=True)
    chart.mark_y(4)
    return chart
