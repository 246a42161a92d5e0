"""Priority sampling (Duffield, Lund and Thorup, 2007): a sample of fixed size, whatever the blocks.

A row's key is its own random number over its importance, and the rows with the least keys are kept. So samples
merge by sampling their union, and a smaller one is a subset of a larger. With t the least key left out, a kept
row stands for max(1, 1 / (t * importance)) rows like it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from clustering.blocks import Block, uniforms
from clustering.jit import Array
from clustering.summaries.summary import Summary


@dataclass(frozen=True, eq=False)
class Keyed(Summary):
    keys: Array

    PER_ROW = (*Summary.PER_ROW, "keys")


K = TypeVar("K", bound=Keyed)


def row_keys(block: Block, stream: int, importance: Array | None) -> Array:
    """Infinite for a row of no importance. None makes all rows equal."""
    keys = uniforms(stream, block.start, len(block.x))
    if importance is not None:
        with np.errstate(divide="ignore", over="ignore"):
            keys /= importance
    return keys


def least_keys(keys: Array, size: int) -> tuple[Array, float]:
    """The places of the `size` least finite keys, in order, and the least key left out. Earlier ties win."""
    threshold = float(np.partition(keys, size)[size]) if len(keys) > size else np.inf
    places = np.flatnonzero(keys < threshold)
    if len(places) < size and threshold < np.inf:
        places = np.union1d(places, np.flatnonzero(keys == threshold)[: size - len(places)])
    return places, threshold


def keep_least(parts: Sequence[K], size: int) -> K:
    """The sample of the parts' union."""
    joined = type(parts[0]).join(parts)
    return joined if len(joined) <= size else joined.take(least_keys(joined.keys, size)[0])


def stands_for(importance: Array, threshold: float) -> Array:
    """How many rows like it each kept row stands for."""
    return np.maximum(1, 1 / threshold / importance)
