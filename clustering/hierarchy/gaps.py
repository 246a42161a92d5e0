"""Single linkage's heights on a sample, corrected to the gaps in the full data.

A sample's edges are long because rows are missing between its leaves. So every row is given to its nearest
leaf, and an edge a-b shrinks to the gap between the two leaves' rows. That gap is bounded through the lean
d(x, b) - d(x, a), which changes by at most twice the distance that x moves: it is at least half the sum of the
least lean on each side. Inside a dense region this is about 0, and between two regions it is their distance.
"""

import numpy as np

from clustering.blocks import Block, Rows
from clustering.hierarchy.leaves import Leaves
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.anchors import ANCHORS, Labeller
from clustering.neighbours.kdtree import Edges
from clustering.neighbours.references import References

_SHORTEST = 1e-9  # of an edge's length: distinct leaves keep a height above 0, so that a cut can part them


def narrowed(tree: Edges, leaves: Leaves, rows: Rows) -> Edges:
    """The same edges with the gaps among `rows` as their lengths, shortest first. One pass."""
    n = len(leaves.x)
    near, far = np.append(tree.first, tree.second), np.append(tree.second, tree.first)
    by_leaf = np.split(np.argsort(near, kind="stable"), np.cumsum(np.bincount(near, minlength=n))[:-1])
    finder = References(leaves.metric, leaves.references).labeller(
        np.arange(n), np.arange(0, n, -(-n // ANCHORS))
    )
    leans = rows.reduce(_least_leans, np.minimum.reduce, finder, leaves.metric, leaves.references, far, by_leaf)
    lengths = np.clip(leans.reshape(2, -1).mean(axis=0), _SHORTEST * tree.lengths, tree.lengths)
    order = np.argsort(lengths, kind="stable")
    return Edges(tree.first[order], tree.second[order], lengths[order])


def _least_leans(
    block: Block, finder: Labeller, metric: Metric, references: Array, far: Array, by_leaf: list[Array]
) -> Array:
    """For each edge in each direction, the least lean among the rows of the leaf that it starts from."""
    x, leans = block.x[block.weights > 0], np.full(len(far), np.inf)
    owners = finder(x)
    x, counts = x[np.argsort(owners)], np.bincount(owners)
    stops = np.cumsum(counts)
    for leaf in np.flatnonzero(counts):
        edges, own = by_leaf[leaf], x[stops[leaf] - counts[leaf] : stops[leaf]]
        distances = metric.pairwise(own, references[np.append(leaf, far[edges])])
        leans[edges] = (distances[:, 1:] - distances[:, :1]).min(axis=0)
    return leans
