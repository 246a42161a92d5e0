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
from clustering.jit import Array, jit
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


def cutoff(keys: Array, size: int) -> float:
    """The least key that a sample of `size` leaves out."""
    return float(np.partition(keys, size)[size]) if len(keys) > size else np.inf


def least_keys(keys: Array, size: int) -> tuple[Array, float]:
    """The places of the `size` least finite keys, in order, and the cutoff. Earlier ties win."""
    threshold = cutoff(keys, size)
    places = np.flatnonzero(keys < threshold)
    if len(places) < size and threshold < np.inf:
        places = np.union1d(places, np.flatnonzero(keys == threshold)[: size - len(places)])
    return places, threshold


def least_by_label(
    keys: Array, labels: Array, n_labels: int, size: int, each: int, bound: float = np.inf
) -> Array:
    """The places of the `size` least finite keys below `bound`, and the `each` least of every label from -1."""
    least = np.full((n_labels + 1, each), np.inf)
    bound = min(cutoff(keys[keys < bound] if bound < np.inf else keys, size), bound)
    if each and bound < np.inf:
        _fill_least(keys, np.array(labels, np.int32), least)
    limits = least.max(axis=1, initial=np.nextafter(bound, 0))
    return np.flatnonzero(keys <= np.minimum(limits, np.finfo(float).max).take(labels))


def sure_bound(size: int, n_rows: int) -> float:
    """Among this many rows of equal importance, the `size` least keys are below it, but once in 10^15 times."""
    return (size + 8 * size**0.5 + 64) / n_rows


def keep_least(parts: Sequence[K], size: int) -> K:
    """The sample of the parts' union."""
    joined = type(parts[0]).join(parts)
    return joined if len(joined) <= size else joined.take(least_keys(joined.keys, size)[0])


def stands_for(importance: Array, threshold: float) -> Array:
    """How many rows like it each kept row stands for."""
    return np.maximum(1, 1 / threshold / importance)


@jit
def _fill_least(keys: Array, labels: Array, least: Array) -> None:
    """least (k + 1, m), which starts infinite, becomes each label's m least keys, ascending. -1 is the last."""
    last = least.shape[1] - 1
    for i in range(len(keys)):
        label, at = labels[i], last
        if keys[i] < least[label, last]:
            while at > 0 and least[label, at - 1] > keys[i]:
                least[label, at] = least[label, at - 1]
                at -= 1
            least[label, at] = keys[i]
