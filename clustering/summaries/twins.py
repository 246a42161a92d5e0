"""Merging the equal rows of a wide or sparse summary, for about the cost of reading it."""

from dataclasses import replace

import numpy as np

from clustering.blocks import concatenate, parallel_map, spans, uniforms
from clustering.blocks.sparse import Sparse
from clustering.jit import Array
from clustering.neighbours.nearest import squared_distances
from clustering.summaries.equal_rows import group_equal
from clustering.summaries.summary import Summary

_TASK_VALUES = 2**22


def without_twins(summary: Summary) -> tuple[Summary, Array]:
    """As `Summary.distinct`. Rows are compared only where a fingerprint repeats."""
    x, firsts = summary.x, np.arange(len(summary))
    if isinstance(x, Sparse):  # four sums of random multiples, which only equal rows share
        x = x.narrowed()[0]
        sums = [x.row_sums(x.values * uniforms(key, 0, x.width)[x.columns]) for key in range(4)]
        suspects, compared = firsts.copy(), np.column_stack([*sums, x.counts])
    else:
        parts = (x[lo:hi] for lo, hi in spans(len(x), max(_TASK_VALUES // x.shape[1], 1)))
        prints = concatenate(parallel_map(_fingerprints, parts, uniforms(0, 0, x.shape[1])[None]))
        places = group_equal(prints[:, None])[1]
        suspects = np.flatnonzero(np.bincount(places)[places] > 1)
        compared = x[suspects]
    leaders, groups, _ = group_equal(compared)
    firsts[suspects] = suspects[leaders[groups]]
    kept = firsts == np.arange(len(x))
    places = (np.cumsum(kept) - 1)[firsts]
    return summary if kept.all() else replace(summary.take(kept), w=np.bincount(places, summary.w)), places


def _fingerprints(x: Array, point: Array) -> Array:
    return squared_distances(x, point, np.zeros(len(x), np.int32))
