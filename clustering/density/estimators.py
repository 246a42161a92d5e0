"""The density and grid algorithms as scikit-learn estimators. Noise is labelled -1."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from clustering.blocks import Block, Blocks, Rows
from clustering.blocks.arrays import answer
from clustering.density.models import NoiseAssigned
from clustering.density.optics import Cutter
from clustering.errors import InputError
from clustering.estimator import Clusterer, label_block
from clustering.jit import Array
from clustering.model import Fit, Model


class DBSCAN(Clusterer, algorithm="dbscan"):
    """Clusters of any shape: chains of rows that each have `min_samples` rows within `eps`.

    Fitted: `core_sample_indices_` and `components_` (after a sampled fit, the core rows that were kept), and
    `eps_`, `min_samples_` and `min_cluster_size_` as used.
    """

    def roles(self, X: Any) -> Any:
        """Each row's role: "core", "border" or "noise"."""
        rows = self._rows(X)
        return answer(rows.blocks.map(_column, self.model_, "role"), rows, X, "<U6")


class OPTICS(Clusterer, algorithm="optics"):
    """An ordering of the rows whose reachability plot shows the clusters at every density.

    Fitted: `ordering_`, `reachability_`, `core_distances_`, `predecessor_` and, for xi, `cluster_hierarchy_`.
    After a summarised fit they describe the bubbles, whose rows and weights are `bubble_rows_` and
    `bubble_weights_`.
    """

    cutter_: Cutter
    max_eps: float | None

    def labels_at(self, eps: float, X: Any) -> Any:
        """The labels of X under the clusters that DBSCAN would find at this eps, without another fit."""
        check_is_fitted(self, "model_")
        if not 0 < eps <= (self.max_eps or np.inf):
            raise InputError(f"eps is {eps}. Use a value above 0 and up to max_eps, {self.max_eps or np.inf}.")
        rows = self._rows(X)
        cut = self.cutter_.model(eps)
        model = NoiseAssigned(cut) if isinstance(self.model_, NoiseAssigned) else cut
        return answer(rows.blocks.map(label_block, model), rows, X, np.int32)


class HDBSCAN(Clusterer, algorithm="hdbscan"):
    """The clusters that last longest over all densities, so that each may have its own.

    Fitted: `probabilities_`, how firmly each row belongs to its cluster, from 0 for noise to 1.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "HDBSCAN":
        super().fit(X, sample_weight=sample_weight)
        rows, strengths = self.__dict__.pop("_strengths")
        self.probabilities_ = answer(strengths, rows, X, np.float64)
        return self

    def _label_training_rows(self, rows: Rows, fit: Fit) -> Blocks[Array]:
        known = fit.attributes.get("probabilities_")
        self._strengths = (
            rows,
            rows.blocks.map(_column, fit.model, "probability") if known is None else rows.split(known),
        )
        return super()._label_training_rows(rows, fit)


class GridClustering(Clusterer, algorithm="grid"):
    """Dense cells of a grid, joined to their neighbours; for many columns, in the subspaces that have any.

    Fitted: `ranges_`, each cluster's (column, low, high) bounds, `cell_size_` per column, and `min_samples_`.
    """


def _column(block: Block, model: Model, name: str) -> Array:
    return model.assign(block.x).columns[name]
