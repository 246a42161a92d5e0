"""What the neighbour-based solvers work on: distinct weighted rows, all of them or a summary."""

from dataclasses import dataclass, replace

import numpy as np

from clustering.blocks import Block, Blocks, Rows, add, generator
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Model
from clustering.neighbours.kdtree import KDTree
from clustering.neighbours.references import References
from clustering.summaries.equal_rows import group_equal
from clustering.summaries.poisson import sample
from clustering.summaries.summary import Summary

# Below this many bubbles, a neighbourhood measures the luck of the sample and not the density.
BUBBLES_PER_NEIGHBOURHOOD = 12
CLUSTER_GRAINS = 5  # a cluster of fewer such neighbourhoods could be a lump in the sample
_SAMPLED_FOR_REPEATS = 2**14


@dataclass(frozen=True, eq=False)
class Points(Summary):
    """Distinct rows, each with the number of its first occurrence."""

    n_distinct: float
    """The data's distinct rows: a count, or an estimate from the sample."""
    places: Array | None = None
    """Where the points are all the rows: each row's point, or -1 if its weight is zero."""
    grain: float = 0.0
    """Where they are a summary: the least weight of a neighbourhood that it resolves."""

    def tree(self, metric: Metric) -> KDTree:
        return KDTree(metric, self.x, self.numbers)

    def per_row(self, values: Array, otherwise: float) -> Array:
        """Each row's value, from each point's."""
        return np.append(values, values.dtype.type(otherwise))[self.places]

    def row_labels(self, rows: Rows, metric: Metric, labels: Array) -> Blocks[Array] | None:
        """The rows' labels, where the points' labels are certain to be what the model would say."""
        # Without means, distinct rows can be at distance zero, so a row's nearest point need not be itself.
        if self.places is None or not metric.traits.has_means or self.places.min() < 0:
            return None
        return rows.split(self.per_row(labels, -1))


def distinct(summary: Summary, metric: Metric, canonical: bool = False) -> Points:
    """Merge the rows that the metric can't tell apart: in their order, or in one that ignores it."""
    firsts, places, hashes = group_equal(metric.embed(summary.x))
    if canonical and not metric.precomputed:
        order = np.argsort(hashes[firsts], kind="stable")
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        firsts, places = firsts[order], ranks[places]
    elif len(firsts) == len(places):
        return Points(summary.x, summary.w, summary.numbers, len(firsts), places, exact=summary.exact)
    x, w = summary.x.take(firsts, axis=0), np.bincount(places, summary.w)
    return Points(x, w, summary.numbers[firsts], len(firsts), places, exact=summary.exact)


def all_points(rows: Rows, metric: Metric, canonical: bool = False, thorough: bool = True) -> Points:
    """Every row, on the driver. One pass. Unless `thorough`, equal rows stay apart where a sample has none."""
    everything = Summary.whole(*rows.collect())
    if not thorough and everything.w.all() and len(everything) > _SAMPLED_FOR_REPEATS:
        some = everything.x[
            generator(0, "repeats").choice(len(everything), _SAMPLED_FOR_REPEATS, replace=False)
        ]
        if len(group_equal(metric.embed(some))[0]) == len(some):
            return Points(everything.x, everything.w, everything.numbers, len(everything), everything.numbers)
    if everything.w.all():
        return distinct(everything, metric, canonical)
    numbers, places = np.flatnonzero(everything.w), np.full(len(everything), -1)
    points = distinct(everything.take(numbers), metric, canonical)
    places[numbers] = points.places
    return replace(points, places=places)


def sampled_points(rows: Rows, metric: Metric, size: int, seed: int, step: str) -> Points:
    """About `size` rows that stand for all. One pass."""
    points = distinct(sample(rows, size, seed, step), metric)
    if points.exact:
        return replace(points, places=None)
    # Chao's (1984) estimate of the values not drawn, from those drawn once and twice.
    once, twice = np.bincount(np.bincount(np.asarray(points.places)), minlength=3)[1:3].tolist()
    n_distinct = min(len(points.w) + once * (once - 1) / (2 * twice + 2), rows.n_rows)
    grain = BUBBLES_PER_NEIGHBOURHOOD * rows.total_weight / size
    return replace(points, n_distinct=n_distinct, places=None, grain=grain)


def bubbles(rows: Rows, metric: Metric, size: int, seed: int) -> Points:
    """Data bubbles (Breunig et al., 2001): sampled rows, weighted by those nearest. Two passes."""
    points = sampled_points(rows, metric, size, seed, "bubbles")
    w = rows.reduce(_weigh_nearest, add, References.of(metric, points.x, points.numbers))
    return replace(points, w=w).take(w > 0)


def cluster_weights(block: Block, model: Model) -> Array:
    """The weight of the noise, then of each cluster."""
    return np.bincount(model.label(block.x) + 1, block.weights, model.n_clusters + 1)


def renumbered(labels: Array, keep: Array) -> Array:
    """Labels in which the clusters to keep count from zero, and the others are noise."""
    return np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1).astype(np.int32)[labels]


def _weigh_nearest(block: Block, references: References) -> Array:
    return np.bincount(references.within(block.x)[0], block.weights, len(references.x))
