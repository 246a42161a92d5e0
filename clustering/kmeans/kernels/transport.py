"""The cheapest way to move rows between clusters until every size is within bounds: successive shortest paths.

The graph has a node for each cluster, and one for slack. An edge from a to b moves the row of a that loses
least by going to b. Prices are the nodes' potentials. A cluster's quota is the size that its price calls for:
the greatest above the slack's price, the least below it, and any between at that price.
"""

import numpy as np

from clustering.blocks.hashing import uniform
from clustering.jit import Array, jit
from clustering.kmeans.kernels.moves import Edges, move, offer
from clustering.neighbours.nearest import squared_distance

_PATHS_PER_ROW = 16
_DROPPED_BITS, _ODD = np.uint64(20), np.uint64(0xD1342543DE82EF95)


@jit
def fill_value_keys(x: Array, key: int, factors: Array, keys: Array) -> None:
    """factors x a number in (0, 1) that follows the row's values, less their last digits."""
    for i in range(len(x)):
        code = np.uint64(0)
        for f in range(x.shape[1]):
            code = (code + (np.float64(x[i, f] + 0.0).view(np.uint64) >> _DROPPED_BITS)) * _ODD
        keys[i] = factors[i] * uniform(key, code)


@jit
def fill_costs(x: Array, centres: Array, options: Array, costs: Array) -> None:
    for i in range(len(x)):
        for place in range(options.shape[1]):
            costs[i, place] = squared_distance(x, i, centres, np.intp(options[i, place]))


@jit
def transport(edges: Edges, loads: Array, lo: float, hi: float, prices: Array) -> bool:
    """Update the amounts and prices in place. False if some excess found no way out.

    `loads` (k,) are the clusters' sizes, which count other rows too. `prices` has the slack's last, at 0.
    """
    k, solved, tiny = len(loads), True, 0.0
    quotas, excess, distances = np.empty(k), np.empty(k + 1), np.empty(k + 1)
    seen, trail = np.empty(k + 1, np.int64), np.empty((k + 1, 3), np.int64)
    excess[k], distances[k] = 0, np.inf
    for j in range(k):
        quotas[j] = hi if prices[j] > 0 else lo if prices[j] < 0 else min(max(loads[j], lo), hi)
        excess[j], distances[j] = loads[j] - quotas[j], np.inf
        excess[k] -= excess[j]
        tiny += 1e-14 * loads[j]
    # A path nearly always moves a whole row or settles a node. The limit is for slivers that rounding leaves.
    paths = _PATHS_PER_ROW * (len(edges.amounts) // edges.m + k)
    for source in range(k + 1):
        while excess[source] > tiny * (k + 1) and paths:
            paths -= 1
            sink = _shortest_path(edges, source, quotas, lo, hi, excess, tiny, prices, distances, seen, trail)
            if sink < 0:
                solved = False
                break
            amount, node = min(excess[source], -excess[sink]), sink
            while node != source:
                last = trail[node, 0]
                room = (
                    quotas[node] - lo
                    if last == k
                    else hi - quotas[last]
                    if node == k
                    else edges.amounts[trail[node, 1]]
                )
                amount, node = min(amount, room), last
            excess[source], excess[sink], node = excess[source] - amount, excess[sink] + amount, sink
            while node != source:
                last = trail[node, 0]
                if last == k:
                    quotas[node] = lo if amount == quotas[node] - lo else quotas[node] - amount
                elif node == k:
                    quotas[last] = hi if amount == hi - quotas[last] else quotas[last] + amount
                else:
                    move(edges, trail[node, 1], trail[node, 2], amount)
                node = last
    return solved


@jit(borrow=True)
def _shortest_path(
    edges: Edges,
    source: int,
    quotas: Array,
    lo: float,
    hi: float,
    excess: Array,
    tiny: float,
    prices: Array,
    distances: Array,
    seen: Array,
    trail: Array,
) -> int:
    """Dijkstra's search for the nearest node that lacks weight, or -1. Prices rise to make the way there free.

    trail[node] gets the node before it and the two parts of the edge. `distances` starts and ends infinite.
    """
    k, counts, ends, lengths = len(quotas), edges.counts, edges.ends, edges.lengths
    seen[0], distances[source], done, reached, sink = source, 0.0, 0, 1, -1
    while done < reached:  # seen[:done] are settled, and seen[done:reached] are the frontier
        best = done
        for at in range(done + 1, reached):
            best = at if distances[np.uint64(seen[at])] < distances[np.uint64(seen[best])] else best
        node = seen[best]
        seen[best], seen[done], done = seen[done], node, done + 1
        if excess[node] < -tiny:
            sink = node
            break
        if node < k and counts[node] < 0:
            offer(edges, node, edges.heads[node], True)
        count = counts[node] if node < k else 0
        for edge in range(count + 1 if node < k else k):
            if edge < count:
                other, length = np.uint64(ends[node, edge, 0]), lengths[node, edge]
            elif node < k:
                other, length = np.uint64(k), 0.0 if quotas[node] < hi else np.inf
            else:
                other, length = np.uint64(edge), 0.0 if quotas[edge] > lo else np.inf
            distance = distances[node] + max(length + prices[other] - prices[node], 0.0)
            if distance < distances[other]:
                if distances[other] == np.inf:
                    seen[reached], reached = other, reached + 1
                distances[other], trail[other, 0] = distance, node
                if edge < count:
                    trail[other, 1], trail[other, 2] = ends[node, edge, 1], ends[node, edge, 2]
    for at in range(done if sink >= 0 else 0):
        prices[seen[at]] += distances[sink] - distances[seen[at]]
    for at in range(reached):
        distances[seen[at]] = np.inf
    return sink
