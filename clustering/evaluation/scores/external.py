"""Agreement between clusters and known classes, from one sparse contingency table.

Noise counts as one more cluster. Rows of unknown class, or without a label, are left out.
"""

import math
from collections.abc import Callable

import numpy as np

from clustering.errors import InputError
from clustering.evaluation.contingency import Contingency
from clustering.evaluation.scores.catalogue import UndefinedScore
from clustering.evaluation.scores.kernels import expected_mutual_information

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "min": min,
    "geometric": lambda a, b: math.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": max,
}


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

    def rand(self) -> float:
        """The share of pairs of rows that both join or both part."""
        both, clusters, classes = self._pairs()
        return 1.0 if self.identical else 1 - _ratio(clusters + classes - 2 * both, self.n * (self.n - 1))

    def _entropies(self) -> tuple[float, float, float]:
        """The mutual information, and the entropies of the clusters and of the classes."""
        joint, clusters, classes = (
            max(float(-(n @ np.log(n / self.n)) / self.n), 0.0)
            for n in (self.cells, self.clusters, self.classes)
        )
        return max(clusters + classes - joint, 0.0), clusters, classes

    def _information(self, average_method: str) -> tuple[float, float]:
        """The mutual information, and an average of the two entropies."""
        if average_method not in _AVERAGES:
            raise InputError(f"average_method is {average_method!r}. Use one of: {', '.join(_AVERAGES)}.")
        information, *sides = self._entropies()
        return information, _AVERAGES[average_method](*sides)

    def mutual_information(self) -> float:
        return self._entropies()[0]

    def nmi(self, average_method: str = "arithmetic") -> float:
        information, entropy = self._information(average_method)
        return 1.0 if self.identical else _ratio(information, entropy)

    def homogeneity(self) -> float:
        information, _, classes = self._entropies()
        return 1.0 if self.identical or len(self.classes) == 1 else _ratio(information, classes)

    def completeness(self) -> float:
        information, clusters, _ = self._entropies()
        return 1.0 if self.identical or len(self.clusters) == 1 else _ratio(information, clusters)

    def v_measure(self, beta: float = 1.0) -> float:
        """Their harmonic mean, in which completeness counts `beta` times. At 1 it equals NMI."""
        if not 0 <= beta < math.inf:
            raise InputError(f"beta is {beta!r}. Use a number from 0 up.")
        homogeneity, completeness = self.homogeneity(), self.completeness()
        return _ratio((1 + beta) * homogeneity * completeness, beta * homogeneity + completeness)

    def ami(self, average_method: str = "arithmetic") -> float:
        """Vinh, Epps and Bailey (2010). The chance term takes whole counts, so it rounds fractional weights."""
        information, entropy = self._information(average_method)
        if self.identical:
            return 1.0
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
