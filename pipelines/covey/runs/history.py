"""An output's finished runs, and what has become of each.

Each published run records the one that it replaced. A run that this chain passes over was rolled back, by
`covey rollback` or by an edit of current.json.
"""

import heapq
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from covey.job.loading import RUN_ID
from covey.runs.output import Output, read_json
from covey.stores.filesystem import children

_SUMMARISED_CLUSTERS = 60


@dataclass(frozen=True)
class Entry:
    run_id: str
    folder: str
    run_date: str
    started: str
    finished: str
    status: str
    """current, replaced, rolled back, backfill, trial or failed."""
    summary: dict[str, Any]

    @property
    def good(self) -> bool:
        """Whether it stands as the result for its date."""
        return self.status in ("current", "replaced", "backfill")


def history(output: str, limit: int | None = None, before: str | None = None) -> list[Entry]:
    """The latest runs first; with `before`, those whose ids sort before that one."""
    return list(itertools.islice(entries(output, before), limit))


def good_runs(output: str, limit: int, before: str) -> list[Entry]:
    return list(itertools.islice((entry for entry in entries(output, before) if entry.good), limit))


def entries(url: str, before: str | None = None) -> Iterator[Entry]:
    """Lazily, so that the last few cost only their own manifests."""
    output = Output(url)
    current = expected = (output.current() or {}).get("run_id", "")
    for run_id in sorted(filter(RUN_ID.fullmatch, children(f"{url}/runs")), reverse=True):
        if (manifest := read_json(f"{output.run(run_id)}/manifest.json")) is None:
            continue
        status = status_of(manifest)
        if run_id == expected or (status == "published" and run_id < expected):
            status = "current" if run_id == current else "replaced"
            expected = min(manifest.get("current_before") or run_id, run_id)
        elif status == "published":
            status = "rolled back"
        if before is None or run_id < before:
            summary = manifest.get("summary") or _stored_summary(output.run(run_id))
            times = {key: manifest[key] for key in ("run_date", "started", "finished")}
            yield Entry(run_id, output.run(run_id), status=status, summary=summary, **times)


def status_of(manifest: Mapping[str, Any]) -> str:
    """published, backfill, trial or failed: how the run ended."""
    return manifest.get("status") or ("published" if manifest["checks_passed"] else "failed")


def status_sentence(manifest: Mapping[str, Any]) -> str | None:
    """Why a run did not become current."""
    current = manifest.get("current_before")
    return {
        "trial": "This run is a trial: it is whole, and nothing was published.",
        "backfill": f"This run is whole, but superseded: the later run {current} stays current.",
        "failed": "This run failed a check, and was not published.",
    }.get(status_of(manifest))


def summary_of(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """What a list of runs shows of one."""
    clusters = metrics["clusters"]
    largest = heapq.nlargest(_SUMMARISED_CLUSTERS, clusters, key=lambda cluster: cluster["share"])
    return {
        **{key: metrics[key] for key in ("n_rows", "n_clusters", "verdict", "noise_share")},
        "algorithm": metrics["algorithm"]["name"],
        "silhouette": metrics["internal"].get("silhouette"),
        "stability": (metrics["stability"] or {}).get("mean"),
        "next_id": max((cluster["cluster"] + 1 for cluster in clusters), default=0),
        "clusters": [
            {key: cluster[key] for key in ("cluster", "name", "rows", "share")}
            for cluster in sorted(largest, key=lambda cluster: cluster["cluster"])
        ],
    }


def _stored_summary(folder: str) -> dict[str, Any]:
    if metrics := read_json(f"{folder}/metrics.json"):
        return summary_of(metrics)
    unknown = ("n_rows", "n_clusters", "verdict", "noise_share", "algorithm", "silhouette", "stability")
    return dict.fromkeys(unknown) | {"next_id": 0, "clusters": []}  # it is half deleted
