"""Agreement between clusters and known classes, from one sparse contingency table.

Noise counts as one more cluster. Rows of unknown class are left out.
"""

import numpy as np

from clustering.evaluation.contingency import Contingency
from clustering.evaluation.scores.catalogue import UndefinedScore
from clustering.evaluation.scores.kernels import expected_mutual_information


class Agreement:
    """The external scores of one table, each a method under its name in `catalogue.EXTERNAL`."""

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
