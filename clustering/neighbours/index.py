"""Records that find any row's k nearest among fixed rows. What a row finds depends on that row alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from clustering.blocks import concatenate, spans
from clustering.blocks.sparse import Sparse
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours import closest
from clustering.neighbours.algebra import orthonormal, product
from clustering.neighbours.inverted import Found, Lists, too_large
from clustering.neighbours.nearest import frozen
from clustering.neighbours.postings import search_postings

_SKETCH_ROWS, _SKETCH_ROUNDS = 4096, 2  # these hold 99% of the variance that the true axes would
_STRIP_VALUES = 2**19  # projected or measured at a time, within the cache
_QUERIES = 2**15  # searched at a time, which bounds the memory of a block of narrow rows


class Index(ABC):
    metric: Metric

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _search(self, x: Any, k: int) -> Found: ...

    def search(self, x: Any, k: int) -> Found:
        """Up to k for each row, with distances in the metric's unit. A tie goes to the earliest."""
        return concatenate([self._search(x[lo:hi], min(k, len(self))) for lo, hi in spans(len(x), _QUERIES)])

    def __getstate__(self: Any) -> dict[str, Any]:
        """What a search derives is never sent."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def placed(metric: Metric, x: Array) -> Array:
    """Points whose straight lines rank pairs as a `by_chord` metric does. Directions need only float32."""
    if not metric.traits.on_sphere:
        return x
    if metric.traits.geographic:
        return metric.embed(x)
    closest.fill_unit(frozen(x), points := np.empty((len(x), x.shape[1] + 1), np.float32))
    return points


@dataclass(frozen=True, eq=False)
class Sketch:
    """A projection on the space of the main axes, by subspace iteration on a sample."""

    origin: Array
    unit: float
    axes: Array
    """(axes, features), orthonormal."""

    @staticmethod
    def of(points: Array, count: int, random: np.random.Generator, rounds: int = _SKETCH_ROUNDS) -> Sketch:
        sample = points[np.sort(random.permutation(len(points))[:_SKETCH_ROWS])]
        origin = sample.mean(axis=0, dtype=np.float64)
        unit = float(np.abs(sample - origin).max()) or 1.0
        sample = ((sample - origin) / unit).astype(np.float32)
        by_feature, weights = np.ascontiguousarray(sample.T), random.random((count, len(sample))) - 0.5
        axes = orthonormal(product(weights, by_feature, np.float32))
        for _ in range(rounds):
            axes = orthonormal(product(product(axes, sample, np.float32), by_feature, np.float32))
        return Sketch(origin, unit, axes)

    def __call__(self, points: Array) -> Array:
        """float32, in `unit`."""
        axes, strips = self.axes / self.unit, spans(len(points), max(_STRIP_VALUES // points.shape[1], 1024))
        return concatenate([product(points[lo:hi], axes, np.float32, self.origin) for lo, hi in strips])


@dataclass(frozen=True, eq=False)
class ListIndex(Index):
    """For dense rows, under a metric that is `by_chord`."""

    metric: Metric
    lists: Lists
    probes: int = 1
    sketch: Sketch | None = None
    """Where there is one, the lists hold projected rows, and distances are between those."""

    def __len__(self) -> int:
        return len(self.lists.points)

    def _search(self, x: Array, k: int) -> Found:
        points, dtype = placed(self.metric, x), self.lists.points.dtype
        points = self.sketch(points) if self.sketch else points
        if points.dtype != dtype:
            points = np.clip(points, np.finfo(np.float32).min, np.finfo(np.float32).max).astype(dtype)
        rows, squares = self.lists.search(points, k, self.probes)
        return Found(
            rows, self.metric.from_squared_chords(squares * (self.sketch.unit**2 if self.sketch else 1))
        )


@dataclass(frozen=True, eq=False)
class ScanIndex(Index):
    """For any metric: every pair is measured."""

    metric: Metric
    x: Array
    """The rows; with `precomputed`, one column of their numbers."""

    def __len__(self) -> int:
        return len(self.x)

    def _search(self, x: Array, k: int) -> Found:
        found = Found.empty(len(x), k)
        for lo, hi in spans(len(x), max(_STRIP_VALUES // len(self), 128)):
            table = self.metric.pairwise(x[lo:hi], self.x)
            closest.least_of_rows(table, found.rows[lo:hi], found.distances[lo:hi])
        if (found.rows < 0).any():
            raise too_large()
        return found


@dataclass(frozen=True, eq=False)
class SparseIndex(Index):
    """For sparse rows, under a metric that is `by_products`."""

    metric: Metric
    points: Sparse
    """Embedded, and narrowed to the columns `used`."""
    used: Array
    budget: int
    """The most values that a query reads."""

    @staticmethod
    def of(metric: Metric, x: Sparse, budget: int) -> SparseIndex:
        points, used = metric.embed(x).narrowed()
        return SparseIndex(metric, points, used, budget)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def _postings(self) -> tuple[Sparse, Array, Array]:
        norms = self.points.squares()
        return self.points.transposed(), norms, np.argsort(norms, kind="stable").astype(np.int32)

    def _search(self, x: Sparse | Array, k: int) -> Found:
        if not isinstance(x, Sparse):
            from scipy.sparse import csr_array

            x = Sparse.of(csr_array(x), x.dtype)
        x = self.metric.embed(x)
        (postings, norms, shortest), queries, found = (
            self._postings,
            x.within(self.used),
            Found.empty(len(x), k),
        )
        owners = np.repeat(np.arange(len(x)), queries.counts)
        turns = np.argsort(owners * (len(self) + 1) + postings.counts[queries.columns], kind="stable")
        lists = self.points.arrays, postings.arrays, norms, shortest
        search_postings(*lists, queries.arrays, turns, self.budget, *found)
        if (found.rows < 0).any():
            raise too_large()
        beyond = np.maximum(x.squares() - queries.squares(), 0)  # in columns that no point has
        return Found(found.rows, self.metric.from_squared_chords(found.distances + beyond[:, None]))
