"""Agreement between clusters and known classes, from one sparse contingency table.

Noise counts as one more cluster. Rows of unknown class are left out.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustering.blocks import concatenate
from clustering.evaluation.kernels import expected_mutual_information
from clustering.evaluation.scores.catalogue import UndefinedScore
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


class Agreement:
    """The external scores of one table, each a method under its name in `names.EXTERNAL`."""

    def __init__(self, table: Contingency) -> None:
        if not table.rows:
            raise UndefinedScore("No row has a known class.")
        # Weights that average under 1 are shares, and don't lessen the row count.
        self.cells = table.weights * max(1, table.rows / table.weights.sum())
        self.i, self.j = (np.unique(side, return_inverse=True)[1] for side in (table.clusters, table.codes))
        self.clusters, self.classes = np.bincount(self.i, self.cells), np.bincount(self.j, self.cells)
        self.n = float(self.cells.sum())
        self.identical = len(self.cells) == len(self.clusters) == len(self.classes)

    def _pairs(self) -> list[float]:
        """Ordered pairs of rows that share a cell, a cluster and a class."""
        return [float(n @ np.maximum(n - 1, 0)) for n in (self.cells, self.clusters, self.classes)]

    def ari(self) -> float:
        """Hubert and Arabie (1985)."""
        if self.identical:
            return 1.0
        both, clusters, classes = self._pairs()
        expected = clusters * classes / (self.n * (self.n - 1))
        return _ratio(both - expected, (clusters + classes) / 2 - expected)

    def fowlkes_mallows(self) -> float:
        both, clusters, classes = self._pairs()
        return _ratio(both, np.sqrt(clusters * classes))

    def _information(self) -> tuple[float, float]:
        """The mutual information, and the mean of the two entropies."""
        joint, *sides = (-(n @ np.log(n / self.n)) / self.n for n in (self.cells, self.clusters, self.classes))
        return max(float(sum(sides) - joint), 0.0), float(sum(sides)) / 2

    def nmi(self) -> float:
        return 1.0 if self.identical else _ratio(*self._information())

    def v_measure(self) -> float:
        """The harmonic mean of homogeneity and completeness, which equals NMI under the arithmetic mean."""
        return self.nmi()

    def ami(self) -> float:
        """Vinh, Epps and Bailey (2010). The chance term takes whole counts, so it rounds fractional weights."""
        if self.identical:
            return 1.0
        information, entropy = self._information()
        margins = [
            np.unique(np.maximum(np.rint(n), 1), return_counts=True) for n in (self.clusters, self.classes)
        ]
        chance = expected_mutual_information(*margins[0], *margins[1], float(np.rint(self.n)))
        return _ratio(information - chance, entropy - chance)

    def purity(self) -> float:
        commonest = np.zeros(len(self.clusters))
        np.maximum.at(commonest, self.i, self.cells)
        return _ratio(commonest.sum(), self.n)

    def matched_accuracy(self) -> float:
        """The share of rows that agree under the best one-to-one matching of clusters to classes."""
        from scipy.sparse import csr_array, eye_array, hstack
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

        i, j = (self.i, self.j) if len(self.clusters) <= len(self.classes) else (self.j, self.i)
        # A spare partner each makes a full matching possible; every edge gains 1, since 0 means no edge.
        gains = hstack([csr_array((self.cells + 1, (i, j))), eye_array(i.max() + 1)], format="csr")
        matched = min_weight_full_bipartite_matching(gains, maximize=True)
        return _ratio((gains[matched] - 1).sum(), self.n)


def _ratio(top: float, bottom: float) -> float:
    return float(min(top / bottom, 1)) if bottom > 0 else 0.0
