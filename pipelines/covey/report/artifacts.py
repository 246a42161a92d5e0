"""The contents of a run's artifacts in Prefect, beside its summary."""

import re
from collections.abc import Mapping
from typing import Any

from clustering.describe.projection import ClusterMap
from clustering.jit import Array
from covey.report import plots, words
from covey.report.summary import escape


def artifact_key(job: str, what: str) -> str:
    """Prefect keeps a history for each key, and allows only these characters."""
    return re.sub("[^a-z0-9]+", "-", f"{job} {what}".lower()).strip("-")


def score_rows(metrics: Mapping[str, Any]) -> list[dict[str, str]]:
    return [
        {
            "score": words.title(name),
            "value": words.number(value),
            "note": metrics["undefined"].get(name, "estimate" * (name in metrics["estimates"])),
        }
        for name, value in (metrics["internal"] | metrics["external"]).items()
    ]


def map_markdown(points: ClusterMap | None, ids: Array) -> str:
    try:
        return f"![Map of a sample]({plots.drawn(plots.draw_map, points, ids, png=True)})"
    except Exception as error:
        return escape(f"The map could not be drawn: {error!r}")
