"""The choice of k, for an estimator and its data."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from clustering.blocks.schedulers import single_threaded_blas
from clustering.estimator import Clusterer
from clustering.evaluation.choose_k.choice import Choice, choose_k
from clustering.evaluation.verdict.functions import checked


def choose_n_clusters(
    estimator: Clusterer,
    X: Any,
    ks: Sequence[int] = range(2, 51),
    *,
    by: str = "silhouette",
    sample_weight: Any = None,
) -> Choice:
    """The best of `ks` for an estimator's other settings, with every rule's curve. It is left unchanged."""
    own = clone(checked(estimator))
    rows = own._rows(X, sample_weight, reset=True).cached()
    rows.require_dense("Comparing numbers of clusters")
    with single_threaded_blas():
        return choose_k(rows, own.entry.algorithm, own._spec(), ks, own._seed(), by)
