"""Users' arrays and labels of any type, as the rows and integer labels that evaluation works on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.base import is_dask_collection
from pydantic import Field, ValidationError

from clustering.blocks import Block, Blocks, Rows
from clustering.blocks.arrays import aligned, as_rows, to_dask_array
from clustering.errors import InputError
from clustering.evaluation.contingency import Contingency, contingency, merge_contingencies
from clustering.evaluation.scores.catalogue import UndefinedScore
from clustering.evaluation.scores.external import Agreement
from clustering.evaluation.tally import Tally, merge_tallies, tally
from clustering.jit import Array
from clustering.metrics.metric import Metric, check_dissimilarities
from clustering.metrics.traits import AnyMetric
from clustering.spec import AlgorithmSpec
from clustering.summaries.moments import ClusterMoments, cluster_moments, merge_cluster_moments


class _MetricSpec(AlgorithmSpec):
    metric: AnyMetric
    p: float | None = Field(None, ge=1)


@dataclass(frozen=True, eq=False)
class Labelled:
    rows: Rows
    labels: Blocks[Array]
    """0 to n_clusters - 1, or -1 for noise and missing labels."""
    n_clusters: int
    metric: Metric

    @classmethod
    def of(
        cls,
        X: Any,
        labels: Any,
        sample_weight: Any = None,
        noise: Any = -1,
        metric: str = "euclidean",
        p: float | None = None,
        columns: Any = None,
    ) -> Self:
        try:
            spec = _MetricSpec.model_validate({"metric": metric, "p": p})
        except ValidationError as error:
            raise InputError(f"metric={metric!r}, p={p!r}: {error.errors()[0]['msg']}") from None
        if spec.traits.mixed:
            from clustering.features.encode.gower import gower_rows

            rows = gower_rows(X, sample_weight, columns, None)[0]
        elif columns is not None:
            raise InputError(f"columns applies to the gower metric, but metric is {metric}.")
        else:
            rows = as_rows(X, sample_weight)
        if spec.traits.precomputed and rows.n_rows != rows.n_features:
            raise InputError(f"A precomputed matrix must be square, not {rows.n_rows} x {rows.n_features}.")
        if spec.traits.precomputed:
            rows.blocks.map(check_dissimilarities).collect()
        return cls(rows, *_number(aligned(_with_blanks(labels), rows, "labels"), noise), Metric.of(spec, rows))

    def clusters(self) -> ClusterMoments:
        found = self.rows.reduce(_moments, merge_cluster_moments, self.labels, self.metric)
        if not len(found.clusters().labels):
            raise UndefinedScore("Every row is noise or has no weight.")
        return found.clusters()

    def tally(self, seed: int = 0, sample_rows: int | None = None) -> Tally:
        arguments = self.labels, self.n_clusters, seed, self.metric, None, None, sample_rows
        return self.rows.reduce(tally, merge_tallies, *arguments)


def agreement(labels_true: Any, labels_pred: Any, sample_weight: Any) -> Agreement:
    lazy = [to_dask_array(v) for v in (labels_true, labels_pred, sample_weight) if is_dask_collection(v)]
    shape = lazy[0].shape if lazy else np.shape(labels_true)
    if len(shape) != 1:
        raise InputError(f"Expected one label for each row, but the shape is {shape}.")
    # Rows without features, which carry the blocks and the checked weights.
    blank = np.zeros_like(lazy[0], np.float32) if lazy else np.zeros(shape, np.float32)
    rows = as_rows(blank[:, None], sample_weight)
    labels = _number(aligned(_with_blanks(labels_pred), rows, "labels_pred"), None)[0]
    truth = aligned(_with_blanks(labels_true), rows, "labels_true")
    return Agreement(rows.reduce(_contingency, merge_contingencies, labels, truth))


def _with_blanks(labels: Any) -> Any:
    """NumPy would turn a NaN in a list of texts into the text "nan"."""
    if isinstance(labels, list | tuple) and any(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    return labels


def _moments(block: Block, labels: Array, metric: Metric) -> ClusterMoments:
    return cluster_moments(metric.cartesian(block.x), block.w, labels)


def _contingency(block: Block, labels: Array, truth: Array) -> Contingency:
    return contingency(labels, _arrow(truth), block.weights * (labels >= 0))  # below 0, a label is missing


def _arrow(values: Array) -> pa.Array:
    """Objects become their text, so that every block has one type."""
    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    return pa.array([str(value) for value in values], pa.string(), mask=pd.isna(values))


def _number(values: Blocks[Array], noise: Any) -> tuple[Blocks[Array], int]:
    """Labels numbered in sorted order, and how many there are."""
    names = values.reduce(_distinct, _merge_distinct).drop_null().sort()
    if noise is not None:
        names = names.filter(pa.array([n not in (noise, str(noise)) for n in names.to_pylist()], pa.bool_()))
    numbered = values.map(_positions, names)
    return numbered.persist() if values.local else numbered, len(names)


def _distinct(values: Array) -> pa.Array:
    return pc.unique(_arrow(values))


def _merge_distinct(parts: list[pa.Array]) -> pa.Array:
    return pc.unique(pa.chunked_array(parts))


def _positions(values: Array, names: pa.Array) -> Array:
    return pc.index_in(_arrow(values), names).fill_null(-1).to_numpy()
