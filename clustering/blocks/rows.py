"""`Rows`: a weighted numeric matrix in row blocks, which is what every algorithm takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from clustering.blocks.combine import add, concatenate
from clustering.blocks.graph import Blocks
from clustering.blocks.narrow import narrowed, widened
from clustering.blocks.runtime import runtime
from clustering.blocks.sparse import Sparse
from clustering.errors import InputError
from clustering.jit import Array

R = TypeVar("R")

# A block holds between these many values: enough to outweigh a task's cost, few enough to hold several.
_FEWEST_VALUES, _MOST_VALUES = 2**17, 2**22
_WANTED_BLOCKS = 32
_FEWEST_SPARSE_VALUES = 2**18  # a sparse value is less work than a dense one is memory


def default_block_rows(n_rows: int, n_features: int) -> int:
    """From the shape alone, so that no scheduler or memory limit changes a result."""
    width = max(n_features, 4)
    return max(min(-(-n_rows // _WANTED_BLOCKS), _MOST_VALUES // width), _FEWEST_VALUES // width, 64)


def spans(n: int, size: int) -> list[tuple[int, int]]:
    """Consecutive (start, stop) ranges of at most `size` that cover 0 to n; one empty range if n is 0."""
    return [(lo, min(lo + size, n)) for lo in range(0, max(n, 1), size)]


class Block(NamedTuple):
    x: Array
    """(rows, features), C order, float32 or float64; or `Sparse`. Possibly no rows, possibly read-only."""
    w: Array | None
    """float64 row weights, zeros allowed; None where every row counts once."""
    start: int
    """The number of the first row."""

    @property
    def weights(self) -> Array:
        return np.ones(len(self.x)) if self.w is None else self.w


@dataclass(frozen=True, eq=False)
class Geometry:
    """What some metrics need to know about the columns."""

    kinds: Array | None = None
    """Gower: NUMERIC (already divided by its range), NOMINAL (codes) or ASYMMETRIC. NaN is missing."""
    weights: Array | None = None
    """Gower, hamming and jaccard: each column's weight."""
    radius: float = 1.0
    """Haversine: the sphere's radius, in the unit of distances. The columns are radians."""


@dataclass(frozen=True, eq=False)
class Rows:
    blocks: Blocks[Block]
    sizes: tuple[int, ...]
    n_features: int
    dtype: np.dtype[Any]
    weighted: bool = False
    geometry: Geometry = Geometry()
    in_memory: bool = False
    """Whether a pass reads memory, and not storage."""
    n_values: int = -1
    """The values that the blocks hold in all, where they are `Sparse`."""
    narrow: np.dtype[Any] | None = None
    """A smaller type that holds the values exactly. Caches keep that, and each task widens its own block."""

    @staticmethod
    def of(
        x: Any, w: Array | None = None, block_rows: int | None = None, geometry: Geometry | None = None
    ) -> Rows:
        """Wrap a float array of this process, without a copy."""
        if isinstance(x, Sparse):
            n_values, width = len(x.values), 1 + len(x.values) // max(len(x), 1)
            usual = max(default_block_rows(len(x), width), _FEWEST_SPARSE_VALUES // width)
        else:
            x, n_values, usual = np.ascontiguousarray(x), -1, default_block_rows(*x.shape)
        ranges = spans(len(x), block_rows or usual)
        blocks = Blocks.of(Block(x[lo:hi], None if w is None else w[lo:hi], lo) for lo, hi in ranges)
        sizes = tuple(hi - lo for lo, hi in ranges)
        return Rows(blocks, sizes, x.shape[1], x.dtype, w is not None, geometry or Geometry(), True, n_values)

    @cached_property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def sparse(self) -> bool:
        return self.n_values >= 0

    @property
    def nbytes(self) -> int:
        if self.sparse:
            return self.n_values * (self.dtype.itemsize + 4) + self.n_rows * 8 * (1 + self.weighted)
        kept = self.dtype if self.narrow is None else self.narrow
        return self.n_rows * (self.n_features * kept.itemsize + 8 * self.weighted)

    @cached_property
    def total_weight(self) -> float:
        """Costs a pass, once, if the rows are weighted. Rounded, as its last digits follow the blocks."""
        return float(f"{self.reduce(_weight, add):.12g}") if self.weighted else float(self.n_rows)

    def reduce(self, function: Callable[..., R], combine: Callable[[list[R]], R], *args: Any) -> R:
        return self.blocks.reduce(function, combine, *args)

    def require_dense(self, work: str) -> None:
        if self.sparse:
            raise InputError(f"{work} needs dense rows. Reduce these first with clustering.TruncatedSVD.")

    def cached(self) -> Rows:
        """The same rows, kept on the workers if the budget allows."""
        if self.in_memory or not runtime().fits(self.nbytes):
            return self
        if self.narrow is None:
            blocks = self.blocks.persist()
        else:
            blocks = self.blocks.map(_narrowed, self.narrow).persist().map(_widened, self.dtype)
        runtime().reserve(blocks, self.nbytes)
        return replace(self, blocks=blocks, in_memory=True)

    def collect(self) -> tuple[Array, Array | None]:
        """All rows and weights on the driver, for data that is its own summary."""
        return concatenate([(block.x, block.w) for block in self.blocks.collect()])

    def split(self, values: Array) -> Blocks[Array]:
        """Per-row values of the driver, cut to match the blocks."""
        return Blocks.of(np.split(values, np.cumsum(self.sizes)[:-1]))


def _narrowed(block: Block, dtype: np.dtype[Any]) -> Block:
    return block._replace(x=narrowed(block.x, dtype))


def _widened(block: Block, dtype: np.dtype[Any]) -> Block:
    return block._replace(x=widened(block.x, dtype))


def _weight(block: Block) -> float:
    return float(block.weights.sum())
