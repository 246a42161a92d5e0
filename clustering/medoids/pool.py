"""The weighted rows that k-medoids is solved on, drawn by importance in any metric.

Uniform samples miss a small, far cluster. So rows are drawn by their share of the cost of a rough solution,
and by priority sampling (Duffield, Lund and Thorup, 2007), which bounds the sample however wrong that
solution is: a row's priority is its importance over its random number, and the highest are kept.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, concatenate, generator, stream, uniforms
from clustering.jit import Array
from clustering.medoids.distances import Distances
from clustering.medoids.fasterpam import solve
from clustering.medoids.model import MedoidModel
from clustering.metrics.metric import Metric, check_dissimilarities
from clustering.summaries.distinct import merge_equal
from clustering.summaries.sample import Summary, sample

_PILOT_ROWS = 1_000  # the rough solution only has to tell typical rows from rare ones
_PILOT_SWEEPS = 2
_SHARES = 3  # importance is a sum of three shares, each of which adds up to about 1 over the rows
_OVERDRAW = 1.5  # blocks send this many times the rows wanted, since the sum above is an estimate


class Pool(NamedTuple):
    """Distinct rows in input order. `summary.x` holds references, as `Metric` takes them."""

    summary: Summary
    importance: Array

    def samples(self, size: int, count: int, seed: int) -> list[tuple[Array, Summary]]:
        """`count` samples of `size` rows that overlap as little as they can, each with its rows' places."""
        drawn, samples = generator(seed, "medoid samples").random(len(self.importance)), []
        for turn in range(count):
            places, threshold = _highest(self.importance / (1 - (drawn + turn / count) % 1), size)
            x, w, numbers = (field[places] for field in self.summary)
            samples.append(
                (places, Summary(x, w * np.maximum(1, threshold / self.importance[places]), numbers))
            )
        return samples


class _Guide(NamedTuple):
    """The rough solution, with estimates of its cost and of its clusters' weights."""

    medoids: Array
    cost: float
    weights: Array
    n_rows: int


class _Drawn(NamedTuple):
    summary: Summary
    importance: Array
    priority: Array


def whole(rows: Rows, metric: Metric) -> Summary:
    """Every distinct row of positive weight. One pass."""
    return merge_equal(_pilot(rows, metric, rows.n_rows, 0))[0]


def draw_pool(rows: Rows, metric: Metric, k: int, size: int, seed: int) -> Pool:
    """All rows if there are at most `size`, and otherwise about that many. Two passes."""
    pilot = merge_equal(_pilot(rows, metric, max(_PILOT_ROWS, 2 * k), seed))[0]
    distances = Distances(rows, metric, pilot)
    rough = solve(distances, k, _PILOT_SWEEPS, generator(seed, "pilot medoids"))
    weights = np.bincount(distances.columns(rough.medoids).argmin(axis=1), pilot.w, len(rough.medoids))
    guide = _Guide(pilot.x[rough.medoids], rough.cost, np.maximum(weights, pilot.w[rough.medoids]), rows.n_rows)

    floor = _SHARES / (_OVERDRAW * size) if rows.n_rows > size else 0.0
    merge = partial(_merge, size=size + 1)  # the one beyond `size` sets the threshold
    drawn = rows.reduce(_draw, merge, metric, guide, floor, size + 1, stream(seed, "medoid pool"))
    places, threshold = _highest(drawn.priority, size)
    (x, w, numbers), importance = (field[places] for field in drawn.summary), drawn.importance[places]
    stands_for = np.maximum(1, max(threshold, floor) / importance)
    summary, merged = merge_equal(Summary(x, w * stands_for, numbers))
    return Pool(summary, np.bincount(merged, importance * stands_for))


def _pilot(rows: Rows, metric: Metric, size: int, seed: int) -> Summary:
    if metric.precomputed:
        rows = replace(rows, blocks=rows.blocks.map(_numbered), n_features=1)
    return sample(rows, size, seed, "medoid pilot")


def _numbered(block: Block) -> Block:
    check_dissimilarities(block)
    return block._replace(x=block.start + np.arange(len(block.x), dtype=np.float64)[:, None])


def _draw(block: Block, metric: Metric, guide: _Guide, floor: float, size: int, key: int) -> _Drawn:
    nearest, distance, _ = MedoidModel(guide.medoids, metric).nearest_two(block.x)
    w = block.weights
    of_cost = w * np.maximum(distance, 0) / guide.cost if guide.cost > 0 else distance > 0
    importance = of_cost + w / (len(guide.weights) * guide.weights)[nearest] + 1 / guide.n_rows
    priority = importance / uniforms(key, block.start, len(w))
    places = np.flatnonzero((priority > floor) & (w > 0))
    places = places[_highest(priority[places], size)[0]]
    numbers = block.start + places
    x = numbers[:, None].astype(np.float64) if metric.precomputed else block.x[places]
    return _Drawn(Summary(x, w[places], numbers), importance[places], priority[places])


def _merge(parts: list[_Drawn], size: int) -> _Drawn:
    summary, importance, priority = concatenate(parts)
    places, _ = _highest(priority, size)
    return _Drawn(Summary(*(field[places] for field in summary)), importance[places], priority[places])


def _highest(priority: Array, size: int) -> tuple[Array, float]:
    """The places of the `size` highest priorities, in order, and the highest priority left out."""
    if len(priority) <= size:
        return np.arange(len(priority)), 0.0
    order = np.argpartition(-priority, size)
    return np.sort(order[:size]), float(priority[order[size]])
