"""The k-nearest-neighbour graph of rows in memory: exact while all pairs are cheap, and approximate beyond.

Beyond, dense rows are searched in the lists of their nearest k-means centres, as many as a trial shows to hold
most true neighbours. Wide ones are searched on their main axes, and the candidates are then measured at full
width. Sparse rows read a bounded part of an inverted index. Other metrics always measure every pair.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustering.blocks import Blocks, concatenate, generator, parallel_map, spans
from clustering.blocks.sparse import Sparse
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours import closest
from clustering.neighbours.index import Index, ListIndex, ScanIndex, Sketch, SparseIndex, placed
from clustering.neighbours.inverted import Found, Lists
from clustering.neighbours.nearest import frozen

_EXACT_WORK, _PAIR_OVERHEAD = 5 * 10**10, 32  # pairs x (features + this): about a second of one core
_EXACT_READS, _READS_PER_ROW = 10**9, 2**13  # of sparse values: likewise, and a row's share beyond
_AXES, _SKETCHED_FROM = 128, 192
_CANDIDATES = 1.5  # times k, found on the axes and measured again
_TRIAL_ROWS = 256  # whose true neighbours give the recall, to about 0.01
_WANTED_RECALL, _FEWEST_PROBES, _MOST_PROBES = 0.97, 4, 24
_TASKS, _FEWEST_TASK_ROWS, _MOST_TASK_ROWS = 16, 256, 4096


@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    neighbours: Array
    """int32 (rows, k), nearest first. A row is no neighbour of itself."""
    distances: Array
    index: Index
    """Finds the neighbours of new rows."""
    recall: float | None = None
    """The share of some rows' true neighbours that were found. None where the search was exact."""
    twins: Array | None = None
    """The first row that the index finds at distance zero from each, where it is sure to find one."""

    @property
    def squares(self) -> Array:
        """Of the distances, or of the straight lines that they stand for."""
        metric = self.index.metric
        return metric.to_squared_chords(self.distances) if metric.traits.by_chord else np.square(self.distances)


def neighbour_graph(
    x: Any, metric: Metric, k: int, seed: int = 0, numbers: Array | None = None, local: bool = True
) -> NeighbourGraph:
    """Fewer than k neighbours only if there are no more rows. Merge equal rows first, or they crowd out others.

    With `precomputed`, `numbers` are the rows' own columns. Unless `local`, a large search runs on the cluster.
    """
    k, random = min(k, len(x) - 1), generator(seed, "neighbours")
    if isinstance(x, Sparse):
        return _of_sparse(x, metric, k, random, local)
    if not metric.traits.by_chord:
        own = np.arange(len(x)) if numbers is None else numbers
        index = ScanIndex(metric, own[:, None] if metric.precomputed else x)
        return NeighbourGraph(*_others(_in_parts(index.search, x, k + 1)), index)
    points = _in_parts(lambda part: placed(metric, part), x) if metric.traits.on_sphere else x
    if len(x) ** 2 * (x.shape[1] + _PAIR_OVERHEAD) <= _EXACT_WORK:
        lists = Lists.single(points)
        found = _in_parts(lists.search, points, k + 1)
        rows, squares = _others(found)
        return NeighbourGraph(
            rows, metric.from_squared_chords(squares), ListIndex(metric, lists), None, found.rows[:, 0]
        )
    return _approximate(points, metric, k, random, local)


def _approximate(
    points: Array, metric: Metric, k: int, random: np.random.Generator, local: bool
) -> NeighbourGraph:
    tried = random.permutation(len(points))[:_TRIAL_ROWS]
    truth = _others(_exactly(points, points[tried], k + 1), tried)
    sketch = Sketch.of(points, _AXES, random) if points.shape[1] > _SKETCHED_FROM else None
    searched = _in_parts(sketch, points) if sketch else points
    lists = Lists.of(searched, random)
    probes = _enough_probes(lists, searched[tried], truth.rows)
    wanted = min(int(_CANDIDATES * k if sketch else k) + 1, len(points))
    # In list order, a task's queries ask for the same lists, and their candidates are the same rows.
    found = concatenate(Blocks.of(_parts(len(points)), local).map(_search_own, lists, wanted, probes).collect())
    places = np.argsort(lists.numbers)
    twins = found.rows[places, 0]
    if sketch:
        found = concatenate(
            parallel_map(_measured, _parts(len(points)), points, lists.numbers, found.rows, k + 1)
        )
    rows, squares = _others(Found(found.rows[places], found.distances[places]))
    index, recall = ListIndex(metric, lists, probes, sketch), _recall(squares[tried], truth.distances)
    return NeighbourGraph(rows, metric.from_squared_chords(squares), index, recall, twins)


def _exactly(points: Array, queries: Array, k: int) -> Found:
    """For a few queries: the points are split, so that no copy of them all is made."""

    def search(span: tuple[int, int]) -> Found:
        rows, squares = Lists.single(points[slice(*span)]).search(queries, min(k, span[1] - span[0]))
        return Found(rows + span[0], squares)

    rows, squares = map(np.hstack, zip(*parallel_map(search, _parts(len(points))), strict=True))
    best = np.argsort(squares, axis=1, kind="stable")[:, :k]
    return Found(np.take_along_axis(rows, best, 1), np.take_along_axis(squares, best, 1))


def _enough_probes(lists: Lists, queries: Array, neighbours: Array) -> int:
    homes = np.empty(len(lists.points), np.int32)
    homes[lists.numbers] = np.repeat(np.arange(len(lists.centres)), np.diff(lists.starts))
    nearest = lists.nearest_lists(queries, min(_MOST_PROBES, len(lists.centres)))
    held = np.cumsum((homes[neighbours][:, :, None] == nearest[:, None]).sum(axis=(0, 1)))
    return min(max(int(np.searchsorted(held, _WANTED_RECALL * neighbours.size)) + 1, _FEWEST_PROBES), len(held))


def _search_own(span: tuple[int, int], lists: Lists, k: int, probes: int) -> Found:
    return lists.search(lists.points[slice(*span)], k, probes)


def _measured(span: tuple[int, int], points: Array, queries: Array, candidates: Array, k: int) -> Found:
    found = Found.empty(span[1] - span[0], k)
    closest.measure_again(frozen(points), queries[slice(*span)], candidates[slice(*span)], *found)
    return found


def _of_sparse(x: Sparse, metric: Metric, k: int, random: np.random.Generator, local: bool) -> NeighbourGraph:
    whole = SparseIndex.of(metric, x, len(x.values) + len(x))
    if np.square(np.bincount(whole.points.columns), dtype=np.float64).sum() <= _EXACT_READS:
        return NeighbourGraph(*_others(_in_parts(whole.search, x, k + 1)), whole)
    index, tried = replace(whole, budget=_READS_PER_ROW), random.permutation(len(x))[:_TRIAL_ROWS]
    parts = Blocks.of((x[lo:hi] for lo, hi in _parts(len(x))), local)
    rows, distances = _others(concatenate(parts.map(_search, index, k + 1).collect()))
    truth = _others(whole.search(x[tried], k + 1), tried)
    return NeighbourGraph(rows, distances, index, _recall(distances[tried], truth.distances))


def _search(x: Any, index: Index, k: int) -> Found:
    return index.search(x, k)


def _recall(found: Array, true: Array) -> float:
    """By distance, so that a tie counts."""
    return float((found <= true[:, -1:]).mean())


def _others(found: Found, own: Array | None = None) -> Found:
    """Without the row itself, or else the farthest."""
    itself = found.rows == (np.arange(len(found.rows)) if own is None else own)[:, None]
    itself[:, -1] |= ~itself.any(axis=1)
    return Found(*(field[~itself].reshape(len(field), field.shape[1] - 1) for field in found))


def _parts(n: int) -> list[tuple[int, int]]:
    return spans(n, min(max(-(-n // _TASKS), _FEWEST_TASK_ROWS), _MOST_TASK_ROWS))


def _in_parts(function: Any, x: Any, *args: Any) -> Any:
    parts = [x[lo:hi] for lo, hi in _parts(len(x))]
    return concatenate(parallel_map(function, parts, *args))
