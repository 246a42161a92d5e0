"""Numbers and scores as people read them, the same in the report, the terminal and Prefect."""

import math
from collections.abc import Mapping
from typing import Any

VERDICTS = {"clear": "Clear clusters", "weak": "Weak clusters", "none": "No clear clusters"}
SCORES = {
    "sse": "SSE",
    "mean_squared_distance": "Mean squared distance within clusters",
    "between": "Between-cluster sum",
    "between_weighted": "Between-cluster sum, weighted",
    "silhouette": "Silhouette",
    "squared_silhouette": "Squared-distance silhouette",
    "davies_bouldin": "Davies-Bouldin",
    "calinski_harabasz": "Calinski-Harabasz",
    "dunn": "Dunn",
    "dbcv": "DBCV",
    "ari": "ARI",
    "nmi": "NMI",
    "ami": "AMI",
    "v_measure": "V-measure",
    "fowlkes_mallows": "Fowlkes-Mallows",
    "bic": "BIC",
    "aic": "AIC",
    "n_iter": "Iterations",
    "elbow_sse": "Elbow of SSE",
    "elbow_max_variance": "Elbow of variance",
    "elbow_max_diameter": "Elbow of diameter",
    "max_variance": "Largest cluster variance",
    "max_diameter": "Largest diameter",
}


def title(name: str) -> str:
    return SCORES.get(name, name.replace("_", " ").capitalize())


def printable(text: object) -> str:
    """Without control characters, which could steer a terminal or break a drawing."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def number(value: Any) -> str:
    """Four significant digits, but every digit before the point."""
    if value is None:
        return "\u2013"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if abs(value) >= 10_000 else str(value)
    if not isinstance(value, float):
        return printable(value)
    return number(round(value)) if math.isfinite(value) and 1_000 <= abs(value) < 1e15 else f"{value:.4g}"


def percent(share: float | None) -> str:
    if share is None:
        return "\u2013"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} {'given' if isinstance(v, list) else number(v)}"
        for name, v in values.items()
        if name != "algorithm" and v is not None
    )


def headline(metrics: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The few figures that matter most, as (name, value)."""
    figures = [("Rows", f"{metrics['n_rows']:,}"), ("Clusters", f"{metrics['n_clusters']:,}")]
    if metrics["noise_rows"]:
        figures.append(("Noise", percent(metrics["noise_share"])))
    if metrics["dropped_share"]:
        figures.append(("Not clustered", percent(metrics["dropped_share"])))
    scores = {name: metrics["internal"].get(name) for name in ("silhouette", "dbcv")}
    scores |= {"stability": (metrics["stability"] or {}).get("mean"), "ari": metrics["external"].get("ari")}
    for name, value in scores.items():
        if value is not None:
            figures.append((title(name), f"{'≈ ' * (name in metrics['estimates'])}{value:.2f}"))
    return figures


def largest(metrics: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """At most `count` clusters, the largest, in the order of their ids."""
    by_size = sorted(metrics["clusters"], key=lambda cluster: -cluster["share"])
    return sorted(by_size[:count], key=lambda cluster: cluster["cluster"])
