"""The distances from a summary's rows to the candidate medoids, in strips."""

from collections.abc import Iterator
from itertools import count, product

import numpy as np

from clustering.blocks import Block, Rows, concatenate, parallel_map, spans
from clustering.jit import Array
from clustering.medoids.specs import KEPT_DISTANCES, STRIP
from clustering.metrics.metric import Metric
from clustering.summaries.summary import Summary

_TASK_ROWS = 8_192  # a million distances: enough to outweigh a task's cost


class Distances:
    """Kept if they are few, and otherwise computed in each sweep, with the same result.

    `summary.x` holds references as `Metric` takes them. Candidates are rows of the summary: `homes` gives
    their places, and defaults to all. For a precomputed metric, this takes a pass over `rows`.
    """

    def __init__(self, rows: Rows, metric: Metric, summary: Summary, homes: Array | None = None) -> None:
        self.metric, self.summary = metric, summary
        self.homes = np.arange(len(summary.x)) if homes is None else homes
        self._x = np.asarray(summary.x, np.float64)
        self._references: Array = self._x[self.homes]
        if metric.precomputed:
            self._x = rows.reduce(_submatrix, concatenate, summary.numbers, summary.numbers[self.homes])
            self._references = np.arange(len(self.homes))[:, None]
        self.n_strips = -(-len(self.homes) // STRIP)
        self.width = -(-len(self.homes) // self.n_strips)
        self._kept = None
        if len(self._x) * len(self.homes) <= KEPT_DISTANCES:
            self._kept = self._fill(0, np.empty((self.n_strips, len(self._x), self.width)))

    def columns(self, candidates: Array) -> Array:
        """(rows, len(candidates)): every row's distance to some candidates."""
        if self._kept is None:
            return self.metric.pairwise(self._x, self._references[candidates])
        return np.ascontiguousarray(self._kept[candidates // self.width, :, candidates % self.width].T)

    def cycle(self) -> Iterator[tuple[int, Array]]:
        """Each strip's first candidate and its (rows, width) distances, round and round.

        The last strip is filled up with copies of the last candidate. A strip is valid until the next.
        """
        room = np.empty((1, len(self._x), self.width))
        for step in count():
            strip = step % self.n_strips
            yield strip * self.width, self._fill(strip, room)[0] if self._kept is None else self._kept[strip]

    def _fill(self, first_strip: int, out: Array) -> Array:
        def fill(task: tuple[int, tuple[int, int]]) -> None:
            strip, (lo, hi) = task
            candidates = (first_strip + strip) * self.width + np.arange(self.width)
            references = self._references.take(candidates, axis=0, mode="clip")
            self.metric.pairwise(self._x[lo:hi], references, out[strip, lo:hi])

        parallel_map(fill, product(range(len(out)), spans(len(self._x), _TASK_ROWS)))
        return out


def _submatrix(block: Block, numbers: Array, columns: Array) -> Array:
    lo, hi = np.searchsorted(numbers, [block.start, block.start + len(block.x)])
    return block.x[np.ix_(numbers[lo:hi] - block.start, columns)]
