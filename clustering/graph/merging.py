"""Merging a graph's clusters down to a given number, along their edges."""

import heapq
from itertools import pairwise

import numpy as np

from clustering.jit import Array
from clustering.neighbours.network import Network, renumbered

_CRUMB = 0.7  # of the mean cluster: a smaller one is likelier a knot of near copies than one of the k


def merged(network: Network, k: int) -> Array:
    """Each node's group: k of them, or more if the network has more components.

    The closest pair merges first, by edges over the product of the strengths, as modularity would merge them
    while the resolution falls. A crumb counts as closer, by the square of its smallness.
    """
    starts, ends, weights, strengths = (part.tolist() for part in network)
    links = [dict(zip(ends[lo:hi], weights[lo:hi], strict=True)) for lo, hi in pairwise(starts)]
    parents, crumb = np.arange(network.size), _CRUMB * sum(strengths) / k

    def offer(a: int, b: int) -> tuple[float, int, int]:
        smallness = crumb / min(strengths[a], strengths[b], crumb)
        return -links[a][b] / strengths[a] / strengths[b] * smallness * smallness, a, b

    heap, count = sorted(offer(a, b) for a, own in enumerate(links) for b in own if a < b), network.size
    while heap and count > k:
        *_, a, b = best = heapq.heappop(heap)
        if b in links[a] and best == offer(a, b):
            parents[b], strengths[a], count = a, strengths[a] + strengths[b], count - 1
            for other, weight in links[b].items():
                del links[other][b]
                if other != a:
                    links[a][other] = links[other][a] = links[a].get(other, 0.0) + weight
            links[b] = {}
            for other in links[a]:
                heapq.heappush(heap, offer(min(a, other), max(a, other)))
    for node in range(network.size):
        parents[node] = parents[parents[node]]  # a parent comes earlier, so it is settled
    return renumbered(parents)
