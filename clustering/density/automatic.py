"""The values of `auto`: neighbourhood and cluster sizes that grow with the data, and eps from the k-distances."""

import math
from typing import NamedTuple

import numpy as np

from clustering.blocks import generator
from clustering.density.points import Points
from clustering.kernels.jit import Array
from clustering.pictures import Curve
from clustering.summaries.kdtree import KDTree

PROBES = 4000  # rows whose k-distances trace the curve
_CURVE_POINTS = 400
_OUTLIERS = 0.005  # the curve's last share, whose height would otherwise decide where the knee is


class Sizes(NamedTuple):
    min_samples: int
    min_cluster_size: int


def automatic_sizes(points: Points) -> Sizes:
    """Both grow without bound while their share of the rows shrinks, as a consistent density estimate needs.

    They are counted in distinct rows of average weight, so that rounded or repeated data doesn't fall apart
    into its piles of equal rows.
    """
    total, n = float(points.w.sum()), points.n_distinct
    samples = min(max(math.sqrt(n) / 3, 5), max(n / 6, 1))
    size = min(max(n**0.6 / 2, 5), max(n / 4, 0.5))
    return Sizes(max(round(samples * total / n), 2), max(round(size * total / n), 2))


def knee(values: Array) -> float:
    """Where an ascending curve lies farthest below its chord (Satopää et al., 2011)."""
    curve = values[: len(values) - int(len(values) * _OUTLIERS)]
    return float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])


def probes(points: Points, seed: int) -> Array:
    """The places of typical points: all of them if they are few and alike, else drawn by weight."""
    if len(points.w) <= PROBES and np.ptp(points.w) == 0:
        return np.arange(len(points.w))
    totals = np.cumsum(points.w)
    shares = (np.arange(PROBES) + generator(seed, "probes").random(PROBES)) / PROBES
    return np.searchsorted(totals, shares * totals[-1])


def shrinkage(tree: KDTree, points: Points, min_samples: float, seed: int) -> float:
    """The radius that holds `min_samples`, as a share of the least radius that a summary resolves.

    As within a data bubble, rows are taken to lie evenly, here in as many dimensions as the data locally has.
    """
    if min_samples >= points.grain:
        return 1.0
    queries = points.x[probes(points, seed)]
    near, far = (tree.kth_distance(k * points.grain, points.w, queries) for k in (1, 2))
    usable = (near > 0) & (far < np.inf)
    growth = np.mean(np.log2(far[usable] / near[usable])) if usable.any() else 0.0  # 1 / dimensions
    return float((min_samples / points.grain) ** np.clip(growth, 1 / points.x.shape[1], 1))


def k_distances(tree: KDTree, points: Points, min_samples: float, seed: int) -> Array:
    """The ascending, finite k-distances of typical rows."""
    gaps = tree.kth_distance(max(min_samples, points.grain), points.w, points.x[probes(points, seed)])
    return np.sort(gaps[gaps < np.inf]) * shrinkage(tree, points, min_samples, seed)


def automatic_eps(tree: KDTree, distances: Array) -> float:
    """The knee; or, where most rows lie on piles of equal rows, half the way to the nearest other pile."""
    if len(distances) and (eps := knee(distances)) > 0:
        return eps
    spacing = tree.kth_distance(2)
    spacing = spacing[(spacing > 0) & (spacing < np.inf)]
    return float(spacing.min()) / 2 if len(spacing) else 1.0


def k_distance_curve(distances: Array, min_samples: int, eps: float) -> Curve:
    shares = np.linspace(0, 1, min(len(distances), _CURVE_POINTS))
    return Curve(
        title="k-distance curve",
        caption=f"The radius that holds {min_samples:,} rows, for each row in order. Rows below eps are core rows.",
        x_label="share of rows",
        y_label="k-distance",
        x=shares,
        y=np.quantile(distances, shares),
        level=eps,
        level_label="eps",
    )
