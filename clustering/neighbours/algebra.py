"""Linear algebra that rounds alike on every processor and for any blocks, where BLAS and LAPACK don't.

A graph's clusters and layout amplify a change in the last digit, so all that leads up to them comes from here.
"""

from typing import Any

import numpy as np

from clustering.blocks.sparse import Sparse
from clustering.jit import Array, jit
from clustering.neighbours.nearest import frozen, squared_distance
from clustering.simd.vectors import CHUNK, load_chunk, splat, total

_DEPENDENT = 1e-20  # of a vector's squared length: what orthogonalising leaves of a dependent one
_ORTHOGONAL, _MOST_SWEEPS = 1e-13, 40


def product(a: Array, b: Array, dtype: Any = np.float64, origin: Array | None = None) -> Array:
    """(a - origin) @ b.T, to 7 digits of the rows' lengths in float64, or 3 in float32, at BLAS's speed.

    Rows are scaled and rounded to whole numbers so small that no sum of their products is rounded.
    """
    (left, left_units), (right, right_units) = _whole(a, dtype, origin), _whole(b, dtype, None)
    out = left @ right.T
    out *= left_units[:, None]
    out *= right_units
    return out


def _whole(x: Array, dtype: Any, origin: Array | None) -> tuple[Array, Array]:
    out, units = np.empty(x.shape, dtype), np.empty(len(x), dtype)
    origins = np.zeros((1, x.shape[1])) if origin is None else origin[None]
    length = 2 ** ((np.finfo(dtype).nmant + 1) // 2) - np.sqrt(x.shape[1])  # rounding can add half this root
    _fill_whole(frozen(x), frozen(origins, np.float64), length, out, units)
    return out, units


@jit
def _fill_whole(x: Array, origin: Array, length: float, out: Array, units: Array) -> None:
    for i in range(len(x)):
        unit = np.sqrt(squared_distance(x, i, origin, 0)) / length
        units[i], scale = unit, 1 / unit if unit > 0 else 0.0
        for f in range(x.shape[1]):
            out[i, f] = np.rint((x[i, f] - origin[0, f]) * scale)


def sparse_product(x: Sparse, table: Array) -> Array:
    """x @ table, in the table's type."""
    out = np.zeros((len(x), table.shape[1]), table.dtype)
    _add_products(*x.arrays, frozen(table), out)
    return out


@jit
def _add_products(starts: Array, columns: Array, values: Array, table: Array, out: Array) -> None:
    for i in range(len(out)):
        for e in range(starts[i], starts[i + 1]):
            value, column = table.dtype.type(values[e]), np.uint32(columns[e])
            for j in range(out.shape[1]):
                out[i, j] += value * table[column, j]


def orthonormal(vectors: Array) -> Array:
    """Rows of length 1 that span what the given rows do, by Gram-Schmidt. A dependent row becomes zeros."""
    vectors = np.array(vectors, np.float64, order="C")
    _orthonormalise(vectors)
    return vectors


def eigen(matrix: Array) -> tuple[Array, Array]:
    """A small symmetric matrix's eigenvalues, descending, and its eigenvectors as rows (one-sided Jacobi)."""
    shift = 2 * np.abs(matrix).sum(axis=1).max() or 1.0  # makes it positive definite
    vectors = np.ascontiguousarray((matrix + matrix.T) / (2 * shift) + np.eye(len(matrix)))
    _rotate_apart(vectors)
    lengths = np.sqrt(np.square(vectors).sum(axis=1))
    order = np.argsort(-lengths, kind="stable")
    return (lengths[order] - 1) * shift, vectors[order] / lengths[order, None]


@jit(inline=True)
def _dot(rows: Array, i: int, j: int) -> float:
    d, sums = rows.shape[1], splat(0.0)
    for f in range(0, d, CHUNK):
        sums = sums + load_chunk(rows, i * d + f, d - f) * load_chunk(rows, j * d + f, d - f)
    return total(sums)


@jit
def _orthonormalise(rows: Array) -> None:
    for i in range(len(rows)):
        before, row = _dot(rows, i, i), rows[i]
        for j in range(i):
            overlap, other = _dot(rows, i, j), rows[j]
            for f in range(len(row)):
                row[f] -= overlap * other[f]
        left = _dot(rows, i, i)
        scale = 1 / np.sqrt(left) if left > _DEPENDENT * before else 0.0
        for f in range(len(row)):
            row[f] *= scale


@jit
def _rotate_apart(rows: Array) -> None:
    """Rotate pairs of rows, of lengths near 1, until all are orthogonal."""
    for _ in range(_MOST_SWEEPS):
        settled = True
        for i in range(len(rows)):
            for j in range(i):
                overlap = _dot(rows, i, j)
                if abs(overlap) > _ORTHOGONAL:
                    ratio, settled = (_dot(rows, j, j) - _dot(rows, i, i)) / (2 * overlap), False
                    tangent = (1.0 if ratio >= 0 else -1.0) / (abs(ratio) + np.sqrt(1 + ratio * ratio))
                    cosine, a, b = 1 / np.sqrt(1 + tangent * tangent), rows[i], rows[j]
                    for f in range(len(a)):
                        a[f], b[f] = cosine * (a[f] - tangent * b[f]), cosine * (b[f] + tangent * a[f])
        if settled:
            return
