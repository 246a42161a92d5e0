"""Weighted samples that don't depend on how the rows are split."""

from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, concatenate, stream, uniforms
from clustering.jit import Array


class Summary(NamedTuple):
    """Real rows in input order, each weighted by how much of the data it stands for."""

    x: Array
    w: Array
    """Above zero."""
    numbers: Array
    """The rows' positions in the data."""

    exact = True

    def as_rows(self, like: Rows) -> Rows:
        return Rows.of(self.x, self.w, geometry=like.geometry)


def draw(block: Block, chance: Array | float, key: int) -> Summary:
    """Poisson sampling: keep each row with its chance, and divide its weight by that chance."""
    picked = uniforms(key, block.start, len(block.x)) < chance
    index = np.flatnonzero(picked if block.w is None else picked & (block.w > 0))
    w = np.ones(len(index)) if block.w is None else block.w[index]
    w = w / np.minimum(chance[index] if isinstance(chance, np.ndarray) else chance, 1)
    return Summary(block.x[index], w, block.start + index)


def sample(rows: Rows, size: int, seed: int, step: str = "sample") -> Summary:
    """Every row of positive weight if there are at most `size`; else about `size`, in proportion to weight."""
    if rows.n_rows <= size:
        return rows.reduce(draw, concatenate, 1.0, 0)
    return rows.reduce(_draw_by_weight, concatenate, size / rows.total_weight, stream(seed, step))


def _draw_by_weight(block: Block, rate: float, key: int) -> Summary:
    return draw(block, rate if block.w is None else rate * block.w, key)
