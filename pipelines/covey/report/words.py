"""Numbers and scores as people read them, the same in the report, the terminal and Prefect."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from clustering.describe.spelling import figure

LONGEST_WORD = 22  # characters that a page keeps on one line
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
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def shortened(text: object, most: int) -> str:
    text = printable(str(text)[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def number(value: Any, digits: int = 4) -> str:
    """At least four significant digits, and every digit before the point. A date at midnight has no time."""
    if value is None:
        return "\u2013"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if abs(value) >= 10_000 else str(value)
    if not isinstance(value, float):
        return printable(value).removesuffix(" 00:00:00")
    return figure(value, max(digits, 4)) if math.isfinite(value) else str(value)


def score(value: float | None) -> str:
    return f"{value:.2f}" if isinstance(value, float) and abs(value) < 100 else number(value)


def compact(value: float) -> str:
    for size, suffix in ((1e15, None), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.3g}{suffix}" if suffix else f"{value:.3g}"
    return f"{value + 0.0:.3g}"


def category(value: Any) -> str:
    """A code keeps all its digits, and gets no comma."""
    if value is None:
        return "(missing)"
    return number(value) if isinstance(value, bool) else shortened(value, 60).removesuffix(" 00:00:00")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def listed(items: Sequence[object], most: int) -> str:
    text = ", ".join(map(str, items[:most]))
    return text if len(items) <= most else f"{text} and {len(items) - most:,} more"


def row_name(row: Mapping[str, Any]) -> str:
    """By its ids, or its place in a file, or else its number among the labels."""
    ids = (
        f"{name} {'(blank)' if value is None else shortened(value, 40)}" for name, value in row["id"].items()
    )
    return ", ".join(ids) or row.get("place") or f"row {row['row']} of the labels"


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


def reasons(metrics: Mapping[str, Any]) -> list[str]:
    """Why this algorithm and this k, where the run chose them."""
    return [
        choice["sentence"] for key in ("choice_of_algorithm", "choice_of_k") if (choice := metrics.get(key))
    ]


def alerts(metrics: Mapping[str, Any], manifest: Mapping[str, Any]) -> list[str]:
    """What the table's owner should know before any figure: gross drift, then the run's notes."""
    said = " ".join(
        [*manifest["notes"], *(check["text"] for check in metrics["checks"] if not check["passed"])]
    )
    gross = [sentence for sentence in (metrics["drift"] or {}).get("gross", ())[:5] if sentence not in said]
    return [*gross, *manifest["notes"]]


def influences(metrics: Mapping[str, Any], role: str | None = None) -> dict[str, float]:
    """How much each column has to do with the split, from the greatest. Format 1 has only strengths."""
    drivers = (d for d in (metrics["profile"] or {}).get("drivers", ()) if role in (None, d["role"]))
    found = {driver["column"]: driver.get("influence", driver["strength"]) for driver in drivers}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def largest(metrics: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """At most `count` clusters, the largest, in the order of their ids."""
    by_size = sorted(metrics["clusters"], key=lambda cluster: -cluster["share"])
    return sorted(by_size[:count], key=lambda cluster: cluster["cluster"])
