"""Dense rows in lists around k-means centres (an inverted file), of which a query searches the nearest few.

The search within those lists is exact, so one list of all rows gives the true neighbours.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clustering.blocks import concatenate, parallel_map, spans
from clustering.blocks.schedulers import single_threaded_kernel_blas
from clustering.errors import InputError
from clustering.jit import Array
from clustering.neighbours import closest
from clustering.neighbours.nearest import frozen

_LISTS_PER_ROOT = (
    2  # times the root of the rows: finding a query's lists then costs a quarter of searching them
)
_TRAINING_ROWS, _ROUNDS = 32, 4  # a list's rows and Lloyd's rounds: more of either hardly raises the recall
_TASK_QUERIES = 4096


class Found(NamedTuple):
    """For each query, nearest first."""

    rows: Array
    """int32 (queries, k)"""
    distances: Array

    @staticmethod
    def empty(count: int, k: int) -> Found:
        return Found(np.full((count, k), -1, np.int32), np.full((count, k), np.inf))


@dataclass(frozen=True, eq=False)
class Lists:
    points: Array
    """float32 or float64, list by list."""
    numbers: Array
    """int32: each one's place in the rows given."""
    starts: Array
    centres: Array

    @staticmethod
    def single(points: Array) -> Lists:
        centre = np.array(points[:1], np.float64)
        closest.fill_means(frozen(points), np.zeros(len(points), np.int32), centre)
        return Lists(points, np.arange(len(points), dtype=np.int32), np.array([0, len(points)]), centre)

    @staticmethod
    def of(points: Array, random: np.random.Generator) -> Lists:
        count = min(_LISTS_PER_ROOT * math.isqrt(len(points)), len(points))
        training = frozen(points[random.permutation(len(points))[: _TRAINING_ROWS * count]])
        centres = training[:count].astype(np.float64)
        for _ in range(_ROUNDS):
            closest.fill_means(training, _nearest(training, centres), centres)
        labels = _nearest(points, centres)
        order, starts = _grouped(labels, count)
        return Lists(points[order], order.astype(np.int32), starts, centres)

    def nearest_lists(self, queries: Array, count: int) -> Array:
        return self._of_centres.search(queries, count).rows

    def search(self, queries: Array, k: int, probes: int = 1) -> Found:
        """Squared distances. The queries have the points' type, and k is at most the number of points."""
        queries, found, count = frozen(queries), Found.empty(len(queries), k), len(self.centres)
        lists = self.nearest_lists(queries, probes) if count > 1 else np.zeros((len(queries), 1), np.int32)
        # The nearest list comes first, and leaves a bound that rules out most rows of the others.
        for part in np.hsplit(lists, [1] if lists.shape[1] > 1 else []):
            order, bounds = _grouped(part.ravel(), count)
            with single_threaded_kernel_blas():
                closest.search_lists(self._staged, queries, order // part.shape[1], bounds, *found)
        short = found.rows[:, -1] < 0
        if short.any():
            if probes >= count:
                raise too_large()
            found.rows[short], found.distances[short] = self.search(queries[short], k, min(4 * probes, count))
        return found

    @cached_property
    def _of_centres(self) -> Lists:
        return Lists.single(self.centres.astype(self.points.dtype))

    @cached_property
    def _staged(self) -> tuple[Array, ...]:
        points, numbers, starts, centres = map(frozen, (self.points, self.numbers, self.starts, self.centres))
        norms, units = np.zeros(len(points) + closest.PADDING, np.float32), np.empty(len(centres))
        closest.stage(points, starts, centres, staged := np.empty(points.shape, np.float32), norms, units)
        if not np.isfinite(units).all():
            raise too_large()
        return points, numbers, starts, centres, staged, norms, units

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def too_large() -> InputError:
    return InputError("The values are too large: their squares overflow. Scale the columns.")


def _nearest(points: Array, centres: Array) -> Array:
    lists = Lists.single(centres.astype(points.dtype))
    parts = (points[lo:hi] for lo, hi in spans(len(points), _TASK_QUERIES))
    return concatenate(parallel_map(lists.search, parts, 1)).rows.ravel()


def _grouped(labels: Array, count: int) -> tuple[Array, Array]:
    """The places of each label in turn, and where each label's start."""
    narrow = labels.astype(np.uint16) if count <= 2**16 else labels  # which NumPy sorts by radix
    return np.argsort(narrow, kind="stable"), np.append(0, np.cumsum(np.bincount(labels, minlength=count)))
