"""The weighted rows that k-medoids is solved on, drawn by importance in any metric.

Uniform samples miss a small, far cluster. So rows are drawn by their share of the cost of a rough solution,
and by priority sampling, which bounds the sample however wrong that solution is.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from clustering.blocks import Block, Rows, generator, stream
from clustering.jit import Array
from clustering.medoids.distances import Distances
from clustering.medoids.fasterpam import solve
from clustering.medoids.model import MedoidModel
from clustering.metrics.metric import Metric, check_dissimilarities
from clustering.summaries.poisson import sample
from clustering.summaries.priority import Keyed, keep_least, least_keys, row_keys, stands_for
from clustering.summaries.summary import Summary, rows_at

_PILOT_ROWS = 1_000  # the rough solution only has to tell typical rows from rare ones
_PILOT_SWEEPS = 2
_SHARES = 3  # importance is a sum of three shares, each of which adds up to about 1 over the rows
_OVERDRAW = 1.5  # blocks send this many times the rows wanted, since the sum above is an estimate


@dataclass(frozen=True, eq=False)
class Pool(Summary):
    """Distinct rows. `x` holds references, as `Metric` takes them."""

    importance: Array

    PER_ROW = (*Summary.PER_ROW, "importance")

    def samples(self, size: int, count: int, seed: int) -> list[tuple[Array, Self]]:
        """`count` samples of `size` rows that overlap as little as they can, each with its rows' places."""
        drawn, samples = generator(seed, "medoid samples").random(len(self.importance)), []
        for turn in range(count):
            places, threshold = least_keys((1 - (drawn + turn / count) % 1) / self.importance, size)
            part = self.take(places)
            samples.append((places, replace(part, w=part.w * stands_for(part.importance, threshold))))
        return samples


class _Guide(NamedTuple):
    """The rough solution, with estimates of its cost and of its clusters' weights."""

    medoids: Array
    cost: float
    weights: Array
    n_rows: int


@dataclass(frozen=True, eq=False)
class _Drawn(Keyed):
    importance: Array

    PER_ROW = (*Keyed.PER_ROW, "importance")


def draw_pool(rows: Rows, metric: Metric, k: int, size: int, seed: int, count: int = 1) -> Pool:
    """All rows if there are at most `size`, in one pass; else about enough for `count` such samples, in two."""
    pilot = _pilot(rows, metric, size if rows.n_rows <= size else max(_PILOT_ROWS, 2 * k), seed).distinct()[0]
    if rows.n_rows <= size:
        return Pool(pilot.x, pilot.w, pilot.numbers, pilot.w)
    size *= count
    distances = Distances(rows, metric, pilot)
    rough = solve(distances, k, _PILOT_SWEEPS, generator(seed, "pilot medoids"))
    weights = np.bincount(distances.columns(rough.medoids).argmin(axis=1), pilot.w, len(rough.medoids))
    guide = _Guide(pilot.x[rough.medoids], rough.cost, np.maximum(weights, pilot.w[rough.medoids]), rows.n_rows)

    limit = _OVERDRAW * size / _SHARES if rows.n_rows > size else np.inf
    merge = partial(keep_least, size=size + 1)  # the one beyond `size` sets the threshold
    drawn = rows.reduce(_draw, merge, metric, guide, limit, size + 1, stream(seed, "medoid pool"))
    places, threshold = least_keys(drawn.keys, size)
    drawn = drawn.take(places)
    copies = stands_for(drawn.importance, min(threshold, limit))
    kept, merged = replace(drawn, w=drawn.w * copies).distinct()
    return Pool(kept.x, kept.w, kept.numbers, np.bincount(merged, drawn.importance * copies), exact=False)


def _pilot(rows: Rows, metric: Metric, size: int, seed: int) -> Summary:
    if metric.precomputed:
        rows = replace(rows, blocks=rows.blocks.map(_checked).map(_numbered), n_features=1)
    return sample(rows, size, seed, "medoid pilot")


def _checked(block: Block) -> Block:
    check_dissimilarities(block)
    return block


def _numbered(block: Block) -> Block:
    return block._replace(x=block.start + np.arange(len(block.x), dtype=np.float64)[:, None])


def _draw(block: Block, metric: Metric, guide: _Guide, limit: float, size: int, key: int) -> _Drawn:
    nearest, distance, _ = MedoidModel(guide.medoids, metric).nearest_two(block.x)
    w = block.weights
    of_cost = w * np.maximum(distance, 0) / guide.cost if guide.cost > 0 else distance > 0
    importance = of_cost + w / (len(guide.weights) * guide.weights)[nearest] + 1 / guide.n_rows
    keys = row_keys(block, key, importance)
    places = np.flatnonzero((keys < limit) & (w > 0))
    places = places[least_keys(keys[places], size)[0]]
    source = _numbered(block) if metric.precomputed else block
    return _Drawn(*rows_at(source, places), keys[places], importance[places])
