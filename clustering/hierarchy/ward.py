"""Ward linkage with weights, in rounds of reciprocal nearest neighbours (de Rham, 1980).

Under Ward's distance a merge brings no third cluster nearer. So every pair of clusters that are each other's
nearest can merge at once, and only those that pointed at one of them must look again. A round's searches run
together on all threads. O(n² d) time in practice, and O(n d) memory.
"""

import numpy as np

from clustering.blocks import parallel_map, spans
from clustering.errors import InputError
from clustering.hierarchy.kernels.linkage import find_ward_nearest
from clustering.hierarchy.tree import OVERFLOW, as_linkage
from clustering.jit import Array

_TASK_QUERIES = 512  # enough to repay a task's own copying of the clusters into tiles
_FEWEST_TASK_VALUES = 2**23  # queries x clusters x columns that outweigh a task's cost


def ward(x: Array, w: Array) -> Array:
    """The linkage matrix. A height is sqrt(2 x the rise in squared deviations), as in SciPy."""
    n = len(x)
    means, weights, divisors = np.array(x, np.float64, order="C"), w.copy(), 0.5 / w
    nearest, costs = np.zeros(n, np.int64), np.empty(n)
    live = stale = np.arange(n)
    nodes, heights = np.arange(n), np.zeros(2 * n - 1)
    children, made = np.empty((n - 1, 2), np.int64), 0
    while len(live) > 1:
        _search(means, divisors, live, stale, nearest, costs)
        a = live[(nearest[nearest[live]] == live) & (live < nearest[live])]
        if not len(a):  # equal costs can form a ring, but the closest pair is always safe
            a = live[[costs[live].argmin()]]
        b, new = nearest[a], np.arange(made, made + len(a))
        if not np.isfinite(costs[a]).all():
            raise InputError(OVERFLOW)
        children[new, 0], children[new, 1] = nodes[a], nodes[b]
        # Rounding must not put a merge below its parts.
        heights[n + new] = np.maximum(np.sqrt(costs[a]), heights[children[new]].max(axis=1))
        weights[a] += weights[b]
        means[a] += (weights[b] / weights[a])[:, None] * (means[b] - means[a])
        nodes[a], nodes[b], divisors[a] = n + new, -1, 0.5 / weights[a]
        live = live[nodes[live] >= 0]
        pointed_at = nodes[nearest[live]]
        stale = live[(pointed_at < 0) | (pointed_at >= n + made)]
        made += len(a)
    order = np.argsort(heights[n:], kind="stable")
    first, second = np.append(np.arange(n), n + np.argsort(order))[children[order]].T.tolist()
    return as_linkage(list(zip(first, second, heights[n:][order].tolist(), strict=True)))


def _search(means: Array, divisors: Array, live: Array, queries: Array, nearest: Array, costs: Array) -> None:
    def search(span: tuple[int, int]) -> None:
        find_ward_nearest(means, divisors, live, queries[slice(*span)], nearest, costs)

    parts = spans(len(queries), max(_TASK_QUERIES, _FEWEST_TASK_VALUES // (len(live) * means.shape[1])))
    if len(parts) == 1:
        search(parts[0])
    else:
        parallel_map(search, parts)
