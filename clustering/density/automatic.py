"""The values of `auto`: sizes that grow with the data, and eps from the k-distances."""

import math
from typing import NamedTuple

import numpy as np

from clustering.blocks import generator
from clustering.density.condensed import condense
from clustering.density.kernels.condense import BOTTOM, TOP, WEIGHT
from clustering.density.piles import lattice_groups
from clustering.density.points import BUBBLES_PER_NEIGHBOURHOOD, Points
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.kdtree import ROUNDING, KDTree
from clustering.pictures import Curve
from clustering.summaries.quantiles import evenly_spaced

PROBES = 2000  # rows whose k-distances trace the curve
_FEW_PILES = 50  # up to this many distinct rows are categories, and no rounding of a continuous shape
_HEAVIEST = 0.99  # weights are capped at this quantile, so that one huge pile doesn't make all others light
_OF_A_GROUP = 0.25  # a size above this share of a group of piles is too coarse to find it
_CURVE_POINTS = 400
_STEADY_ROWS = 10_000  # rows whose clusters are followed through the levels of eps
_BELOW_THE_KNEE, _PAST_THE_KNEE = 0.8, 2.5  # the multiples of the knee that eps may take
_MOST_ROWS = 0.85  # this share of the clusters' rows should be core rows
_ABOVE_THE_KNEE = 1.25  # preferred, since the knee itself calls a tenth of a Gaussian cluster noise
_SINGLE_CLUSTER = 0.1  # added to the entropy of a stretch, which for one cluster of all rows is zero
_MARGIN = 0.3  # eps keeps this share of its stretch from either end
_OUTLIERS = 0.005  # the curve's last share, whose height would otherwise decide where the knee is


class Sizes(NamedTuple):
    min_samples: int
    min_cluster_size: int
    step: float = 0.0
    """For groups of piles: the distance within which rows must count as together, whatever their weight."""


def automatic_sizes(points: Points, metric: Metric) -> Sizes:
    """Both grow without bound while their share of the rows shrinks, as a consistent density estimate needs.

    They are counted in distinct rows, so that rounded, repeated or unevenly weighted data doesn't fall apart
    into its heavy rows. For a cluster's size, that is Kish's effective number of them.
    """
    total, unit = float(points.w.sum()), typical_weight(points)
    w = np.minimum(points.w, np.quantile(points.w, _HEAVIEST, method="lower"))
    n = total / unit
    sizes, by_rows = _sizes(total, n, n / float(np.mean((w / w.mean()) ** 2))), _sizes(total, total, total)
    match lattice_groups(points, metric, by_rows.min_cluster_size):
        case step, lightest if points.n_distinct <= _FEW_PILES or max(sizes) > _OF_A_GROUP * lightest:
            return by_rows._replace(step=step)
    return sizes


def _sizes(total: float, n: float, effective: float) -> Sizes:
    samples = min(max(math.sqrt(n) / 5, 5), max(n / 6, 1))
    size = min(max(effective**0.6 / 2, 5), max(effective / 4, 0.5))
    return Sizes(max(round(samples * total / n), 2), max(round(size * total / effective), 2))


def typical_weight(points: Points) -> float:
    """The mean weight of a distinct row; but a few piles are clusters, and their rows count one by one."""
    mean = float(points.w.sum() / points.n_distinct)
    return min(mean, 1.0) if points.n_distinct <= _FEW_PILES else mean


def knee(values: Array) -> float:
    """Where an ascending curve lies farthest below its chord (Satopää et al., 2011)."""
    curve = values[: len(values) - int(len(values) * _OUTLIERS)]
    return float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])


def probes(points: Points, seed: int) -> Array:
    """The places of typical points: all of them if they are few and alike, else drawn by weight."""
    if len(points.w) <= PROBES and np.ptp(points.w) == 0:
        return np.arange(len(points.w))
    return _draw(points.w, PROBES, seed)


def _draw(w: Array, count: int, seed: int) -> Array:
    """One point from each of `count` equal stretches of weight."""
    return evenly_spaced(w, count, generator(seed, "probes").random(count))


def shrinkage(tree: KDTree, points: Points, min_samples: float, seed: int) -> float:
    """The radius that holds `min_samples`, as a share of the least radius that a summary resolves.

    As within a data bubble, rows are taken to lie evenly, here in as many dimensions as the data locally has.
    """
    if min_samples >= points.grain:
        return 1.0
    growth = _growth(tree, points.x[probes(points, seed)], points.w, points.grain)
    return float((min_samples / points.grain) ** growth)


def _growth(tree: KDTree, queries: Array, w: Array, k: float) -> float:
    """The power of k with which the k-distance grows: one over the dimensions that the data locally has."""
    near, far = (tree.kth_distance(times * k, w, queries) for times in (1, 2))
    usable = (near > 0) & (far < np.inf)
    growth = np.mean(np.log2(far[usable] / near[usable])) if usable.any() else 0.0
    return float(np.clip(growth, 1 / queries.shape[1], 1))


def k_distances(tree: KDTree, points: Points, min_samples: float, seed: int) -> Array:
    """The ascending, finite k-distances of typical rows."""
    radii = tree.kth_distance(max(min_samples, points.grain), points.w, points.x[probes(points, seed)])
    return np.sort(radii[radii < np.inf]) * shrinkage(tree, points, min_samples, seed)


def automatic_eps(tree: KDTree, points: Points, distances: Array, sizes: Sizes, seed: int) -> float:
    """The knee, moved to where the clusters are steady.

    Where most rows lie on piles of equal rows the curve has no knee, and eps keeps the piles apart.
    """
    if sizes.step:
        return sizes.step
    if len(distances) and (eps := knee(distances)) > 0:
        # On rounded data this can be the very distance of many pairs, which rounding must not leave out.
        return eps * _steadying_factor(tree.metric, points, sizes, seed) / ROUNDING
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
        index, draws = np.unique(_draw(points.w, _STEADY_ROWS, seed), return_counts=True)
        w = draws * (points.w.sum() / _STEADY_ROWS)
        grain = min(BUBBLES_PER_NEIGHBOURHOOD, sizes.min_samples) * points.w.sum() / _STEADY_ROWS
    tree = KDTree(metric, points.x[index], points.numbers[index])
    neighbours = max(sizes.min_samples, grain)
    cores = tree.kth_distance(neighbours, w)
    typical = _draw(w, PROBES, seed)
    level = knee(np.sort(cores[typical]))
    if not 0 < level < np.inf:
        return 1.0
    least = max(sizes.min_cluster_size, 2 * neighbours)
    clusters = condense(tree.spanning_tree(cores), w, cores, least).clusters
    # The multiples are set for two dimensions. In more, a smaller one changes the density as much.
    power = min(2 * _growth(tree, points.x[index[typical]], w, neighbours), 1)
    bottoms, tops, radii = (
        (values / level) ** (1 / power) for values in (clusters[:, BOTTOM], clusters[:, TOP], cores[typical])
    )
    # Clusters of different densities give the curve several knees, so the search goes on past the last.
    dense_enough = max(np.quantile(radii, _MOST_ROWS, method="lower"), 1)
    bounds = _BELOW_THE_KNEE, _PAST_THE_KNEE * dense_enough
    ends = np.unique(np.clip(np.concatenate([bottoms, bounds]), *bounds))
    alive = (bottoms <= ends[:-1, None]) & (tops > ends[:-1, None])
    if alive[-1].sum() > 1 and ends[-2] <= dense_enough:  # these clusters are judged by their whole life
        ends[-1] = bottoms[bottoms > ends[-2]].min()
    shares = clusters[:, WEIGHT] / w.sum()
    entropies = (alive * (shares * (_SINGLE_CLUSTER - np.log(shares)))).sum(axis=1)
    best = np.argmax(np.log(ends[1:] / ends[:-1]) * entropies)
    low, high = ends[best], min(ends[best + 1], bounds[1])
    margin = (high / low) ** _MARGIN
    clustered = min(shares[alive[best]].sum(), 1)
    wanted = max(_ABOVE_THE_KNEE, np.quantile(radii, _MOST_ROWS * clustered, method="lower"))
    return float(np.clip(wanted, low * margin, high / margin) ** power)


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
