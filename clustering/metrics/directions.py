"""Rows of zeros under cosine. They point nowhere, so they are labelled but decide nothing."""

from dataclasses import replace

import numpy as np

from clustering.blocks import Block, Rows, add
from clustering.metrics.traits import Traits


def without_zero_rows(rows: Rows, traits: Traits, fewest: int = 1) -> tuple[Rows, int]:
    """The rows with no weight on those of zeros, and their count; as given if under `fewest` others remain."""
    if not traits.on_sphere or traits.geographic:
        return rows, 0
    zeros, others = rows.reduce(_count, add)
    if not zeros or others < fewest:
        return rows, 0
    return replace(rows, blocks=rows.blocks.map(_weigh_directed), weighted=True), zeros


def _weigh_directed(block: Block) -> Block:
    return block._replace(w=block.weights * block.x.any(axis=1))


def _count(block: Block) -> tuple[int, int]:
    others = int(np.count_nonzero(_weigh_directed(block).weights))
    return int(np.count_nonzero(block.weights)) - others, others
