"""The edges of the transport problem: for each pair of clusters, the row that loses least by moving.

Row i may be in the m clusters options[i * m : i * m + m]. Each such place is a part, with a cost and an amount
of the row's weight. A cluster lists its parts, and has an edge to each cluster that one of their rows may go
to.
"""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array, jit

_UNLISTED = -2


class Edges(NamedTuple):
    costs: Array
    options: Array
    amounts: Array
    m: int
    heads: Array
    following: Array
    """With `heads`, each cluster's parts as a linked list."""
    counts: Array
    """(k,): of each cluster's edges; -1 until they are first needed."""
    ends: Array
    """(k, k, 3): an edge's cluster, the part that moves, and the part that it becomes."""
    lengths: Array
    """(k, k): infinite for an edge whose rows have all left."""
    places: Array
    """(k,): scratch, all -1."""

    @staticmethod
    def of(costs: Array, options: Array, amounts: Array, k: int) -> "Edges":
        """`amounts` (n, m) is shared. Only the first columns of the square tables are ever touched."""
        heads, counts, places = np.full((3, k), -1)
        following = np.full(costs.size, _UNLISTED, np.int32)
        flat = costs.ravel(), options.ravel(), amounts.ravel()
        tables = np.empty((k, k, 3), np.int32), np.empty((k, k))
        edges = Edges(*flat, costs.shape[1], heads, following, counts, *tables, places)
        _link_all(edges)
        return edges


@jit(borrow=True)
def _link_all(edges: Edges) -> None:
    for part in range(len(edges.amounts)):
        if edges.amounts[part] > 0:
            edges.following[part], edges.heads[edges.options[part]] = edges.heads[edges.options[part]], part


@jit(borrow=True)
def offer(edges: Edges, node: int, part: int, whole_list: bool) -> None:
    """Let the node's edges use this part, and with `whole_list`, those that follow it."""
    costs, options, amounts, m, _, following, counts, ends, lengths, places = edges
    count = max(counts[node], 0)
    for edge in range(count):
        places[ends[node, edge, 0]] = edge
    while part >= 0:
        for new in range(part // m * m, part // m * m + m if amounts[part] > 0 else 0):
            other, length = np.uint32(options[np.uint64(new)]), costs[np.uint64(new)] - costs[part]
            if places[other] < 0:
                places[other], ends[node, count, 0], lengths[node, count] = count, other, np.inf
                count += 1
            at = np.uint64(places[other])
            if length < lengths[node, at] and new != part:
                ends[node, at, 1], ends[node, at, 2], lengths[node, at] = part, new, length
        part = following[part] if whole_list else -1
    for edge in range(count):
        places[ends[node, edge, 0]] = -1
    counts[node] = count


@jit(borrow=True)
def move(edges: Edges, old: int, new: int, amount: float) -> None:
    """Move an amount between two parts of a row."""
    costs, options, amounts, m, heads, following, counts, ends, lengths, _ = edges
    node, target = options[old], options[new]
    amounts[old], amounts[new] = amounts[old] - amount, amounts[new] + amount
    if following[new] == _UNLISTED:
        following[new], heads[target] = heads[target], new
    if counts[target] >= 0:
        offer(edges, np.int64(target), new, False)
    for edge in range(counts[node] if amounts[old] <= 0 else 0):
        if lengths[node, edge] < np.inf and ends[node, edge, 1] == old:
            other, part, shortest = ends[node, edge, 0], heads[node], np.inf
            while part >= 0:
                first = np.uint32(part) // np.uint32(m) * m
                # With every cluster an option, they are in order.
                for at in (
                    range(first + other, first + other + 1) if m == len(heads) else range(first, first + m)
                ):
                    if options[at] == other and amounts[part] > 0 and costs[at] - costs[part] < shortest:
                        ends[node, edge, 1], ends[node, edge, 2], shortest = part, at, costs[at] - costs[part]
                part = following[part]
            lengths[node, edge] = shortest
