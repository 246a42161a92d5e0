"""`clusters.csv`: one line for each cluster, in the data's own units."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from covey.report.trust import cluster_trust

_FIGURES = ("cluster", "name", "rows", "weight", "share", "silhouette", "stability")


def clusters_csv(metrics: Mapping[str, Any]) -> str:
    lines = [_line(cluster, metrics) for cluster in metrics["clusters"]]
    header = list(dict.fromkeys([*_FIGURES, *(name for line in lines for name in line)]))
    text = io.StringIO()
    rows: list[list[Any]] = [header, *([line.get(name) for name in header] for line in lines)]
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _line(cluster: Mapping[str, Any], metrics: Mapping[str, Any]) -> dict[str, Any]:
    rule = cluster.get("rule") or {}
    line = {name: cluster[name] for name in _FIGURES} | {
        "rule": rule.get("text"),
        "rule_accuracy": rule.get("accuracy"),
    }
    if medoid := cluster.get("medoid"):
        line |= {"medoid_row": medoid["row"]} | {
            f"medoid_{name}": value for name, value in medoid["id"].items()
        }
    for column, quartiles in cluster.get("numbers", {}).items():
        line |= {f"{column}_{name}": quartiles[name] for name in ("median", "q1", "q3")}
    for column, common in cluster.get("categories", {}).items():
        if common:
            line |= {f"{column}_mode": common[0]["value"], f"{column}_mode_share": common[0]["share"]}
    added = {f"rule_{name}": rule.get(name) for name in ("precision", "recall")}
    added |= {"trust": cluster_trust(cluster, metrics).title, "description": cluster.get("description")}
    if "keywords" in cluster:
        added["keywords"] = ", ".join(cluster["keywords"])
    for column, figures in cluster.get("figures", {}).items():
        added |= {f"{column}_{name}": value for name, value in figures.items()}
    line |= {name: value for name, value in added.items() if name not in line}
    return line


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
