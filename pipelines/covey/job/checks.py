"""A job's `checks`: bounds on the figures in metrics.json, which a run must meet to be published."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, create_model

from clustering.evaluation.scores.catalogue import EXTERNAL, INTERNAL
from clustering.registry import ALGORITHMS
from clustering.spec import Spec

# The figures that only some algorithms give.
OWN_FIGURES = sorted({name for entry in ALGORITHMS.values() for name in entry.spec.figures})
# Each name, and where metrics.json has it. A pair is the figure for `min_` and the one for `max_`.
FIGURES: dict[str, str | tuple[str, str]] = {
    "rows": "n_rows",
    "n_rows": "n_rows",
    "clusters": "n_clusters",
    "n_clusters": "n_clusters",
    "noise_share": "noise_share",
    "dropped_share": "dropped_share",
    "repeated_ids": "repeated_ids.rows",
    "cluster_size": ("cluster_size.min", "cluster_size.max"),
    "cluster_share": ("cluster_share.min", "cluster_share.max"),
    "stability": "stability.mean",
    **{name: f"internal.{name}" for name in INTERNAL},
    **{name: f"external.{name}" for name in EXTERNAL},
    **{name: f"algorithm.{name}" for name in OWN_FIGURES},
    **{name: f"drift.{name}" for name in ("psi", "null_rate", "unseen_share", "share_psi", "distance_ratio")},
    "moved_share": "identity.moved_share",
}
_SUBJECTS = {
    "n_rows": "The number of rows",
    "n_clusters": "The number of clusters",
    "noise_share": "The share of noise",
    "dropped_share": "The share of dropped rows",
    "repeated_ids.rows": "The number of rows that repeat an id",
    "cluster_size.min": "The smallest cluster's size",
    "cluster_size.max": "The largest cluster's size",
    "cluster_share.min": "The smallest cluster's share",
    "cluster_share.max": "The largest cluster's share",
    "stability.mean": "The clusters' stability",
    "drift.psi": "The largest shift in a column",
    "drift.null_rate": "The largest share of missing values in a column",
    "drift.unseen_share": "The largest share of unseen categories in a column",
    "drift.share_psi": "The shift in the clusters' shares",
    "drift.distance_ratio": "The rows' distance from their clusters",
    "identity.moved_share": "The share of rows that changed cluster",
}


class BaseChecks(Spec):
    attempts: int = Field(1, ge=1, le=20)
    """How many fits, each from new starts, may try to meet the checks."""
    allow_drift: bool = False
    """Publish although the input has drifted grossly. A refit then gives new ids where it must."""

    @property
    def bounds(self) -> dict[str, float]:
        return {
            name: bound for name, bound in self if name not in BaseChecks.model_fields and bound is not None
        }

    def results(self, metrics: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Each bound with its figure. An undefined figure fails; one that needs an earlier run waits for it."""
        results = []
        for name, bound in self.bounds.items():
            path, least = location(name), name.startswith("min_")
            section, _, key = path.rpartition(".")
            if section in ("drift", "identity") and not (metrics["drift"] or metrics["identity"]):
                continue
            value = (metrics.get(section) or {} if section else metrics).get(key)
            passed = value is not None and (value >= bound if least else value <= bound)
            text = _in_words(name, bound, value, passed)
            results.append({"check": name, "bound": bound, "value": value, "passed": passed, "text": text})
        return results


def _in_words(check: str, bound: float, value: float | None, passed: bool) -> str:
    path, least = location(check), check.startswith("min_")
    subject = _SUBJECTS.get(path, f"The score {path.rpartition('.')[2].replace('_', ' ')}")
    state = (
        "can't be measured"
        if value is None
        else "is fine"
        if passed
        else f"is too {'low' if least else 'high'}"
    )
    found = "undefined" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    asked = f"checks.{check} asks for at {'least' if least else 'most'} {bound:,.10g}"
    return f"{subject} {state}: {path} is {found}, and {asked}."


def location(check: str) -> str:
    side, _, name = check.partition("_")
    path = FIGURES[name]
    return path if isinstance(path, str) else path[side == "max"]


_BOUNDS: dict[str, Any] = {
    f"{side}_{name}": (float | None, None) for name in FIGURES for side in ("min", "max")
}
Checks: Any = create_model(
    "Checks", __base__=BaseChecks, __doc__="Bounds to meet.", __module__=__name__, **_BOUNDS
)
