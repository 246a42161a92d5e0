"""Where a run's other files are, and the lines of YAML that would change it."""

from collections.abc import Mapping
from typing import Any

from covey.job.writing import to_yaml
from covey.report import words
from covey.runs.models import RunModel

_FILES = {"Labels": "labels/", **{name: name for name in ("clusters.csv", "metrics.json", "job.resolved.yaml")}}
_RENAMED, _MOST_GIVEN, _LISTED_COLUMNS = 3, 100, 30


def links(metrics: Mapping[str, Any], folder: str | None) -> dict[str, str]:
    """Relative, so that they hold wherever the output is copied or served. A run without one has no files."""
    if folder is None:
        return {}
    earlier = (metrics.get("changes") or {}).get("folder") or ""
    home, _, run = earlier.rpartition("/")
    beside = home == folder.rpartition("/")[0]
    return _FILES | ({"Previous report": f"../{run}/report.html"} if beside else {})


def edits(metrics: Mapping[str, Any], manifest: Mapping[str, Any], model: RunModel) -> list[tuple[str, str]]:
    """What each does, and its lines."""
    found = []
    given = [
        cluster for cluster in metrics["clusters"] if cluster["description"] not in (None, cluster["name"])
    ]
    if clusters := [*words.largest(metrics, _RENAMED), *given[:_MOST_GIVEN]]:
        names = dict(sorted((cluster["cluster"], cluster["name"]) for cluster in clusters))
        lines = to_yaml({"names": names})
        found.append(("Rename clusters. Names stay with their ids from run to run.", lines))
    if not (settings := manifest["settings"]):
        return found
    columns, features = model.preparation.column_settings, list(words.influences(metrics, "feature"))
    if 1 < len(features) <= _LISTED_COLUMNS:
        kept = {name: spec for name, spec in columns.items() if name != features[-1]}
        lines = to_yaml({"columns": kept, "describe": [*metrics["profile"]["describe"], features[-1]]})
        found.append(
            (f"Drop a column, here {features[-1]}, the one that matters least, and still see it.", lines)
        )
    elif features[1:]:
        found.append(("To drop a column, copy the columns of job.resolved.yaml without its line.", ""))
    if "n_clusters" in settings:
        k = next(iter((metrics["choice_of_k"] or {}).get("runners_up", ())), metrics["n_clusters"] + 1)
        found.append(("Change the number of clusters.", to_yaml({"cluster": settings | {"n_clusters": k}})))
    else:
        change = {"algorithm": "kmeans", "n_clusters": max(metrics["n_clusters"], 3)}
        found.append(
            ("Set the number of clusters, with a method that takes one.", to_yaml({"cluster": change}))
        )
    return found
