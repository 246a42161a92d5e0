"""The scores as functions of arrays, with scikit-learn's names where it has them.

`X` is a NumPy array, a pandas frame or a Dask collection, and labels are of any type. Weights count as repeats.
Internal scores leave out rows whose label is `noise` or missing; with `noise=None`, -1 is a cluster too.
Where they take a `metric`, they also take minkowski's `p` and gower's `columns`. A score that has no value
raises `UndefinedScore`, which is a `ValueError`.
"""

from typing import Any

import numpy as np

from clustering.blocks import add
from clustering.errors import InputError
from clustering.evaluation.scores import criteria
from clustering.evaluation.scores.catalogue import EXTERNAL
from clustering.evaluation.scores.dbcv import dbcv, dbcv_sample
from clustering.evaluation.scores.evaluate import InternalScores
from clustering.evaluation.scores.inputs import Labelled, agreement
from clustering.evaluation.scores.silhouette import Pairs, require_two, sweep_pairs
from clustering.evaluation.strata import Sample
from clustering.jit import Array

_MOST_PAIRED_ROWS = 2_000_000  # all their pairs take about half an hour on two cores
_MOST_DBCV_ROWS = 10_000  # a cluster's distances are held whole: 800 MB


def _sample(data: Labelled, size: int | None, seed: int | None, most: int) -> Sample:
    if size is not None and size < 2:
        raise InputError(f"sample_size is {size}. Use 2 or more, or None for all rows.")
    wanted = min(size or data.rows.n_rows, data.rows.n_rows)
    if wanted > most:
        raise InputError(f"This score pairs up to {most:,} rows, not {wanted:,}. Give a smaller sample_size.")
    rows = data.tally(seed or 0, wanted).sample.without_noise()
    require_two(len(np.unique(rows.labels)))
    return rows


def _pairs(data: Labelled, size: int | None = None, seed: int | None = 0) -> tuple[Sample, Pairs]:
    rows = _sample(data, size, seed, _MOST_PAIRED_ROWS)
    return rows, sweep_pairs(rows, np.arange(len(rows)), data.metric)[0]


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: int | None = 0,
    sample_weight: Any = None,
    noise: Any = -1,
    **metric_options: Any,
) -> float:
    """The mean silhouette: exact, or estimated from `sample_size` rows and a few more of each small cluster."""
    data = Labelled.of(X, labels, sample_weight, noise, metric, **metric_options)
    if data.metric.precomputed and sample_size is None:
        return InternalScores(data.rows, data.labels, data.tally(sample_rows=2)).get("silhouette")
    rows, pairs = _pairs(data, sample_size, random_state)
    return float(np.average(pairs.silhouette, weights=rows.w))


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_weight: Any = None,
    noise: Any = -1,
    **metric_options: Any,
) -> Array:
    """Each row's exact silhouette, as a NumPy array. NaN for noise and for rows without weight."""
    data = Labelled.of(X, labels, sample_weight, noise, metric, **metric_options)
    rows, pairs = _pairs(data)
    values = np.full(data.rows.n_rows, np.nan)
    values[rows.numbers] = pairs.silhouette
    return values


def dunn_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: int | None = 0,
    sample_weight: Any = None,
    noise: Any = -1,
    **metric_options: Any,
) -> float:
    """The least distance between clusters over the greatest within one. A sample can only overstate it."""
    data = Labelled.of(X, labels, sample_weight, noise, metric, **metric_options)
    return _pairs(data, sample_size, random_state)[1].dunn()


def dbcv_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = 5_000,
    random_state: int | None = 0,
    sample_weight: Any = None,
    noise: Any = -1,
    **metric_options: Any,
) -> float:
    """Density-based validity, from -1 to 1. Exact up to `sample_size` rows, and an estimate beyond."""
    data = Labelled.of(X, labels, sample_weight, noise, metric, **metric_options)
    rows = _sample(data, sample_size, random_state, _MOST_DBCV_ROWS)
    return dbcv(dbcv_sample(rows, sample_size or len(rows)), data.metric)


def criterion_functions(X: Any, labels: Any, *, sample_weight: Any = None, noise: Any = -1) -> dict[str, float]:
    """sse, mean_squared_distance, between and between_weighted, from one pass."""
    clusters = Labelled.of(X, labels, sample_weight, noise).clusters()
    functions = criteria.sse, criteria.mean_squared_distance, criteria.between, criteria.between_weighted
    return {function.__name__: function(clusters) for function in functions}


def calinski_harabasz_score(X: Any, labels: Any, *, sample_weight: Any = None, noise: Any = -1) -> float:
    """The variance between clusters over that within them. Higher is better."""
    return criteria.calinski_harabasz(Labelled.of(X, labels, sample_weight, noise).clusters())


def davies_bouldin_score(X: Any, labels: Any, *, sample_weight: Any = None, noise: Any = -1) -> float:
    """The mean of each cluster's worst ratio of radii to separation. Lower is better."""
    data = Labelled.of(X, labels, sample_weight, noise)
    clusters = data.clusters()
    sums = data.rows.reduce(criteria.about_means, add, data.labels, clusters, data.metric, False)
    return criteria.davies_bouldin(clusters, sums.radii / clusters.weights)


def squared_silhouette_score(X: Any, labels: Any, *, sample_weight: Any = None, noise: Any = -1) -> float:
    """The exact silhouette under squared Euclidean distance, in linear time. It usually runs higher."""
    data = Labelled.of(X, labels, sample_weight, noise)
    clusters = data.clusters()
    require_two(len(clusters.labels))
    sums = data.rows.reduce(criteria.about_means, add, data.labels, clusters, data.metric, True)
    return float(sums.squared_silhouette / clusters.weights.sum())


def external_scores(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> dict[str, float]:
    """Every external score, from one contingency table. Rows that lack either label are left out."""
    table = agreement(labels_true, labels_pred, sample_weight)
    return {name: getattr(table, name)() for name in EXTERNAL}


def adjusted_rand_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """Agreement on pairs of rows: 0 by chance, 1 at best."""
    return agreement(labels_true, labels_pred, sample_weight).ari()


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic", sample_weight: Any = None
) -> float:
    """Mutual information over an average of the two entropies: min, geometric, arithmetic or max."""
    return agreement(labels_true, labels_pred, sample_weight).nmi(average_method)


def adjusted_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic", sample_weight: Any = None
) -> float:
    """Normalised mutual information, corrected so that chance gives 0."""
    return agreement(labels_true, labels_pred, sample_weight).ami(average_method)


def purity_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of rows that belong to their cluster's commonest class."""
    return agreement(labels_true, labels_pred, sample_weight).purity()


def v_measure_score(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0, sample_weight: Any = None
) -> float:
    """The harmonic mean of homogeneity and completeness, in which the second counts `beta` times."""
    return agreement(labels_true, labels_pred, sample_weight).v_measure(beta)


def fowlkes_mallows_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """The geometric mean of precision and recall over pairs of rows."""
    return agreement(labels_true, labels_pred, sample_weight).fowlkes_mallows()


def matched_accuracy_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """Accuracy under the best one-to-one matching of clusters to classes."""
    return agreement(labels_true, labels_pred, sample_weight).matched_accuracy()


def rand_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of pairs of rows on which the two agree."""
    return agreement(labels_true, labels_pred, sample_weight).rand()


def mutual_info_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """Mutual information, in nats."""
    return agreement(labels_true, labels_pred, sample_weight).mutual_information()


def homogeneity_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """1 if each cluster holds one class."""
    return agreement(labels_true, labels_pred, sample_weight).homogeneity()


def completeness_score(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    """1 if each class lies in one cluster."""
    return agreement(labels_true, labels_pred, sample_weight).completeness()


def homogeneity_completeness_v_measure(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0, sample_weight: Any = None
) -> tuple[float, float, float]:
    """All three, from one contingency table."""
    table = agreement(labels_true, labels_pred, sample_weight)
    return table.homogeneity(), table.completeness(), table.v_measure(beta)
