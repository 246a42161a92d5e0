"""Stability and the verdict, for an estimator and its data."""

from typing import Any

from clustering.blocks.schedulers import single_threaded_blas
from clustering.errors import InputError
from clustering.estimator import Clusterer, label_block
from clustering.evaluation.scores.inputs import Labelled
from clustering.evaluation.verdict.stability import Stability, stability
from clustering.evaluation.verdict.verdict import Verdict, verdict
from clustering.metrics.metric import Metric


def cluster_stability(estimator: Clusterer, X: Any, *, sample_weight: Any = None) -> Stability:
    """How well each cluster of a fitted estimator comes back on resamples of its training rows X."""
    rows, spec = checked(estimator)._rows(X, sample_weight), estimator._spec()
    rows.require_dense("Stability")
    labels = rows.blocks.map(label_block, estimator.model_)
    found = Labelled(rows, labels, estimator.n_clusters_, Metric.of(spec, rows)).tally(estimator._seed())
    return stability(found, estimator.entry.algorithm, spec, estimator._seed())


def cluster_verdict(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    random_state: int = 0,
    sample_weight: Any = None,
    noise: Any = -1,
    **metric_options: Any,
) -> Verdict:
    """Whether labels from any source mark clear clusters, weak ones or none. Arguments as for the scores."""
    data = Labelled.of(X, labels, sample_weight, noise, metric, **metric_options)
    data.rows.require_dense("The verdict")
    with single_threaded_blas():
        return verdict(data.tally(random_state), random_state)


def checked(estimator: Any) -> Clusterer:
    if not isinstance(estimator, Clusterer):
        raise InputError(f"Expected an estimator from `clustering`, not {type(estimator)}.")
    return estimator
