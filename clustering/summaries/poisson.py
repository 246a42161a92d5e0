"""Poisson sampling: each row is kept by its own random number, so no sample depends on the blocks."""

from dataclasses import replace

import numpy as np

from clustering.blocks import Block, Rows, stream
from clustering.summaries.priority import row_keys
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary, rows_at


def sample(rows: Rows, size: int, seed: int, step: str = "sample") -> Summary:
    """Every row of positive weight if there are at most `size`; else about `size`, in proportion to weight."""
    if rows.n_rows <= size:
        return every_row(rows)
    rate = size / float(coarse(np.array(rows.total_weight)))
    return rows.reduce(_draw, Summary.join, rate, stream(seed, step))


def every_row(rows: Rows) -> Summary:
    """Those of positive weight. One pass."""
    return rows.reduce(_weighed, Summary.join)


def _weighed(block: Block) -> Summary:
    return Summary(*rows_at(block, np.flatnonzero(block.weights)))


def _draw(block: Block, rate: float, key: int) -> Summary:
    drawn = Summary(*rows_at(block, np.flatnonzero(row_keys(block, key, block.w) < rate)), exact=False)
    return replace(drawn, w=np.maximum(drawn.w, 1 / rate))
