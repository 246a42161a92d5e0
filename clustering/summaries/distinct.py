"""Equal rows, merged."""

import functools

import numpy as np

from clustering.blocks import Block, Rows
from clustering.jit import Array
from clustering.summaries.equal_rows import group_equal
from clustering.summaries.sample import Summary


def merge_equal(summary: Summary) -> tuple[Summary, Array]:
    """The distinct rows, in order of first appearance and with summed weights, and each row's place there."""
    first, place, _ = group_equal(summary.x)
    return Summary(summary.x[first], np.bincount(place, summary.w), summary.numbers[first]), place


def count_distinct(rows: Rows, limit: int) -> int:
    """The number of distinct rows of positive weight, or `limit` if there are more. One pass."""
    return len(rows.reduce(_some_of_block, functools.partial(_some_distinct, limit=limit), limit))


def _some_of_block(block: Block, limit: int) -> Array:
    return _some_distinct([block.x[block.weights > 0]], limit)


def _some_distinct(parts: list[Array], limit: int) -> Array:
    x = np.concatenate(parts)
    return x[group_equal(x)[0][:limit]]
