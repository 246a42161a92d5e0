"""The k-medoids estimator."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from clustering.blocks import Block, add
from clustering.blocks.arrays import answer
from clustering.estimator import Clusterer
from clustering.jit import Array
from clustering.medoids.model import MedoidModel


class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer, algorithm="kmedoids"):
    """k-medoids: k real rows that minimise the sum of distances, in any metric.

    After `fit`, `medoid_indices_` holds the medoids' row numbers, `cluster_centers_` the rows themselves
    (encoded for gower, None for precomputed) and `inertia_` the weighted sum of unsquared distances.
    """

    model_: MedoidModel

    def transform(self, X: Any) -> Any:
        """Each row's distance to each medoid."""
        rows = self._rows(X)
        return answer(rows.blocks.map(_distances, self.model_), rows, X, np.float64, self.n_clusters_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of distances to the nearest medoid."""
        return -self._rows(X, sample_weight).reduce(_cost, add, self.model_)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_


def _distances(block: Block, model: MedoidModel) -> Array:
    return model.metric.pairwise(block.x, model.medoids)


def _cost(block: Block, model: MedoidModel) -> float:
    return float((block.weights * model.assign(block.x).columns["distance"]).sum())
