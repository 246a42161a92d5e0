"""The values of `auto`: sizes that grow with the data, and eps from the k-distances."""

import math
from typing import NamedTuple

import numpy as np

from clustering.blocks import generator
from clustering.density.condensed import condense
from clustering.density.points import BUBBLES_PER_NEIGHBOURHOOD, Points
from clustering.kernels.condense import BOTTOM, TOP, WEIGHT
from clustering.kernels.jit import Array
from clustering.metric import Metric
from clustering.pictures import Curve
from clustering.summaries.kdtree import KDTree

PROBES = 2000  # rows whose k-distances trace the curve
_CURVE_POINTS = 400
_STEADY_ROWS = 10_000  # rows whose clusters are followed through the levels of eps
_NEAR_THE_KNEE = (0.8, 2.5)  # the multiples of the knee that eps may take
_ABOVE_THE_KNEE = 1.25  # preferred, since the knee itself calls a tenth of a Gaussian cluster noise
_SINGLE_CLUSTER = 0.1  # added to the entropy of a stretch, which for one cluster of all rows is zero
_MARGIN = 0.3  # eps keeps this share of its stretch from either end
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
    samples = min(max(math.sqrt(n) / 5, 5), max(n / 6, 1))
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
    return _draw(points, PROBES, seed)


def _draw(points: Points, count: int, seed: int) -> Array:
    """One point from each of `count` equal stretches of weight."""
    totals = np.cumsum(points.w)
    return np.searchsorted(
        totals, (np.arange(count) + generator(seed, "probes").random(count)) / count * totals[-1]
    )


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


def automatic_eps(tree: KDTree, points: Points, distances: Array, sizes: Sizes, seed: int) -> float:
    """The knee, moved to where the clusters are steady.

    Where most rows lie on piles of equal rows the curve has no knee, and eps keeps the piles apart.
    """
    if len(distances) and (eps := knee(distances)) > 0:
        return eps * _steadying_factor(tree.metric, points, sizes, seed)
    spacing = tree.kth_distance(2)
    spacing = spacing[(spacing > 0) & (spacing < np.inf)]
    return float(spacing.min()) / 2 if len(spacing) else 1.0


def _steadying_factor(metric: Metric, points: Points, sizes: Sizes, seed: int) -> float:
    """The knee tells dense rows from sparse ones, but not whether the dense ones hold together.

    So among the levels near it, find the best stretch over which the clusters of a sample neither merge nor
    appear: the one whose length, times the entropy of its clusters, is greatest.
    """
    index, w, grain = np.arange(len(points.w)), points.w, points.grain
    if len(index) > _STEADY_ROWS:
        index, draws = np.unique(_draw(points, _STEADY_ROWS, seed), return_counts=True)
        w = draws * (points.w.sum() / _STEADY_ROWS)
        grain = min(BUBBLES_PER_NEIGHBOURHOOD, sizes.min_samples) * points.w.sum() / _STEADY_ROWS
    tree = KDTree(metric, points.x[index], points.numbers[index])
    neighbours = max(sizes.min_samples, grain)
    cores = tree.kth_distance(neighbours, w)
    level = knee(np.sort(cores[_draw(points._replace(w=w), PROBES, seed)]))
    if not 0 < level < np.inf:
        return 1.0
    least = max(sizes.min_cluster_size, 2 * neighbours)
    clusters = condense(tree.spanning_tree(cores), w, cores, least).clusters
    bottoms, tops = clusters[:, BOTTOM] / level, clusters[:, TOP] / level
    ends = np.unique(np.clip(np.concatenate([bottoms, _NEAR_THE_KNEE]), *_NEAR_THE_KNEE))
    alive = (bottoms <= ends[:-1, None]) & (tops > ends[:-1, None])
    shares = clusters[:, WEIGHT] / w.sum()
    lengths = np.log(ends[1:] / ends[:-1]) * (alive @ (shares * (_SINGLE_CLUSTER - np.log(shares))))
    low, high = ends[np.argmax(lengths) :][:2]
    margin = (high / low) ** _MARGIN
    return float(np.clip(_ABOVE_THE_KNEE, low * margin, high / margin))


def k_distance_curve(distances: Array, min_samples: int, eps: float) -> Curve:
    shares = np.linspace(0, 1, min(len(distances), _CURVE_POINTS))
    return Curve(
        title="k-distance curve",
        caption=f"The radius that holds {min_samples:,} rows, for each row. Core rows lie below eps.",
        x_label="share of rows",
        y_label="k-distance",
        x=shares,
        y=np.quantile(distances, shares),
        level=eps,
        level_label="eps",
    )
