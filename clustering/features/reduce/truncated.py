"""The truncated SVD of sparse rows, by subspace iteration on a sample (Halko, Martinsson and Tropp, 2011).

The rows aren't centred, which would fill them. A round costs O(values x components).
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from clustering.blocks import Rows, generator, parallel_map, spans
from clustering.blocks.sparse import Sparse
from clustering.jit import Array
from clustering.neighbours.algebra import eigen, orthonormal, product, sparse_product
from clustering.summaries.poisson import sample
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary

_SAMPLE_VALUES, _FEWEST_ROWS = 2**22, 20_000
_MOST_COLUMNS = 2**16  # the lighter ones beyond hardly load on any axis, and would fill a model with zeros
_SPARE, _ROUNDS = 10, 4
_TASK_WORK = 2**24


@dataclass(frozen=True, eq=False)
class SparseAxes:
    used: Array
    """The columns that count, ascending."""
    loadings: Array
    """(used, components). A component has length 1, or 0 beyond the rows' rank."""
    singular_values: Array

    def __call__(self, x: Any) -> Array:
        return sparse_product(x.within(self.used), self.loadings).astype(x.dtype, copy=False)

    def components(self, width: int) -> Array:
        """(components, width)"""
        full = np.zeros((self.loadings.shape[1], width))
        full[:, self.used] = self.loadings.T
        return full


def truncated_svd(rows: Rows, count: int, seed: int) -> SparseAxes:
    """One pass."""
    size = max(_SAMPLE_VALUES * rows.n_rows // max(rows.n_values, 1), _FEWEST_ROWS)
    return main_axes(sample(rows, size, seed, "axes"), count, seed)


def main_axes(
    summary: Summary, count: int, seed: int, rounds: int = _ROUNDS, most_columns: int = _MOST_COLUMNS
) -> SparseAxes:
    x, used = cast(Sparse, summary.x).narrowed()
    if not len(used):
        return SparseAxes(used, np.zeros((0, count)), np.zeros(count))
    w = coarse(summary.w)
    x = x.astype(np.float64).times(np.sqrt(w / w.max()))
    x = x.times(np.full(len(x), 1 / (unit := np.abs(x.values).max())))
    if len(used) > most_columns:
        kept = np.sort(np.argsort(-np.bincount(x.columns, np.square(x.values)), kind="stable")[:most_columns])
        x, used = x.within(kept), used[kept]
    by_column, size = x.transposed(), count + _SPARE
    image = generator(seed, "axes").random((len(x), size)) - 0.5
    for _ in range(rounds):
        basis = np.ascontiguousarray(orthonormal(_times(by_column, image).T).T)
        image = _times(x, basis)
    values, rotation = eigen(product(image.T, image.T))
    loadings = product(basis, rotation[:count])
    loadings *= np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(count)])
    return SparseAxes(used, loadings, np.sqrt(np.maximum(values[:count], 0) * w.max()) * unit)


def _times(x: Sparse, table: Array) -> Array:
    parts = spans(len(x), 1 + _TASK_WORK * len(x) // (len(x.values) * table.shape[1]))
    return np.concatenate(parallel_map(sparse_product, (x[lo:hi] for lo, hi in parts), table))
