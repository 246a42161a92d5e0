"""`Sparse`: rows that are mostly zeros, which a block holds in place of an array."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustering.errors import InputError
from clustering.jit import Array

RESOLVED = 1e-14
"""Of two rows' squared lengths: a squared distance from their product that is less than this is rounding."""
DENSE_ONLY = (
    "Use KMeans, MiniBatchKMeans, BisectingKMeans, Leiden or SpectralClustering with the euclidean or cosine "
    "metric, or reduce the rows first with clustering.TruncatedSVD."
)


@dataclass(frozen=True, eq=False)
class Sparse:
    """Compressed rows. They are picked, sliced and joined as an array's are, and refuse to become one."""

    starts: Array
    """int64 (rows + 1,), from 0."""
    columns: Array
    """int32, ascending within a row."""
    values: Array
    """float32 or float64, none of them zero."""
    width: int

    ndim = 2

    @staticmethod
    def of(matrix: Any, dtype: Any) -> Sparse:
        """From any SciPy matrix, which is left as it is."""
        matrix = matrix.tocsr().astype(dtype, copy=False)
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        columns = matrix.indices.astype(np.int32, copy=False)
        return Sparse(matrix.indptr.astype(np.int64), columns, matrix.data, matrix.shape[1])

    def scipy(self) -> Any:
        from scipy.sparse import csr_array

        starts = self.starts.astype(np.int32) if len(self.values) < 2**31 else self.starts
        return csr_array((self.values, self.columns, starts), self.shape)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.columns.nbytes + self.values.nbytes

    @property
    def counts(self) -> Array:
        """The values in each row."""
        return np.diff(self.starts)

    @property
    def arrays(self) -> tuple[Array, ...]:
        """(starts, columns, values), read-only, so that kernels are compiled for one kind of array."""
        views = tuple(np.ascontiguousarray(part).view() for part in (self.starts, self.columns, self.values))
        for view in views:
            view.flags.writeable = False
        return views

    def __getitem__(self, rows: slice | Array) -> Sparse:
        if not isinstance(rows, slice):
            return self.take(np.flatnonzero(rows) if rows.dtype == bool else rows)
        lo, hi, step = rows.indices(len(self))
        if step != 1 or hi < lo:
            return self.take(np.arange(lo, hi, step))
        first, last = self.starts[lo], self.starts[hi]
        return Sparse(
            self.starts[lo : hi + 1] - first, self.columns[first:last], self.values[first:last], self.width
        )

    def take(self, rows: Array, axis: int = 0) -> Sparse:
        assert axis == 0
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.append(0, np.cumsum(counts))
        at = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        return Sparse(starts, self.columns[at], self.values[at], self.width)

    def place(self, at: int) -> tuple[int, int]:
        """The row and column of values[at]."""
        return int(np.searchsorted(self.starts, at, "right")) - 1, int(self.columns[at])

    def dense(self) -> Array:
        """For a few rows, such as those that become centres."""
        out = np.zeros(self.shape, self.dtype)
        out[np.repeat(np.arange(len(self)), self.counts), self.columns] = self.values
        return out

    def row_sums(self, terms: Array) -> Array:
        """Of one term for each value, in their order."""
        sums, filled = np.zeros(len(self)), np.flatnonzero(self.counts)
        sums[filled] = np.add.reduceat(terms, self.starts[filled], dtype=np.float64)
        return sums

    def squares(self) -> Array:
        """Each row's squared length."""
        return self.row_sums(np.square(self.values, dtype=np.float64))

    def astype(self, dtype: Any) -> Sparse:
        return replace(self, values=self.values.astype(dtype, copy=False))

    def any(self, axis: int) -> Array:
        assert axis == 1
        return self.counts > 0

    def totals(self, labels: Array, w: Array, k: int) -> Any:
        """Each cluster's weighted sum of rows, as a SciPy matrix (k, width)."""
        from scipy.sparse import csr_array

        places = labels.astype(np.int32, copy=False), np.arange(len(self), dtype=np.int32)
        return csr_array((w, places), (k, len(self))) @ self.scipy()

    def squared_distances(self, others: Sparse | Array) -> Array:
        """(rows, others)"""
        ours = self.astype(np.float64).scipy()
        if isinstance(others, Sparse):
            products, norms = (ours @ others.scipy().T).toarray(), others.squares()
        else:
            products, norms = ours @ others.T, np.square(others, dtype=np.float64).sum(axis=1)
        lengths = self.squares()[:, None] + norms
        squares = lengths - 2 * products
        return np.where(squares < RESOLVED * lengths, 0, squares)

    def times(self, factors: Array) -> Sparse:
        """Each row multiplied by its factor."""
        return replace(self, values=(self.values * np.repeat(factors, self.counts)).astype(self.dtype))

    def unit(self) -> Sparse:
        """Rows scaled to length 1. Zeros stay zeros."""
        lengths = np.sqrt(self.squares())
        return self.times(1 / np.where(lengths > 0, lengths, 1))

    def on_sphere(self) -> Sparse:
        """At length 1, with one more column, which is the axis of the rows of zeros."""
        unit, empty = self.unit(), self.counts == 0
        at = self.starts[:-1][empty]
        starts = self.starts + np.append(0, np.cumsum(empty))
        return Sparse(
            starts, np.insert(unit.columns, at, self.width), np.insert(unit.values, at, 1), self.width + 1
        )

    def narrowed(self) -> tuple[Sparse, Array]:
        """The same rows without the columns that none of them uses, and the columns that remain."""
        if self.width > 8 * len(self.columns):
            used, places = np.unique(self.columns, return_inverse=True)
        else:
            seen = np.bincount(self.columns, minlength=self.width) > 0
            used, places = np.flatnonzero(seen), (np.cumsum(seen) - 1)[self.columns]
        return Sparse(self.starts, places.astype(np.int32), self.values, len(used)), used

    def within(self, used: Array) -> Sparse:
        """Only the ascending columns `used`, numbered from 0."""
        if self.width > 64 * len(self.columns):
            places: Array = np.searchsorted(used, self.columns)
            kept = np.append(used, -1)[places] == self.columns
        else:
            lookup = np.full(self.width, -1, np.int32)
            lookup[used] = np.arange(len(used))
            kept = (places := lookup[self.columns]) >= 0
        starts = np.append(0, np.cumsum(kept))[self.starts]
        return Sparse(starts, places[kept].astype(np.int32), self.values[kept], len(used))

    def transposed(self) -> Sparse:
        by_column = self.scipy().tocsc()
        rows = by_column.indices.astype(np.int32, copy=False)
        return Sparse(by_column.indptr.astype(np.int64), rows, by_column.data, len(self))

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise InputError(f"This needs dense rows, and these are sparse. {DENSE_ONLY}")

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return _joined(*args, **kwargs) if function is np.concatenate else self.__array__()


def _joined(parts: Sequence[Sparse]) -> Sparse:
    starts = np.append(0, np.cumsum(np.concatenate([part.counts for part in parts])))
    columns, values = np.concatenate([p.columns for p in parts]), np.concatenate([p.values for p in parts])
    return Sparse(starts, columns, values, parts[0].width)


def is_sparse(x: Any) -> bool:
    """Whether x is a SciPy sparse matrix, or a Dask array of them."""
    scipy = sys.modules.get("scipy.sparse")
    return scipy is not None and (scipy.issparse(x) or scipy.issparse(getattr(x, "_meta", None)))
