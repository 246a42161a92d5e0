"""Random batches from all blocks, many for each pass over the rows.

A row with a chance p for each batch, and the random number u, joins the batches (u + m) / p for m = 0, 1, ...
So a batch depends on neither the rows' order in storage nor their split into blocks, every row has its turn
before any has a second, and the number of batches that one pass draws changes nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Blocks, Rows, runtime, stream, uniforms
from clustering.jit import Array

_FIRST_BATCHES = 32  # enough for a good start to stop early; each later pass draws twice as many
_LEAST_BYTES, _MOST_BYTES = 2**26, 2**30  # of one pass's batches, over all workers
_FEWEST_BATCHES = 4


class _Pool(NamedTuple):
    """One block's part of several batches."""

    x: Array
    w: Array
    edges: Array


def batches(rows: Rows, size: int, count: int, seed: int) -> Iterator[Blocks[Block]]:
    """`count` batches of about `size` rows, kept on the workers. Each weighs about `size` average rows."""
    if size >= rows.n_rows:
        yield from (rows.blocks for _ in range(count))
        return
    rate, share, key = size / rows.total_weight, size / rows.n_rows, stream(seed, "batches")
    room = min(max(runtime().cache_bytes // 2, _LEAST_BYTES), _MOST_BYTES)
    most = max(room // (size * (rows.nbytes // rows.n_rows + 8)), _FEWEST_BATCHES)
    first = 0
    while first < count:
        drawn = min(first + _FIRST_BATCHES, most, count - first)
        pool = rows.blocks.map(_draw, rate, share, key, first, drawn).persist()
        yield from (pool.map(_batch, number) for number in range(drawn))
        first += drawn


def _draw(block: Block, rate: float, share: float, key: int, first: int, count: int) -> _Pool:
    chances = np.broadcast_to(rate if block.w is None else np.minimum(rate * block.w, 1), len(block.x))
    phases = uniforms(key, block.start, len(block.x))
    # Turns m are listed generously and then cut by their batch, so that rounding can't drop or repeat one.
    lowest = np.ceil((first - 0.5) * chances - phases)
    turns = np.ceil((first + count + 0.5) * chances - phases) - lowest
    taken = np.flatnonzero(turns > 0)
    repeats = turns[taken].astype(np.intp)
    at = np.repeat(taken, repeats)
    turn = lowest[at] + np.arange(len(at)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
    batch = np.floor((phases[at] + turn) / chances[at]).astype(np.int64) - first
    order = np.argsort(batch.astype(np.min_scalar_type(-count - 2)), kind="stable")
    at = at[order]
    w = share / chances[at] * (1 if block.w is None else block.w[at])
    return _Pool(block.x.take(at, axis=0), w, np.searchsorted(batch[order], np.arange(count + 1)))


def _batch(pool: _Pool, number: int) -> Block:
    lo, hi = pool.edges[number : number + 2]
    return Block(pool.x[lo:hi], pool.w[lo:hi], 0)
