"""scikit-learn estimators for the k-means family."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from clustering.blocks import Block, Blocks, Rows, add, runtime
from clustering.blocks.arrays import answer
from clustering.blocks.schedulers import single_threaded_blas
from clustering.errors import InputError
from clustering.estimator import Clusterer, label_block
from clustering.jit import Array
from clustering.kmeans import minibatch_kmeans
from clustering.kmeans.centres import CentreModel
from clustering.metrics.metric import Metric
from clustering.model import Fit
from clustering.summaries.any_rows import squared_distances
from clustering.summaries.sums import weighted_sum


class _Centroids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """With cosine or haversine, `inertia_` and `score` are the SSE of the rows on a sphere of radius 1."""

    model_: CentreModel

    def transform(self, X: Any) -> Any:
        """Each row's distance to each centre."""
        rows = self._rows(X)
        return answer(
            rows.blocks.map(_distances, self.model_, Metric(self._spec().metric)),
            rows,
            X,
            rows.dtype,
            self.model_.n_clusters,
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the rows' SSE about the centres of their clusters."""
        return -self._rows(X, sample_weight).reduce(_sse, add, None, self.model_)

    @property
    def _n_features_out(self) -> int:
        return self.model_.n_clusters

    def _label_training_rows(self, rows: Rows, fit: Fit) -> Blocks[Array]:
        if runtime().fits(4 * rows.n_rows):
            self.inertia_, labels = rows.blocks.scan(_sse_and_labels, add, fit.labels, fit.model)
            return labels
        self.inertia_ = rows.reduce(_sse, add, fit.labels, fit.model)
        return rows.blocks.map(label_block, fit.model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class KMeans(_Centroids, algorithm="kmeans"):
    pass


class BisectingKMeans(_Centroids, algorithm="bisecting_kmeans"):
    pass


class MiniBatchKMeans(_Centroids, algorithm="minibatch_kmeans"):
    counts_: Array
    n_steps_: int

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step with X as the batch. `labels_` and `inertia_` are then this batch's."""
        spec, first = self._spec(), not hasattr(self, "model_")
        rows = self._rows(X, sample_weight, reset=first).cached()
        if first and isinstance(spec.init, str) and rows.n_rows < spec.n_clusters:
            raise InputError(
                f"n_samples={rows.n_rows} should be >= n_clusters={spec.n_clusters} in the first batch."
            )
        if rows.total_weight == 0:
            raise InputError("Every sample_weight is zero. At least one weight must be a non-zero number.")
        state = None if first else minibatch_kmeans.Running(self.model_.centres, self.counts_)
        with single_threaded_blas():
            fit = minibatch_kmeans.partial_fit(rows, spec, self._seed(), state, 0 if first else self.n_steps_)
            self._adopt(fit)
            self.labels_ = answer(self._label_training_rows(rows, fit), rows, X, np.int32)
        return self


def _distances(block: Block, model: CentreModel, metric: Metric) -> Array:
    return metric.pairwise(block.x, model.locations).astype(block.x.dtype, copy=False)


def _sse_and_labels(block: Block, labels: Array | None, model: CentreModel) -> tuple[float, Array]:
    labels = model.label(block.x) if labels is None else labels
    squares = squared_distances(model.embed(block.x), model.centres, labels)
    return float(squares.sum()) if block.w is None else weighted_sum(block.w, squares), labels


def _sse(block: Block, labels: Array | None, model: CentreModel) -> float:
    return _sse_and_labels(block, labels, model)[0]
