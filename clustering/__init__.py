"""Clustering estimators in scikit-learn's style, for NumPy, pandas and Dask input.

Names load on first use, so that reading a job's schema imports neither scikit-learn nor Dask.
"""

from importlib import import_module
from typing import Any

from clustering.registry import ALGORITHMS

_HOMES = {entry.estimator: entry.module("estimators") for entry in ALGORITHMS.values()}
_HOMES["gower_distances"] = "clustering.features.encode.gower"
_HOMES["TruncatedSVD"] = "clustering.features.reduce.estimators"

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'clustering' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
