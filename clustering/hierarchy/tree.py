"""SciPy linkage matrices: building one, cutting it, and judging how well it keeps the distances.

Cuts go by the order of the rows, so they are also right where heights tie or fall, as centroid linkage's can.
"""

from typing import Any

import numpy as np

from clustering.errors import InputError
from clustering.hierarchy.kernels.dendrogram import cophenetic_moments, lay_out
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.summaries.quantiles import evenly_spaced

OVERFLOW = "The distances between rows are too large for float64. Scale the columns down."
COPHENETIC_LEAVES = 2_000  # two million pairs: milliseconds, and an error in the third digit


def as_linkage(merges: list[tuple[int, int, float]]) -> Array:
    """From (node, node, height) for each merge. Leaves are 0 to n - 1, and merge i makes node n + i."""
    sizes = [1] * (len(merges) + 1)
    for a, b, _ in merges:
        sizes.append(sizes[a] + sizes[b])
    table = np.array(merges, np.float64).reshape(-1, 3)
    if not np.isfinite(table).all():
        raise InputError(OVERFLOW)
    return np.column_stack([np.sort(table[:, :2]), table[:, 2], sizes[len(merges) + 1 :]])


def with_equal_rows(linkage: Array, places: Array) -> Array:
    """The tree over rows, given each row's leaf. The rows of a leaf merge first, at height 0."""
    n, nodes = len(places), [-1] * (len(linkage) + 1)
    merges: list[tuple[int, int, float]] = []
    for row, leaf in enumerate(places.tolist()):
        if nodes[leaf] < 0:
            nodes[leaf] = row
        else:
            merges.append((nodes[leaf], row, 0.0))
            nodes[leaf] = n + len(merges) - 1
    nodes.extend(range(n + len(merges), 2 * n - 1))
    return as_linkage(merges + [(nodes[int(a)], nodes[int(b)], height) for a, b, height, _ in linkage.tolist()])


def tree_attributes(linkage: Array) -> dict[str, object]:
    """The tree under scikit-learn's names, and SciPy's matrix."""
    return {
        "linkage_matrix_": linkage,
        "children_": linkage[:, :2].astype(np.intp),
        "distances_": linkage[:, 2],
        "n_leaves_": len(linkage) + 1,
    }


def cut_labels(linkage: Array, n_clusters: int) -> Array:
    """Each leaf's cluster with the last n_clusters - 1 merges undone, numbered by first appearance."""
    positions, seams = _layout(linkage)
    runs = np.cumsum(np.append(0, seams > len(linkage) - n_clusters))[positions]
    _, first = np.unique(runs, return_index=True)
    return np.argsort(np.argsort(first)).astype(np.int32)[runs]


def count_below(linkage: Array, threshold: float) -> int:
    """The clusters that are left when merging stops at the first height of `threshold` or more."""
    return 1 + int(np.count_nonzero(np.maximum.accumulate(linkage[:, 2]) >= threshold))


def most_clusters(linkage: Array) -> int:
    """The finest cut that keeps together the leaves at distance 0, which no prediction could tell apart."""
    return count_below(linkage, float(np.nextafter(0, 1)))


def spread_leaves(linkage: Array, weights: Array, count: int) -> Array:
    """Up to `count` leaves, evenly spaced in weight along the dendrogram."""
    order = np.argsort(_layout(linkage)[0])
    return order[_hits(weights[order], count)[0]]


def cophenetic_details(
    linkage: Array,
    leaves: Array,
    weights: Array,
    exact: bool = False,
    metric: Metric | None = None,
    references: Array | None = None,
) -> dict[str, Any]:
    """The weighted correlation of leaves' distances with the heights at which they meet, for `Fit.details`.

    It is an estimate unless the leaves are the rows (`exact`) and few enough to use every pair. It is left out
    where it has no value. The `precomputed` metric needs the leaves' `references` too.
    """
    positions, seams = _layout(linkage)
    order = np.argsort(positions)
    w = weights[order]
    if len(order) > COPHENETIC_LEAVES:
        kept, w = _hits(w, COPHENETIC_LEAVES)
        order, seams = order[kept], np.maximum.reduceat(seams[: kept[-1]], kept[:-1])
    if len(order) < 3:
        return {}
    distances = (metric or Metric()).pairwise(
        leaves[order], (leaves if references is None else references)[order]
    )
    total, d, h, dd, hh, dh = cophenetic_moments(distances, seams, linkage[:, 2].copy(), w / w.sum())
    spread_d, spread_h = total * dd - d * d, total * hh - h * h
    if not (0 < spread_d < np.inf and 0 < spread_h < np.inf):
        return {}
    correlation = (total * dh - d * h) / np.sqrt(spread_d) / np.sqrt(spread_h)
    return {
        "cophenetic_correlation": float(np.clip(correlation, -1, 1)),
        "cophenetic_is_estimate": not exact or len(order) < len(leaves),
    }


def _layout(linkage: Array) -> tuple[Array, Array]:
    """Each leaf's position in the dendrogram, and the merge between each two adjacent positions."""
    n = len(linkage) + 1
    sizes = np.append(np.ones(n), linkage[:, 3]).astype(np.int64)
    positions, seams = np.empty(2 * n - 1, np.int64), np.empty(n - 1, np.int64)
    lay_out(np.ascontiguousarray(linkage[:, :2], np.int64), sizes, positions, seams)
    return positions[:n], seams


def _hits(w: Array, count: int) -> tuple[Array, Array]:
    """Systematic sampling: the places hit by `count` equal steps of weight, and how often each was."""
    return np.unique(evenly_spaced(w, count), return_counts=True)
