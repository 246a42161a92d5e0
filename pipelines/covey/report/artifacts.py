"""The contents of a run's artifacts in Prefect. A table's cells are shown as text; Markdown is escaped."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from clustering.describe.projection import ClusterMap
from clustering.jit import Array
from covey.report import words
from covey.report.raster import map_png
from covey.report.summary import as_markdown, escape
from covey.runs.history import Entry

LINKED_FILES = {
    "report.html": "Open the report",
    "labels.csv": "Labels as CSV",
    "labels.parquet": "Labels as Parquet",
    "clusters.csv": "Clusters as CSV",
    "job.resolved.yaml": "The resolved job",
}

_MOST_ROWS = 1_000  # of a table, which the UI loads whole
_TRACKED = {"n_rows": "Rows", "n_clusters": "k", "silhouette": "Silhouette"}


def artifact_key(job: str, what: str) -> str:
    """Prefect keeps a history for each key, and allows few characters. Where any is lost, a hash tells."""
    plain = re.sub("[^a-z0-9]+", "-", job.lower()).strip("-")
    digest = "" if plain == job else hashlib.sha256(job.encode()).hexdigest()[:6]
    return "-".join(filter(None, (plain, digest, what)))


def summary(
    metrics: Mapping[str, Any], manifest: Mapping[str, Any], folder: str, failure: str | None, files: str | None
) -> str:
    """A failure comes first, and nothing else is then in bold. `files` is where the links lead."""
    heading, *paragraphs = as_markdown(metrics, manifest, folder).split("\n\n")
    reasons = [f"**{escape(line).strip()}**" for line in (failure or "").splitlines()]
    if reasons:
        paragraphs = [each.replace("**", "") for each in paragraphs if each not in reasons]
    links = [" · ".join(f"[{text}]({files}/{name})" for name, text in LINKED_FILES.items())] if files else []
    return "\n\n".join([heading, *reasons, *links, *paragraphs])


def score_rows(metrics: Mapping[str, Any]) -> list[dict[str, str]]:
    return [
        {
            "score": words.title(name),
            "value": words.number(value),
            "note": metrics["undefined"].get(name, "estimate" * (name in metrics["estimates"])),
        }
        for name, value in (metrics["internal"] | metrics["external"]).items()
    ]


def cluster_rows(metrics: Mapping[str, Any]) -> list[dict[str, str]]:
    return [
        {
            "cluster": str(cluster["cluster"]),
            "name": words.printable(cluster["name"]),
            "rows": f"{cluster['rows']:,}",
            "share": words.percent(cluster["share"]),
            "silhouette": _figure(cluster.get("silhouette")),
            "rule": words.printable((cluster.get("rule") or {}).get("text", "")),
        }
        for cluster in words.largest(metrics, _MOST_ROWS)
    ]


def column_rows(manifest: Mapping[str, Any]) -> list[dict[str, str]]:
    return [
        {
            "column": words.printable(column["name"]),
            "type": column["type"] or "left out",
            "features": str(column["features"]),
            "why": words.printable(column["reason"] or "as given"),
        }
        for column in manifest["columns"][:_MOST_ROWS]
    ]


def history_markdown(runs: Sequence[Entry]) -> str:
    """`runs` come latest first. The chart has the run that stands for each date, and the table has all."""
    lines = [f"| Date | Status | Algorithm | {' | '.join(_TRACKED.values())} |", "|---|---|---|" + "---:|" * 3]
    for run in runs:
        figures = (_figure(run.summary.get(key)) for key in _TRACKED)
        cells = [run.run_date.replace("-", "\u2011"), run.status, run.summary["algorithm"] or "", *figures]
        lines.append(f"| {' | '.join(map(escape, cells))} |")
    scores = {run.run_date: run.summary["silhouette"] for run in reversed(runs) if run.good}
    return _chart({day: score for day, score in scores.items() if score is not None}) + "\n".join(lines)


def _chart(scores: Mapping[str, float]) -> str:
    if len(scores) < 2:
        return ""
    # Thirty whole dates would overlap.
    days = ", ".join(f'"{date.fromisoformat(day):%m-%d}"' for day in scores)
    return (
        "```mermaid\n"
        '%%{init: {"themeVariables": {"xyChart": {"plotColorPalette": "#2f7ed8"}}, '
        '"xyChart": {"height": 280, "width": 900}}}%%\n'
        f"xychart-beta\nx-axis [{days}]\n"
        f'y-axis "Silhouette" {min(0, *scores.values()):.2f} --> 1\n'
        f"line [{', '.join(f'{score:.3f}' for score in scores.values())}]\n```\n\n"
    )


def _figure(value: float | None) -> str:
    return f"{value:.2f}" if isinstance(value, float) else words.number(value)


def map_markdown(points: ClusterMap | None, ids: Array) -> str:
    if points is None:
        return "This run has no map."
    axes = f"Across: {points.x_label}. Up: {points.y_label}. {points.caption}"
    return f"![Map of a sample]({map_png(points, ids)})\n\n{escape(axes)}"
