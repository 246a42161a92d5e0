"""Per-cluster weighted sums in float64, about a point of each cluster so that no offset cancels."""

from typing import Any, NamedTuple

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.nearest import NO_VALUES, as_centres, frozen, offsets_at
from clustering.simd.vectors import CHUNK, load, scratch, splat, store, total


class Sums(NamedTuple):
    """Sums over each cluster's rows. Those of several blocks about the same anchors add up."""

    weights: Array
    """(k,): of w."""
    offsets: Array
    """(k, d): of w (x - anchor)."""
    squares: Array
    """(k,): of w |x - anchor|²."""

    @property
    def shifts(self) -> Array:
        """Each cluster's mean less its anchor; zero for an empty one."""
        return self.offsets / np.where(self.weights > 0, self.weights, 1)[:, None]

    @property
    def scatter(self) -> Array:
        """Each cluster's SSE about its mean."""
        return np.maximum(self.squares - np.einsum("ij,ij->i", self.offsets, self.shifts), 0)


def weighted_sum(w: Array, values: Array) -> float:
    """Without BLAS, whose threads would make the rounding depend on the machine."""
    return float(np.einsum("i,i->", w, values))


def cluster_sums(x: Array, w: Array | None, labels: Array, anchors: Array) -> Sums:
    """The sums of rows x (n, d) about anchors (k, d). Rows with a negative label are left out."""
    k, d = anchors.shape
    sums = Sums(np.empty(k), np.empty((k, d)), np.empty(k))
    weights = frozen(NO_VALUES if w is None else w, np.float64)
    fill_sums(frozen(x), weights, np.require(labels, np.int32, ["C", "W"]), as_centres(anchors, x), *sums)
    return sums


@jit(inline=True, borrow=True)
def _add(running: Array, at: int, weight: float, offsets: Any) -> Any:
    """Returns their weighted squares."""
    weighted = splat(weight) * offsets
    store(running, at, load(running, at) + weighted)
    return weighted * offsets


@jit
def fill_sums(
    x: Array, w: Array, labels: Array, anchors: Array, weights: Array, offsets: Array, squares: Array
) -> None:
    """The fields of `Sums`, added in row order. An empty w counts each row once."""
    k, d = anchors.shape
    # For each cluster: chunks of offsets, a chunk of squares, and one that starts with the weight.
    width = (d + CHUNK - 1) // CHUNK * CHUNK
    stride = width + 2 * CHUNK
    running, last = scratch(k * stride, np.float64), width - CHUNK
    for i in range(np.uint64(len(x))):
        j, weight = labels[i], w[i] if len(w) else 1.0
        if j < 0 or weight == 0:
            continue
        at, row, f = j * stride, np.intp(i), 0
        square = load(running, at + width)
        while f < last:
            square = square + _add(running, at + f, weight, offsets_at(x, row, anchors, j, f, CHUNK))
            f += CHUNK
        square = square + _add(running, at + last, weight, offsets_at(x, row, anchors, j, last, d - last))
        store(running, at + width, square)
        running[np.uint64(at + width + CHUNK)] += weight
    for j in range(k):
        squares[j], weights[j] = total(load(running, j * stride + width)), running[j * stride + width + CHUNK]
        for f in range(d):
            offsets[j, f] = running[j * stride + f]
