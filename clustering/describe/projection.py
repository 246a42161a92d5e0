"""A two-dimensional map of the sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clustering.describe.columns import NumberColumn, read_column
from clustering.evaluation.coordinates import coordinates, principal_axes
from clustering.evaluation.strata import Sample
from clustering.evaluation.tally import Tally
from clustering.jit import Array

_POINTS, _POINTS_PER_CLUSTER = 3_000, 20  # more would only overprint


@dataclass
class ClusterMap:
    x: list[float]
    y: list[float]
    labels: list[int]
    x_label: str
    y_label: str


def cluster_map(tally: Tally, features: Sequence[str] = ()) -> ClusterMap:
    """One or two numeric `features` of the tally's table are drawn as they are; otherwise the main axes."""
    rows = tally.sample.thin(_POINTS, min(_POINTS // (tally.n_clusters + 1), _POINTS_PER_CLUSTER))
    axes = _own_axes(rows, features) or _main_axes(rows, tally)
    if tally.metric.traits.geographic:
        axes.reverse()  # longitude runs across
    if len(axes) == 1:
        axes.append((rows.keys * rows.own / (rows.keys * rows.own).max(), "random spread"))
    (x, x_label), (y, y_label) = axes
    shown = np.isfinite(x) & np.isfinite(y)
    return ClusterMap(x[shown].tolist(), y[shown].tolist(), rows.labels[shown].tolist(), x_label, y_label)


def _own_axes(rows: Sample, features: Sequence[str]) -> list[tuple[Array, str]]:
    if rows.table is None or len(features) > 2:
        return []
    columns = [read_column(rows.table, name) for name in features]
    axes = [(c.values, c.name) for c in columns if isinstance(c, NumberColumn) and not c.temporal]
    return axes if len(axes) == len(features) else []


def _main_axes(rows: Sample, tally: Tally) -> list[tuple[Array, str]]:
    if tally.metric.traits.geographic:
        return list(zip(np.degrees(rows.x.T), ("latitude", "longitude"), strict=True))
    points = coordinates(rows.x, rows.numbers, tally.metric)
    if points.shape[1] <= 2 and not tally.metric.precomputed:
        return [(column, f"prepared feature {i}") for i, column in enumerate(points.T, 1)]
    points, shares = principal_axes(points, rows.w, 2)
    return [(points[:, i], f"main axis {i + 1} ({share:.0%} of variance)") for i, share in enumerate(shares)]
