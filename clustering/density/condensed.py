"""Flat clusters from a density hierarchy, by their stability (Campello, Moulavi and Sander, 2013).

The hierarchy is any spanning tree with a level on each edge: HDBSCAN's, or the chain of an OPTICS plot.
"""

from typing import NamedTuple

import numpy as np

from clustering.density.kernels.condense import BOTTOM, MASS, TOP, WEIGHT, fill_condensed
from clustering.jit import Array
from clustering.model import NOISE
from clustering.neighbours.kdtree import ROUNDING, Edges


class Condensed(NamedTuple):
    homes: Array
    """For each point: the last cluster that it belongs to as the level falls, or -1."""
    exits: Array
    """For each point: the level at which it leaves that cluster."""
    parents: Array
    """For each cluster. Children come first, and the root, whose parent is -1, is last."""
    clusters: Array
    """(clusters, 4): BOTTOM, TOP, WEIGHT and MASS."""

    @property
    def stability(self) -> Array:
        """For each cluster: the sum, over its rows, of the range of 1 / level in which they belong to it."""
        return np.maximum(self.clusters[:, MASS] - self.clusters[:, WEIGHT] / self.clusters[:, TOP], 0)


def condense(edges: Edges, w: Array, cores: Array, min_cluster_size: float) -> Condensed:
    n = len(w)
    # Equal rows are infinitely dense. Half the least real level keeps their stability finite, yet the greatest.
    positive = np.append(edges.lengths[edges.lengths > 0], cores[cores > 0])
    floor = min(positive.min(initial=np.inf), np.finfo(np.float64).max) / 2
    most = 2 * min(n, int(w.sum() / min_cluster_size) + 1)
    homes, exits, parents = np.full(n, -1), np.full(n, np.inf), np.full(most, -1)
    clusters = np.zeros((most, 4))
    clusters[:, TOP] = np.inf
    sets = np.stack([np.arange(n), np.arange(n), homes])
    tree = edges.first, edges.second, np.maximum(edges.lengths, floor), np.maximum(cores, floor)
    count = fill_condensed(*tree, min_cluster_size * ROUNDING, sets, w.copy(), homes, exits, parents, clusters)
    return Condensed(homes, exits, parents[:count], clusters[:count])


def select(
    tree: Condensed,
    leaves: bool = False,
    epsilon: float = 0.0,
    max_size: float | None = None,
    allow_single: bool = False,
) -> tuple[Array, Array]:
    """Each point's label, the heaviest cluster first, and the level at which each cluster ends."""
    parents, tops, root = tree.parents.tolist(), tree.clusters[:, TOP], len(tree.parents) - 1
    if leaves:
        wanted = np.ones(len(parents), np.bool_)
        wanted[tree.parents] = False
    else:
        wanted = _outlast_their_parts(tree, max_size or np.inf)
    wanted[root:] &= allow_single
    owners = _topmost(parents, wanted)
    if epsilon:
        # A cluster that is born below epsilon gives way to its parent, and that in turn to its own.
        wanted = owners == np.arange(len(parents))
        for cluster, parent in enumerate(parents[:root]):
            if wanted[cluster] and tops[cluster] < epsilon and (allow_single or parent != root):
                wanted[parent] = True
        owners = _topmost(parents, wanted)
    chosen = np.flatnonzero(owners == np.arange(len(parents)))
    chosen = chosen[np.argsort(-tree.clusters[chosen, WEIGHT], kind="stable")]
    numbers = np.full(len(parents) + 1, NOISE, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    labels = numbers[np.append(owners, -1)][tree.homes]
    if root in chosen:  # the root holds every point, so it needs a level of its own to leave any out
        labels[tree.exits > (epsilon or tree.clusters[root, BOTTOM])] = NOISE
    return labels, tree.clusters[chosen, BOTTOM]


def _outlast_their_parts(tree: Condensed, max_size: float) -> Array:
    """Whether each cluster is as stable as the best choice among its descendants."""
    own = np.where(tree.clusters[:, WEIGHT] > max_size, -1, tree.stability).tolist()
    parts = [0.0] * (len(own) + 1)
    for cluster, parent in enumerate(tree.parents.tolist()):
        parts[parent] += max(own[cluster], parts[cluster])
    return np.array(own) >= np.array(parts[:-1])


def _topmost(parents: list[int], wanted: Array) -> Array:
    """For each cluster, its highest wanted ancestor (itself included), or -1."""
    owners = [*np.where(wanted, np.arange(len(parents)), -1).tolist(), -1]
    for cluster in reversed(range(len(parents))):
        if owners[parents[cluster]] >= 0:
            owners[cluster] = owners[parents[cluster]]
    return np.array(owners[:-1], np.int64)
