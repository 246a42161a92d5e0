"""Two linkages on each row's nearest neighbours. Both follow any shape, and spend no cluster on stray rows.

`density` floods the density from its peaks. Where two groups meet, the height is the lesser one's prominence:
its mass above their saddle, in standard errors. It is a watershed by excess mass.

`graph` starts from a few hundred small basins of that density, and merges the two groups with most links
between them for their mass. It also cuts a narrow neck that is as dense as the groups which it joins.

Finding the neighbours costs O(n² d), and the rest O(n log n).
"""

import numpy as np

from clustering.errors import InputError
from clustering.hierarchy.kernels.basins import fill_merges, flood, join_by_links
from clustering.hierarchy.leaves import Leaves
from clustering.hierarchy.specs import AgglomerativeClusteringSpec
from clustering.hierarchy.tree import OVERFLOW, cut_labels
from clustering.jit import Array
from clustering.neighbours.kdtree import Edges
from clustering.neighbours.lists import Lists, affinities, nearest_lists, reachabilities
from clustering.summaries.rounding import coarse

_FLOODED_NEIGHBOURS = 8  # a saddle lies on a short edge, so longer ones only cost time
_TIE = 1e-6  # the weight of an edge's own length, which decides among equal levels and prominences
_ROWS_PER_BASIN, _FEWEST_BASINS, _MOST_BASINS = 10, 60, 400
_FINER = 0.4  # basins come from this share of the neighbours, so that few straddle a border


def neighbours_of(leaves: Leaves, count: int) -> Lists:
    return nearest_lists(leaves.metric, leaves.matrix() if leaves.metric.precomputed else leaves.x, count)


def link_basins(lists: Lists, w: Array, spec: AgglomerativeClusteringSpec) -> Array:
    """The linkage matrix, from lists of at least `spec.n_neighbors`."""
    if not (np.isfinite(lists.distances).all() and np.isfinite(lists.tree.lengths).all()):
        raise InputError(OVERFLOW)
    masses = np.maximum(w / np.median(w), 1)  # a rare group's rows, added to a sample, count in full
    if spec.linkage == "density":
        return _as_linkage(flooded(lists, masses, spec.n_neighbors))
    return _as_linkage(_linked(lists, masses, spec.n_neighbors))


def flooded(lists: Lists, masses: Array, count: int) -> Edges:
    """A spanning tree whose lengths are the prominences, ascending."""
    radii, edges = lists.radii(count), lists.edges(min(count, _FLOODED_NEIGHBOURS))
    levels = reachabilities(edges, radii)
    order = np.argsort(coarse(levels + _TIE * edges.lengths), kind="stable")
    first, second, lengths = (part[order] for part in edges)
    saliences = np.full(len(order), -1.0)
    flood(first, second, levels[order], masses, radii, saliences)
    used = np.flatnonzero(saliences >= 0)
    heights = coarse((saliences * (lengths > 0) + _TIE * lengths / (lengths.max() or 1))[used])
    order = np.argsort(heights, kind="stable")
    return Edges(first[used[order]], second[used[order]], heights[order])


def _linked(lists: Lists, masses: Array, count: int) -> Edges:
    """A spanning tree whose lengths, between basins, are the rows for each link."""
    n, tree = len(masses), flooded(lists, masses, max(round(_FINER * count), 2))
    m = min(max(n // _ROWS_PER_BASIN, _FEWEST_BASINS), _MOST_BASINS, 1 + int(np.count_nonzero(tree.lengths)))
    if m == 1:
        return tree
    basins, edges = cut_labels(_as_linkage(tree), m).astype(np.int64), lists.edges(count)
    weights = affinities(edges, lists.radii(count)) * np.sqrt(masses[edges.first] * masses[edges.second])
    links = np.bincount(basins[edges.first] * m + basins[edges.second], weights, m * m).reshape(m, m)
    pairs, strengths = np.empty((m - 1, 2), np.int64), np.empty(m - 1)
    join_by_links(coarse(links + links.T), np.bincount(basins, masses), pairs, strengths)
    members, heights = np.unique(basins, return_index=True)[1], np.maximum.accumulate(1 / strengths)
    within = tree.lengths[: n - m] * (heights[0] / tree.lengths[-1])
    return Edges(
        np.append(tree.first[: n - m], members[pairs[:, 0]]),
        np.append(tree.second[: n - m], members[pairs[:, 1]]),
        np.append(np.minimum(within, heights[0]), heights),
    )


def _as_linkage(tree: Edges) -> Array:
    linkage = np.empty((len(tree.lengths), 4))
    fill_merges(tree.first, tree.second, linkage)
    linkage[:, 2] = tree.lengths
    return linkage
