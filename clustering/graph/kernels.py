"""The three steps of Leiden, on a symmetric graph without loops, as CSR arrays (starts, ends, weights).

Moving a node of strength s into a cluster of strength S, to which its edges weigh e, gains e - price s S.
Sums run in the edges' order, so they round alike on every processor.
"""

import numpy as np

from clustering.jit import Array, jit

_NEGLIGIBLE = 1e-12  # of a node's strength: a smaller gain is rounding, which could move it back and forth


@jit(inline=True)
def _gather(
    starts: Array, ends: Array, weights: Array, node: int, labels: Array, sums: Array, met: Array, count: int
) -> int:
    """Add a node's edges to `sums` by label. `met` lists the `count` labels whose sum is not zero."""
    for e in range(starts[node], starts[node + 1]):
        label = np.uint32(labels[np.uint32(ends[np.uint64(e)])])
        met[np.uint64(count)] = label
        count += sums[label] == 0
        sums[label] += weights[np.uint64(e)]
    return count


@jit
def move_nodes(
    starts: Array,
    ends: Array,
    weights: Array,
    strengths: Array,
    price: float,
    queue: Array,
    labels: Array,
    keep_count: bool,
) -> None:
    """Move nodes to their best clusters until none gains. With `keep_count`, no cluster is made or emptied."""
    n = len(labels)
    totals, sums, sizes = np.zeros(n), np.zeros(n), np.zeros(n, np.int32)
    met, unused, queued = np.empty(n + 1, np.int32), np.empty(n, np.int32), np.ones(n, np.bool_)
    for node in range(n):
        totals[labels[node]] += strengths[node]
        sizes[labels[node]] += 1
    spare = 0
    for label in range(n):
        unused[spare] = label
        spare += sizes[label] == 0
    head, waiting = 0, n
    while waiting:
        node = queue[head]
        head, waiting, queued[node] = head + 1 if head + 1 < n else 0, waiting - 1, False
        own, cost = labels[node], price * strengths[node]
        if keep_count and sizes[own] == 1:
            continue
        count = _gather(starts, ends, weights, node, labels, sums, met, 0)
        best = own
        most = sums[own] - cost * (totals[own] - strengths[node]) + _NEGLIGIBLE * strengths[node]
        if most < 0 and sizes[own] > 1 and not keep_count:
            best, most = unused[spare - 1], 0.0
        for label in met[:count]:
            gain, sums[label] = sums[label] - cost * totals[label], 0.0
            if gain > most and label != own:
                best, most = label, gain
        if best == own:
            continue
        spare -= sizes[best] == 0
        labels[node], sizes[best], sizes[own] = best, sizes[best] + 1, sizes[own] - 1
        totals[best] += strengths[node]
        totals[own] -= strengths[node]
        if sizes[own] == 0:
            unused[spare], totals[own], spare = own, 0.0, spare + 1
        for other in ends[starts[node] : starts[node + 1]]:
            if not queued[other] and labels[other] != best:
                queue[head + waiting if head + waiting < n else head + waiting - n] = other
                queued[other], waiting = True, waiting + 1


@jit
def refine(
    starts: Array, ends: Array, weights: Array, strengths: Array, price: float, order: Array, labels: Array
) -> Array:
    """Parts of the clusters: in turn, each node that is still alone joins its best well-connected part."""
    n = len(labels)
    parts, met, alone = np.empty(n, np.int32), np.empty(n + 1, np.int32), np.ones(n, np.bool_)
    totals, own_totals, outward, sums = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    for node in range(n):
        parts[node], own_totals[node] = node, strengths[node]
        totals[labels[node]] += strengths[node]
        for e in range(starts[node], starts[node + 1]):
            outward[node] += weights[e] * (labels[np.uint32(ends[e])] == labels[node])
    for node in order:
        whole, cost = totals[labels[node]], price * strengths[node]
        if not alone[node] or outward[node] < cost * (whole - strengths[node]):
            continue
        best, most, link = node, 0.0, 0.0
        for part in met[: _gather(starts, ends, weights, node, parts, sums, met, 0)]:
            total, weight, sums[part] = own_totals[part], sums[part], 0.0
            gain = weight - cost * total
            if (
                gain > most
                and labels[part] == labels[node]
                and outward[part] >= price * total * (whole - total)
            ):
                best, most, link = part, gain, weight
        if best != node:
            parts[node], alone[node], alone[best] = best, False, False
            own_totals[best] += strengths[node]
            outward[best] += outward[node] - 2 * link
    return parts


@jit
def contract(starts: Array, ends: Array, weights: Array, parts: Array, members: Array) -> tuple[Array, ...]:
    """The graph of the parts, which are numbered from 0. `members` lists the nodes, sorted by part."""
    k = parts[members[-1]] + 1
    new_starts, new_ends, new_weights = np.zeros(k + 1, np.int64), np.empty_like(ends), np.empty_like(weights)
    sums, met, at, filled = np.zeros(k), np.empty(k + 1, np.int32), 0, 0
    for part in range(k):
        count = 0
        while at < len(members) and parts[members[at]] == part:
            count = _gather(starts, ends, weights, members[at], parts, sums, met, count)
            at += 1
        for other in met[:count]:
            if other != part:
                new_ends[filled], new_weights[filled], filled = other, sums[other], filled + 1
            sums[other] = 0.0
        new_starts[part + 1] = filled
    return new_starts, new_ends[:filled], new_weights[:filled]
