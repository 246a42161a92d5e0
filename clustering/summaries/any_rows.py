"""What centres ask of a block's rows, whether those are an array or `Sparse`. Centres are always dense."""

from typing import Any

import numpy as np

from clustering.blocks.sparse import Sparse
from clustering.jit import Array
from clustering.neighbours import nearest as narrow
from clustering.neighbours import sparse_centres, wide
from clustering.summaries import sums
from clustering.summaries.sums import Sums


def nearest(x: Any, centres: Array) -> Array:
    return sparse_centres.nearest_two(x, centres)[0] if isinstance(x, Sparse) else wide.nearest(x, centres)


def nearest_two(x: Any, centres: Array) -> tuple[Array, Array, Array]:
    return (sparse_centres if isinstance(x, Sparse) else wide).nearest_two(x, centres)


def squared_distances(x: Any, centres: Array, labels: Array) -> Array:
    return (sparse_centres if isinstance(x, Sparse) else narrow).squared_distances(x, centres, labels)


def dense_rows(x: Any, positions: Array) -> Array:
    """For a few."""
    return x.take(positions).dense() if isinstance(x, Sparse) else x.take(positions, axis=0)


def cluster_sums(x: Any, w: Array | None, labels: Array, anchors: Array) -> Sums:
    if not isinstance(x, Sparse):
        return sums.cluster_sums(x, w, labels, anchors)
    k, w, labels = len(anchors), (1.0 if w is None else w) * (labels >= 0), np.maximum(labels, 0)
    weights, squares = (
        np.bincount(labels, terms, k) for terms in (w, w * squared_distances(x, anchors, labels))
    )
    return Sums(weights, x.totals(labels, w, k).toarray() - weights[:, None] * anchors, squares)
