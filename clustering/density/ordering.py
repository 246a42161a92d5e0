"""An OPTICS ordering, and the three ways to read clusters from its reachability plot."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clustering.density.automatic import knee
from clustering.density.condensed import condense, select
from clustering.density.kernels.optics_order import Queue, fill_order
from clustering.jit import Array
from clustering.model import NOISE
from clustering.neighbours.kd_walk import new_scratch
from clustering.neighbours.kdtree import ROUNDING, Edges, KDTree

# In an outline of this many steps a valley's wall is steep, and a valley of fewer steps is chance.
OUTLINE_STEPS, _FEWEST_STEPS = 1000, 12
_RESOLVED_GAP = 2  # between bubbles, a step of more neighbourhood radii than this crosses empty space


@dataclass(frozen=True, eq=False)
class Ordering:
    """All but `order` are indexed by point."""

    order: Array
    reach: Array
    cores: Array
    predecessors: Array
    w: Array

    @classmethod
    def of(cls, tree: KDTree, w: Array, min_samples: float, max_eps: float) -> Self:
        n, nodes = len(w), len(tree.tree.nodes)
        cores = tree.kth_distance(min_samples, w)
        cores[cores > max_eps] = np.inf
        order, reach, predecessors = np.empty(n, np.int64), np.empty(n), np.full(n, -1)
        given = tree.reduce(cores[tree.order]), tree.reduce(max_eps)
        upcoming, visited = np.empty((2, nodes), np.int64)
        queue = Queue(np.full(n, np.inf), np.full(nodes, np.inf), upcoming, visited, tree.order, predecessors)
        batches = np.empty((n + 1, 2))
        fill_order(tree.tree, tree.points, new_scratch(), queue, *given, batches, order, reach)
        return cls(tree.order[order], tree.expand(reach), cores, predecessors, w)

    def shrunk(self, factor: float, max_eps: float) -> "Ordering":
        """From the distances between bubbles to those between their rows. A real gap keeps its width."""
        with np.errstate(invalid="ignore"):
            gaps = np.fmax(self.reach - _RESOLVED_GAP * self.cores[self.predecessors], 0)
        reach, cores = np.minimum(factor * self.reach + gaps, self.reach), factor * self.cores
        reach[reach > max_eps] = cores[cores > max_eps] = np.inf
        return Ordering(self.order, reach, cores, self.predecessors, self.w)

    def cut(self, eps: float) -> Array:
        """DBSCAN's clusters at this eps, but for a few border points that come before their cluster."""
        far, core = self.reach[self.order] > eps, self.cores[self.order] <= eps
        return self._by_point(np.where(far & ~core, NOISE, np.cumsum(far & core) - 1))

    def stable(self, min_cluster_size: float, step: float = 0.0) -> Array:
        """The valleys that last longest, as HDBSCAN chooses them; or the only one, up to the plot's knee."""
        steps = self.order[1:]
        sources = np.where(self.predecessors[steps] < 0, self.order[:-1], self.predecessors[steps])
        levels = np.maximum(self.reach[steps], self.cores[steps])
        by_level = np.argsort(levels, kind="stable")
        edges = Edges(sources[by_level], steps[by_level], levels[by_level])
        tree = condense(edges, self.w, self.cores, min_cluster_size)
        finite = np.sort(tree.exits[tree.exits < np.inf])
        if len(finite) and len(tree.parents) == 1:
            return np.where(tree.exits <= knee(finite), 0, NOISE).astype(np.int32)
        return select(tree, epsilon=step)[0]

    def steep(self, xi: float, min_samples: float, least: float, correct: bool) -> tuple[Array, Array]:
        """The labels of the innermost valleys with steep walls, and every valley's (first, last) place."""
        from sklearn.cluster import cluster_optics_xi  # slow to import, and most jobs never need it

        # A point that is heavy enough to be a cluster stands twice: its second entry is the valley's floor.
        places = np.repeat(np.arange(len(self.w)), 1 + (self.w[self.order] >= least * ROUNDING))
        entries, again = self.order[places], np.append(False, places[1:] == places[:-1])
        entry_of = np.append(self._by_point(np.flatnonzero(~again)), -1)
        labels, valleys = np.full(len(self.w), NOISE), np.empty((0, 2), np.int64)
        if len(entries) > 1:
            with np.errstate(divide="ignore"):
                _, found = cluster_optics_xi(
                    reachability=np.where(again, self.cores[entries], self.reach[entries]),
                    predecessor=entry_of[np.where(again, entries, self.predecessors[entries])],
                    ordering=np.arange(len(entries)),
                    min_samples=int(np.clip(round(min_samples / self.w.mean()), 2, len(entries))),
                    min_cluster_size=int(np.clip(least * ROUNDING // self.w.max(), 2, len(entries))),
                    xi=xi,
                    predecessor_correction=correct,
                )
            valleys = places[found.reshape(-1, 2).astype(np.int64)]
        totals = np.append(0, np.cumsum(self.w[self.order]))
        valleys = valleys[totals[valleys[:, 1] + 1] - totals[valleys[:, 0]] >= least * ROUNDING]
        count = 0
        for first, last in valleys.tolist():  # inner valleys come first
            if labels[first : last + 1].max() == NOISE:
                labels[first : last + 1], count = count, count + 1
        return self._by_point(labels), valleys

    def _outline(self, count: int) -> tuple["Ordering", Array]:
        """The plot in about `count` steps, and the place in the order where each starts.

        Each step starts at the highest point of its stretch, so that every wall between valleys is kept.
        """
        reach, totals = self.reach[self.order], np.cumsum(self.w[self.order])
        stretches = ((totals - self.w[self.order]) * (count / totals[-1])).astype(np.int64)
        starts = np.lexsort((-reach, stretches))[np.unique(stretches, return_index=True)[1]]
        w, steps = np.add.reduceat(self.w[self.order], starts), np.arange(len(starts))
        return Ordering(steps, reach[starts], np.minimum.reduceat(reach, starts), steps - 1, w), starts

    def steep_in_outline(self, xi: float, min_samples: float, least: float) -> tuple[Array, Array]:
        """`steep` for a summary, whose plot rises too gradually for any one step to be steep."""
        outline, starts = self._outline(OUTLINE_STEPS)
        labels, valleys = outline.steep(xi, min_samples, max(least, _FEWEST_STEPS * outline.w.mean()), False)
        ends = np.append(starts[1:], len(self.w))
        places = np.column_stack([starts[valleys[:, 0]], ends[valleys[:, 1]] - 1])
        return self._by_point(np.repeat(labels, ends - starts)), places

    def _by_point(self, in_order: Array) -> Array:
        values = np.empty(len(in_order), np.int32)
        values[self.order] = in_order
        return values
