"""Flooding a density from its peaks, and joining its basins by the links between them."""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.union_find import find


@jit
def flood(first: Array, second: Array, levels: Array, masses: Array, radii: Array, saliences: Array) -> None:
    """Join rows along edges in order of level. An edge that joins two groups gets the lesser one's prominence.

    A group's prominence is the most that it has had of: its mass above the level, over the root of its mass.
    Edges within a group keep their salience.
    """
    n = len(masses)
    parents, mass, squares, prominence = np.arange(n), masses.copy(), masses * radii * radii, np.zeros(n)
    for e in range(len(first)):
        a, b = find(parents, first[e]), find(parents, second[e])
        if a != b:
            for side in (a, b):
                excess = mass[side] - squares[side] / levels[e] ** 2 if levels[e] > 0 else 0.0
                prominence[side] = max(prominence[side], excess / np.sqrt(mass[side]))
            saliences[e] = min(prominence[a], prominence[b])
            parents[b], prominence[a] = a, max(prominence[a], prominence[b])
            mass[a] += mass[b]
            squares[a] += squares[b]


@jit
def join_by_links(links: Array, masses: Array, pairs: Array, strengths: Array) -> None:
    """Merge the two groups with most links for their mass, until one is left. Uses up links (m, m) and masses.

    pairs (m - 1, 2) gets a member of each side of each merge.
    """
    m = len(masses)
    best, partner = np.zeros(m), np.full(m, -1)
    for step in range(m - 1):
        a = -1
        for i in range(m):
            if masses[i] > 0:
                if partner[i] < 0:
                    best[i] = -1.0
                    for j in range(m):
                        if links[i, j] > 0 and j != i and masses[j] > 0:
                            strength = links[i, j] * (1 / masses[i] + 1 / masses[j])
                            if strength > best[i]:
                                best[i], partner[i] = strength, j
                if a < 0 or best[i] > best[a]:
                    a = i
        b = partner[a]
        pairs[step, 0], pairs[step, 1], strengths[step] = a, b, best[a]
        masses[a], masses[b] = masses[a] + masses[b], 0.0
        for j in range(m):
            links[a, j] += links[b, j]
            links[j, a] = links[a, j]
            if links[a, j] > 0:
                partner[j] = -1
        partner[a] = -1


@jit
def fill_merges(first: Array, second: Array, linkage: Array) -> None:
    """The nodes and sizes of SciPy's linkage (n - 1, 4) that joins a spanning tree's edges in their order."""
    n = len(first) + 1
    parents, nodes, sizes = np.arange(n), np.arange(n), np.ones(n)
    for e in range(n - 1):
        a, b = find(parents, first[e]), find(parents, second[e])
        linkage[e, 0], linkage[e, 1] = min(nodes[a], nodes[b]), max(nodes[a], nodes[b])
        parents[b], nodes[a] = a, n + e
        linkage[e, 3] = sizes[a] = sizes[a] + sizes[b]
