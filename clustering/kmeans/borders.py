"""One pass for bounded sizes: each cluster's sums, and a sample that favours the rows nearest to a border.

A row's lead is how much more its second choice would cost. It is sampled in inverse proportion to that lead
(Duffield, Lund and Thorup's priority sampling), so small changes of price are known exactly, and large ones
roughly. Its random number is a hash of its values, so that equal rows, which must share a label, come as one.
"""

from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, add, concatenate
from clustering.jit import Array
from clustering.kmeans.kernels.transport import fill_value_keys
from clustering.neighbours.nearest import frozen
from clustering.neighbours.wide import lifted, nearest_two
from clustering.summaries.rounding import coarse
from clustering.summaries.sums import Sums, cluster_sums


class Border(NamedTuple):
    """Distinct rows, by rising key."""

    keys: Array
    w: Array
    x: Array
    labels: Array
    leads: Array


class Survey(NamedTuple):
    sums: Sums
    border: Border
    cutoff: float
    """The least key left out."""
    size: int

    @property
    def loads(self) -> Array:
        """The clusters' sizes."""
        return _steady(self.sums.weights)

    def stands_for(self) -> Array:
        """The weight of each sampled row and of those like it. A cluster's add up to its size."""
        w, labels, k = _steady(self.border.w), self.border.labels, len(self.loads)
        extra = w * np.maximum(self.border.leads / self.cutoff - 1, 0)
        missing, estimated = (
            np.maximum(self.loads - np.bincount(labels, w, k), 0),
            np.bincount(labels, extra, k),
        )
        return w + extra * (missing / np.where(estimated > 0, estimated, 1))[labels]


def survey(block: Block, centres: Array, prices: Array, size: int, key: int) -> Survey:
    labels, first, second = nearest_two(*lifted(block.x, centres, prices))
    leads, keys = (second - first + 1e-15 * second + 1e-150) * (second + first + 1e-150), np.empty(len(labels))
    fill_value_keys(frozen(block.x), key, leads, keys)
    if block.w is not None:
        keys[block.w == 0] = np.inf
    found = Border(keys, block.weights, block.x, labels, leads)
    return Survey(cluster_sums(block.x, block.w, labels, centres), *_least(found, np.inf, size), size)


def merged(parts: list[Survey]) -> Survey:
    sums, borders, cutoffs, sizes = zip(*parts, strict=True)
    return Survey(add(sums), *_least(concatenate(borders), min(cutoffs), sizes[0]), sizes[0])


def _steady(weights: Array) -> Array:
    """The last digits of a sum of fractions follow the blocks."""
    return np.where(weights == np.rint(weights), weights, coarse(weights))


def _least(border: Border, cutoff: float, size: int) -> tuple[Border, float]:
    if len(border.keys) > size and len(values := np.unique(border.keys)) > size:
        cutoff = min(cutoff, values[size])
    kept = np.flatnonzero(border.keys < cutoff)
    _, places = np.unique(border.keys[kept], return_inverse=True)
    w = np.bincount(places, border.w[kept])
    examples = np.empty(len(w), np.intp)
    examples[places] = kept
    return Border(*(field.take(examples, axis=0) for field in border))._replace(w=w), cutoff
