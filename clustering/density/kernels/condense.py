"""HDBSCAN's condensed tree, built from the bottom up, straight from a spanning tree's sorted edges."""

from clustering.jit import Array, jit
from clustering.neighbours.union_find import find, union

BOTTOM, TOP, WEIGHT, MASS = range(4)


@jit
def fill_condensed(
    first: Array,
    second: Array,
    levels: Array,
    cores: Array,
    least: float,
    sets: Array,
    weights: Array,
    homes: Array,
    exits: Array,
    parents: Array,
    clusters: Array,
) -> int:
    """Join the edges in turn. A set that weighs `least` is a cluster, and two that meet make a parent.

    sets is (3, n): two union-finds (of all sets, and of those too light to be a cluster), then -1s for each
    set's cluster. weights is overwritten. Fills each row's home cluster and the level at which it leaves, and
    for each cluster its parent and (BOTTOM level, TOP level, WEIGHT, MASS), where the mass sums weight / level
    over all that joined it. Returns the number of clusters; children come before their parents.
    """
    every, light, current = sets[0], sets[1], sets[2]
    count = 0
    for i in range(len(weights)):
        if weights[i] >= least:
            current[i], homes[i], exits[i] = count, count, cores[i]
            clusters[count, BOTTOM], clusters[count, WEIGHT] = cores[i], weights[i]
            clusters[count, MASS], count = weights[i] / cores[i], count + 1
    for e in range(len(levels)):
        a, b, level = find(every, first[e]), find(every, second[e]), levels[e]
        total, cluster = weights[a] + weights[b], -1
        if (current[a] < 0) != (current[b] < 0):
            cluster = current[a] if current[b] < 0 else current[b]
        elif total >= least:
            cluster, count = count, count + 1
            clusters[cluster, BOTTOM] = level
        else:
            union(light, a, b)
        for side in (a, b):
            if cluster >= 0 and current[side] != cluster:
                clusters[cluster, WEIGHT] += weights[side]
                clusters[cluster, MASS] += weights[side] / level
                if current[side] < 0:
                    homes[side], exits[side] = cluster, level
                else:
                    parents[current[side]], clusters[current[side], TOP] = cluster, level
        union(every, a, b)
        root = a if a < b else b
        weights[root], current[root] = total, cluster
    for i in range(len(weights)):
        root = find(light, i)
        homes[i], exits[i] = homes[root], exits[root]
    return count
