"""How good a clustering is: its scores, the verdict on it, and the choice of k.

All three rest on the tally, which is gathered while the rows are labelled.

The scores take NumPy, pandas or Dask input. They load on first use, so reading a job imports none of those.
"""

from importlib import import_module
from typing import Any

_NAMES = {
    "scores.functions": (
        "calinski_harabasz_score",
        "criterion_functions",
        "davies_bouldin_score",
        "dbcv_score",
        "dunn_score",
        "silhouette_samples",
        "silhouette_score",
        "squared_silhouette_score",
        "adjusted_mutual_info_score",
        "adjusted_rand_score",
        "completeness_score",
        "external_scores",
        "fowlkes_mallows_score",
        "homogeneity_completeness_v_measure",
        "homogeneity_score",
        "matched_accuracy_score",
        "mutual_info_score",
        "normalized_mutual_info_score",
        "purity_score",
        "rand_score",
        "v_measure_score",
    ),
    "choose_k.functions": ("choose_n_clusters",),
    "verdict.functions": ("cluster_stability", "cluster_verdict"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
