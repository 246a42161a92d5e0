"""Counting distinct rows."""

import functools

import numpy as np

from clustering.blocks import Block, Rows
from clustering.jit import Array
from clustering.summaries.equal_rows import group_equal


def count_distinct(rows: Rows, limit: int) -> int:
    """The number of distinct rows of positive weight, or `limit` if there are more. One pass."""
    return len(rows.reduce(_some_of_block, functools.partial(_some_distinct, limit=limit), limit))


def _some_of_block(block: Block, limit: int) -> Array:
    return _some_distinct([block.x[block.weights > 0]], limit)


def _some_distinct(parts: list[Array], limit: int) -> Array:
    x = np.concatenate(parts)
    return x[group_equal(x)[0][:limit]]
