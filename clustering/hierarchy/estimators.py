"""The hierarchical estimators. Each keeps its whole tree: `model_.cut(k)` is the model at another count."""

from typing import Any, Self

import numpy as np

from clustering.blocks.arrays import answer
from clustering.estimator import Clusterer, label_block
from clustering.hierarchy import birch


class AgglomerativeClustering(Clusterer, algorithm="agglomerative"):
    pass


class DivisiveClustering(Clusterer, algorithm="divisive"):
    pass


class CURE(Clusterer, algorithm="cure"):
    pass


class Birch(Clusterer, algorithm="birch"):
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the leaves so far, and cluster those again. `labels_` is for these rows alone."""
        earlier = getattr(self, "cluster_features_", None)
        if earlier is None:
            return self.fit(X, sample_weight=sample_weight)
        rows = self._rows(X, sample_weight).cached()
        self._adopt(birch.extend(earlier, rows, self._spec()))
        self.labels_ = answer(rows.blocks.map(label_block, self.model_), rows, X, np.int32)
        return self
