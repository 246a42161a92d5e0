"""The estimator that chooses its own algorithm."""

from clustering.estimator import Clusterer
from clustering.model import Fit


class AutoClustering(Clusterer, algorithm="auto"):
    """Tries several algorithms and numbers of clusters on one summary, and fits the best on all rows.

    After `fit`, `algorithm_` names the winner, `params_` holds its estimator's parameters, `reason_` says why
    it won, and `selection_` lists the runners-up. The winner's own attributes, such as `cluster_centers_`, are
    there too. The columns are taken as they are: scale them first if their units differ.
    """

    def _adopt(self, fit: Fit) -> None:
        for name in getattr(self, "_winners_attributes", ()):  # another winner has other attributes
            delattr(self, name)
        self._winners_attributes = list(fit.attributes)
        super()._adopt(fit)
