"""Genie (Gagolewski, Bartoszuk and Cena, 2016): single linkage that keeps cluster sizes from growing unequal.

Edges of the minimum spanning tree are merged from the shortest, except that while the Gini index of the sizes
is above a threshold, the shortest edge of a smallest cluster goes next. Sizes are weights. O(n log² n), and a
vectorised O(n) a merge for the index.

An edge taken out of turn may be longer than later ones. Its height is lowered to theirs, so heights never fall.
"""

import heapq

import numpy as np

from clustering.hierarchy.kernels.linkage import merge_sizes
from clustering.hierarchy.tree import as_linkage
from clustering.jit import Array
from clustering.neighbours.kdtree import Edges


def link_edges(tree: Edges, w: Array, gini_threshold: float) -> Array:
    """The linkage matrix, from a spanning tree. A threshold of 1 gives single linkage."""
    n, total, sizes = len(w), float(w.sum()), w.copy()
    if n == 1:
        return as_linkage([])
    pairs = np.column_stack([tree.first, tree.second]).tolist()
    edges: list[list[int]] = [[] for _ in range(n)]  # for each cluster, a heap of the edges that leave it
    for edge, pair in enumerate(pairs):
        for end in pair:
            edges[end].append(edge)
    smallest = [(size, edges[i][0], i, i) for i, size in enumerate(w.tolist())]
    heapq.heapify(smallest)
    nodes, used, shortest = list(range(n)), bytearray(n), 0
    # The sum of |size - size| over all pairs of slots, the emptied ones included.
    differences = float((np.sort(w) * (2 * np.arange(n) - n + 1)).sum())
    merges: list[tuple[int, int, float]] = []
    for done in range(n - 1):
        if gini_threshold < 1 and differences - done * total > gini_threshold * (n - done - 1) * total:
            _, edge, slot, node = heapq.heappop(smallest)
            while nodes[slot] != node:
                _, edge, slot, node = heapq.heappop(smallest)
        else:
            edge = shortest = used.index(0, shortest)
        a, b = sorted(pairs[edge], key=lambda end: -len(edges[end]))
        merges.append((nodes[a], nodes[b], tree.lengths[edge]))
        used[edge], nodes[a], nodes[b] = True, n + done, -1
        differences += merge_sizes(sizes, a, b) if gini_threshold < 1 else 0
        for other in edges[b]:
            if not used[other]:
                pairs[other][pairs[other].index(b)] = a
                heapq.heappush(edges[a], other)
        while edges[a] and used[edges[a][0]]:
            heapq.heappop(edges[a])
        if edges[a]:
            heapq.heappush(smallest, (sizes.item(a), edges[a][0], a, nodes[a]))
    linkage = as_linkage(merges)
    linkage[::-1, 2] = np.minimum.accumulate(linkage[::-1, 2])
    return linkage
