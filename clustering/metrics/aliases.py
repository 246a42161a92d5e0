"""scikit-learn's and SciPy's other names for the metrics."""

from typing import Any

_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "p": "minkowski",
    "infinity": "chebyshev",
    "matching": "hamming",
}


def own_name(metric: Any) -> Any:
    return _ALIASES.get(metric, metric) if isinstance(metric, str) else metric
