"""A k-d tree over rows in memory, for any metric: counts, nearest rows, components and spanning trees.

Searches cost about log n each in a few columns, and at worst a matrix product in many. Every distance is
computed in float64 from uncentred differences. Equal rows slow a search down: merge them first.
"""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from clustering.blocks import parallel_map, spans
from clustering.jit import Array
from clustering.metrics import distance
from clustering.metrics.metric import Metric
from clustering.neighbours import boruvka, kd_search
from clustering.neighbours.kd_build import arrange, boxed, padded
from clustering.neighbours.kd_walk import EFFORT, new_scratch
from clustering.neighbours.screen import Screen
from clustering.neighbours.union_find import join

_TASKS, _FEWEST_TASK_VALUES = 16, 2**13  # a search is split this far, where each part outweighs a task's cost
_WIDE = 12  # from this many columns on, a matrix product can beat the boxes
_SCREEN_TILE, _FIRST_BATCH = 256, 2  # queries of one product, and of the first trial without it
_GRACE = 4  # queries' worth of extra effort, since a tile's first searches start without a bound
_SCREEN_COST = 1 / 10  # the product costs as much as visiting this share of the nodes
_WORTH_SORTING = 4096  # from this many queries on, searching in leaf order repays the sort
_JOINED_ROWS = 2**18  # of a part: more parts leave more seams for the rounds that follow
ROUNDING = 1 - 1e-9  # ten weights of 0.1 are one row


class Edges(NamedTuple):
    first: Array
    second: Array
    lengths: Array


class KDTree:
    """Arguments and results are in the order of the rows given, and in the metric's own unit.

    With `precomputed`, rows and queries are rows of the matrix, and `numbers` (by default 0, 1, ...) are the
    columns that belong to the tree's rows.
    """

    def __init__(self, metric: Metric, x: Array, numbers: Array | None = None) -> None:
        self.metric = metric
        if metric.precomputed:
            self.points = metric.embed(x)  # sorted numbers stay in their order
            points = (np.arange(len(x)) if numbers is None else numbers)[:, None]
        else:
            points = metric.embed(x)
        code, *rest = metric.measure(points.shape[1])
        measure: Any = (distance.EUCLIDEAN if metric.traits.by_chord else code, *rest)
        self.order, *parts = arrange(points)
        self.tree = boxed(measure, *parts)

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def points(self) -> Array:
        """The embedded rows, in leaf order."""
        return np.ascontiguousarray(self.tree.points)

    def subset(self, keep: Array) -> Self:
        """The tree of the rows where `keep` is true, for a fraction of the cost of building it."""
        part, kept = copy.copy(self), keep[self.order]
        places = np.flatnonzero(kept)
        part.__dict__.pop("_screen", None)
        part.__dict__.pop("points", None)
        part.order = (np.cumsum(keep) - 1)[self.order[places]]
        if self.metric.precomputed:
            part.points = self.points[places]
        part.tree = self.tree.subset(kept)
        return part

    def nearest(self, queries: Array, within: float = np.inf) -> tuple[Array, Array]:
        """Each query's nearest row and its distance; -1 and infinity where none is `within`."""
        points, order = self._queries(queries)
        found, reduced = np.empty(len(points), np.int64), np.empty(len(points))
        self._search(kd_search.find_nearest, points, self.reduce(within), found, reduced)
        rows = np.where(found < 0, -1, self.order[found]) if len(self) else found
        return _unsort(rows, order), _unsort(self.expand(reduced), order)

    def weight_within(
        self, radius: float, w: Array, enough: float = np.inf, queries: Array | None = None, sort: bool = True
    ) -> Array:
        """The weight within `radius` of each query (by default, of each row), counted until there is enough."""
        points, order = self._queries(queries, sort)
        totals, weights = np.empty(len(points)), padded(self._in_leaf_order(w))
        self._search(kd_search.count_within, points, weights, self.reduce(radius), float(enough), totals)
        return _unsort(totals, order)

    def kth_distance(self, k: float, w: Array | None = None, queries: Array | None = None) -> Array:
        """The least radius around each query (by default, each row) that holds weight k, or infinity."""
        points, order = self._queries(queries)
        weights, reduced = np.ones(len(self)) if w is None else self._in_leaf_order(w), np.empty(len(points))

        def search(*start: Any) -> None:
            kd_search.find_kth(*start, weights, k * ROUNDING, np.empty((len(self) + 1, 2)), reduced)

        self._search(search, points)
        return _unsort(self.expand(reduced), order)

    def components(self, radius: float, groups: Array | None = None) -> Array:
        """A number for each row, shared by those that steps of at most `radius`, or given groups, connect."""
        limit, parents = self.reduce(radius), self._parents(groups)
        reached = np.zeros(len(self), np.bool_)
        points = self.points

        def join_part(span: tuple[int, int]) -> None:
            boruvka.join_nearby(self.tree, points, *span, new_scratch(), limit, parents, reached)

        # Parts can be joined side by side only while no group reaches from one into another.
        parallel_map(join_part, spans(len(self), _JOINED_ROWS if groups is None else max(len(self), 1)))
        for _ in self._join_groups(parents, np.full(len(self), limit), limit):
            pass
        return _unsort(parents, self.order)

    def near_other_groups(self, radius: float, groups: Array) -> Array:
        """Whether each row has a row of another group within `radius`."""
        parents, node_groups = self._parents(groups), np.empty(len(self.tree.nodes), np.int64)
        boruvka.label_nodes(self.tree.nodes, parents, node_groups)
        cores, ceilings, floors = np.full((3, len(self)), self.reduce(radius))
        found = np.full(len(self), -1)
        self._search(
            boruvka.find_foreign, self.points, cores, parents, node_groups, ceilings, floors, found, True
        )
        return _unsort(found >= 0, self.order)

    def net(self, radii: Array, ranks: Array) -> Array:
        """Which rows to keep so that each other row has a kept one within its radius. Low ranks go first."""
        kept, turns = np.zeros(len(self), np.bool_), np.argsort(ranks[self.order], kind="stable")
        limits = self._reduce_roughly(radii[self.order])
        kd_search.thin_out(self.tree, self.points, new_scratch(), turns, limits, kept)
        return _unsort(kept, self.order)

    def spanning_tree(self, cores: Array | None = None) -> Edges:
        """A minimum spanning tree, shortest edge first, by Borůvka's algorithm (March, Ram and Gray, 2010).

        With core distances, an edge's length is the mutual reachability: max(distance, both cores).
        """
        floors = np.zeros(len(self)) if cores is None else self._reduce_roughly(cores[self.order])
        empty = Edges(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        rounds = [empty, *self._join_groups(self._parents(None), floors, np.inf)]
        first, second, lengths = map(np.concatenate, zip(*rounds, strict=True))
        by_length = np.argsort(lengths, kind="stable")
        return Edges(
            self.order[first[by_length]], self.order[second[by_length]], self.expand(lengths[by_length])
        )

    def _in_leaf_order(self, w: Array) -> Array:
        return w if (w == w[:1]).all() else w[self.order]  # equal weights are in every order

    def _parents(self, groups: Array | None) -> Array:
        """For each row in leaf order, the first row of its group."""
        if groups is None:
            return np.arange(len(self))
        _, first, inverse = np.unique(groups[self.order], return_index=True, return_inverse=True)
        return first[inverse]

    def _join_groups(self, parents: Array, cores: Array, limit: float) -> Iterator[Edges]:
        """Borůvka's rounds: join each group to its nearest, until none is within the limit."""
        n, nodes = len(self), self.tree.nodes
        floors, found, best, picked = cores.copy(), np.full(n, -1), np.full(n, -1), np.empty(n, np.int64)
        ceilings, node_groups = np.empty(n), np.empty(len(nodes), np.int64)
        while True:
            boruvka.label_nodes(nodes, parents, node_groups)
            if node_groups[0] != boruvka.MIXED:
                return
            ceilings.fill(limit)
            state = cores, parents, node_groups, ceilings, floors, found
            self._search(boruvka.find_foreign, self.points, *state, False)
            first = picked[: boruvka.pick_edges(parents, floors, found, best, picked)]
            if not len(first):
                return
            first = np.sort(first)  # which group was met first depends on the threads' race
            second, joined = found[first], np.empty(len(first), np.bool_)
            join(parents, first, second, joined)
            yield Edges(first[joined], second[joined], floors[first[joined]])

    def _queries(self, queries: Array | None, sort: bool = True) -> tuple[Array, Array | None]:
        if queries is None:
            return self.points, self.order
        points = self.metric.embed(queries)
        if not sort or self.metric.precomputed or min(len(points), len(self)) < _WORTH_SORTING:
            return points, None
        order = arrange(points)[0]
        return points.take(order, axis=0), order

    def _search(self, kernel: Callable[..., None], points: Array, *args: Any) -> None:
        wide = self.metric.traits.by_chord and points.shape[1] >= _WIDE and len(self) > _SCREEN_TILE
        screen = self._screen if wide else None

        def search(span: tuple[int, int]) -> None:
            (lo, hi), scratch, batch = span, new_scratch(), _FIRST_BATCH
            start = lo
            # Wide rows try the boxes in growing batches, until those visit too many nodes.
            while screen and lo < hi:
                if scratch[EFFORT] > (lo - start + _GRACE) * len(self.tree.nodes) * _SCREEN_COST:
                    kernel(self.tree, screen.extend(points[lo:hi]), lo, hi, scratch, *args)
                    return
                stop = min(lo + batch, hi)
                kernel(self.tree, points[lo:stop], lo, stop, scratch, *args)
                lo, batch = stop, 2 * batch
            kernel(self.tree, points[lo:hi], lo, hi, scratch, *args)

        size = max(-(-len(points) // _TASKS), _FEWEST_TASK_VALUES // points.shape[1], 1)
        parts = spans(len(points), _SCREEN_TILE if wide else size)
        if len(parts) == 1:
            search(parts[0])
        else:
            parallel_map(search, parts)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.tree)

    def expand(self, reduced: Array) -> Array:
        """Distances from what the kernels compare, which is a squared chord where that ranks them."""
        return self.metric.from_squared_chords(reduced) if self.metric.traits.by_chord else reduced

    def _reduce_roughly(self, distances: Array) -> Array:
        return self.metric.to_squared_chords(distances) if self.metric.traits.by_chord else distances

    def reduce(self, radii: Any) -> Any:
        """For each radius, the greatest reduced value whose distance is within it, so that both tests agree."""
        rough = self._reduce_roughly(np.asarray(radii, np.float64))[..., None]
        nearby = rough + np.arange(-8, 9) * np.spacing(np.where((rough > 0) & (rough < np.inf), rough, 0))
        fits = self.expand(np.abs(nearby)) <= np.asarray(radii)[..., None]
        return np.where(fits, nearby, nearby[..., :1]).max(axis=-1)


def _unsort(values: Array, order: Array | None) -> Array:
    if order is None:
        return values
    unsorted = np.empty_like(values)
    unsorted[order] = values
    return unsorted
