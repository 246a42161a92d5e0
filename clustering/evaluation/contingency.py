"""The weight in each pair of a cluster and a class, as a sparse table that merges."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustering.blocks import concatenate
from clustering.features import arrow
from clustering.jit import Array

_DENSE_CELLS = 2**20  # up to here, counting into every cell beats sorting


class Contingency(NamedTuple):
    """The cells that are not empty."""

    clusters: Array
    codes: Array
    """Positions in `classes`."""
    weights: Array
    classes: pa.Array
    rows: int
    """How many rows of positive weight were counted."""


def encode(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Each row's place among the distinct values, past their end if it is missing. For a column of any type."""
    if arrow.kind_of(column.type) in ("vector", "other"):
        column = pa.chunked_array([[None if v is None else str(v) for v in column.to_pylist()]], pa.string())
    return arrow.codes(column)


def sum_cells(clusters: Array, codes: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Equal (cluster, code) pairs merged, with their summed weights. Clusters start at -1, and codes at 0."""
    width = int(codes.max(initial=0)) + 1
    cells = (clusters.astype(np.int64) + 1) * width + codes
    if cells.max(initial=0) < _DENSE_CELLS:
        sums = np.bincount(cells, weights)
        cells, sums = np.flatnonzero(sums), sums[sums > 0]
    else:
        cells, place = np.unique(cells, return_inverse=True)
        sums = np.bincount(place, weights)
    return cells // width - 1, cells % width, sums


def contingency(labels: Array, truth: pa.Array | pa.ChunkedArray, weights: Array) -> Contingency:
    codes, classes = encode(pa.chunked_array([truth]) if isinstance(truth, pa.Array) else truth)
    counted = (codes < len(classes)) & (weights > 0)
    if not counted.all():
        labels, codes, weights = labels[counted], codes[counted], weights[counted]
    return Contingency(*sum_cells(labels, codes, weights), classes, len(codes))


def merge_contingencies(parts: list[Contingency]) -> Contingency:
    filled = [part for part in parts if part.rows] or parts[:1]
    places, classes = encode(pa.chunked_array([part.classes for part in filled]))
    starts = np.cumsum([0, *(len(part.classes) for part in filled)])
    cells = [(p.clusters, places[start + p.codes], p.weights) for p, start in zip(filled, starts, strict=False)]
    return Contingency(*sum_cells(*concatenate(cells)), classes, sum(part.rows for part in filled))
