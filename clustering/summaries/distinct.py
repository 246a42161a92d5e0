"""Equal rows, merged."""

import functools

import numpy as np

from clustering.blocks import Block, Rows
from clustering.kernels.jit import Array
from clustering.summaries.sample import Summary


def _keys(x: Array) -> Array:
    x = np.where(np.isnan(x), np.nan, x + 0.0)  # one spelling each of NaN and zero
    return np.ascontiguousarray(x).view(np.dtype((np.void, x.itemsize * x.shape[1]))).ravel()


def merge_equal(summary: Summary) -> tuple[Summary, Array]:
    """The distinct rows, in order of first appearance and with summed weights, and each row's place there."""
    _, first, inverse = np.unique(_keys(summary.x), return_index=True, return_inverse=True)
    order = np.argsort(first)
    place, first = np.argsort(order)[inverse], first[order]
    return Summary(summary.x[first], np.bincount(place, summary.w), summary.numbers[first]), place


def count_distinct(rows: Rows, limit: int) -> int:
    """The number of distinct rows of positive weight, or `limit` if there are more. One pass."""
    return len(rows.reduce(_some_keys, functools.partial(_merge_keys, limit=limit), limit))


def _some_keys(block: Block, limit: int) -> Array:
    return np.unique(_keys(block.x[block.weights > 0]))[:limit]


def _merge_keys(parts: list[Array], limit: int) -> Array:
    return np.unique(np.concatenate(parts))[:limit]
