"""A run set against earlier runs and its checks: what changed, and whether it may be published."""

from collections.abc import Mapping
from typing import Any

from clustering.describe.drift import BROKEN
from covey.job.schema import Job
from covey.notes import note
from covey.runs.history import good_runs
from covey.runs.output import read_json
from covey.stages.keys import repeated_ids
from covey.stages.values import Fitted

_CHANGE = 0.05  # of a cluster's rows, for it to have grown or shrunk
_SHOWN = 5


def reviewed(fitted: Fitted, run_id: str, metrics: Mapping[str, Any], ids_ascend: bool) -> dict[str, Any]:
    """The metrics with `changes`, `repeated_ids` and `checks`. What the owner should know goes in the notes."""
    job = fitted.job
    exact = any(name.endswith("repeated_ids") for name in job.checks.bounds)
    found = dict(metrics, repeated_ids=repeated_ids(fitted.prepared.ingested, exact, ids_ascend))
    found["changes"] = _changes(fitted, run_id, metrics)
    failures = [{"check": name, "passed": False, "text": text} for name, text in _failures(job, found).items()]
    found["checks"] = [*failures, *job.checks.results(found)]
    for remark in _remarks(job, found):
        note(remark)
    return found


def _failures(job: Job, metrics: Mapping[str, Any]) -> dict[str, str]:
    """The checks that are always on."""
    failures, drift = {}, metrics["drift"] or {"columns": {}, "gross": []}
    if not job.model and metrics["noise_share"] == 1:
        failures["any_cluster"] = (
            "Every row is noise. Raise eps or set it to auto, lower min_samples or min_cluster_size, "
            "and check that prepare.scale gives the unit you mean."
        )
    if job.checks.allow_drift:
        return failures
    if job.model and drift["gross"]:
        advice = "If that is expected, fit a new model or set checks.allow_drift to true."
        failures["drift"] = " ".join(
            ["The input has drifted from the training data.", *drift["gross"][:_SHOWN], advice]
        )
    broken = any(column["fault"] in BROKEN for column in drift["columns"].values())
    if (doubt := (metrics["identity"] or {}).get("doubt")) and (job.names or broken):
        shared = "the runs share too few ids" if job.input.id else "the job has no input.id"
        failures["identity"] = (
            f"Cluster ids{' and names' * bool(job.names)} can't be carried over safely. {doubt} Nor can "
            f"rows be matched, as {shared}. Correct the input; or if the change is meant, run once with "
            "--set checks.allow_drift=true, and look at the names again."
        )
    return failures


def _remarks(job: Job, metrics: Mapping[str, Any]) -> list[str]:
    identity, repeated = metrics["identity"] or {}, metrics["repeated_ids"]
    remarks = [] if job.model else list((metrics["drift"] or {}).get("gross", ())[:_SHOWN])
    if "afresh" in identity:
        remarks.append(
            f"Cluster ids start afresh. {identity['afresh']}".removesuffix(f" {''.join(remarks[:1])}")
        )
    if identity.get("matched_on") == "ids":
        remarks.append(
            "Cluster ids follow the rows that both runs have, as the previous model fits these badly."
        )
    if unknown := sorted(set(job.names) - {cluster["cluster"] for cluster in metrics["clusters"]}):
        remarks.append(f"names: there is no cluster {', '.join(map(str, unknown))} in this run.")
    if job.names and not (job.model or identity):
        remarks.append(
            "These clusters are numbered from 0, so each name went to whichever got its number. "
            "If the names were chosen for another run, give that run as names_from."
        )
    if repeated and repeated["rows"]:
        examples = "; ".join(repeated["examples"])
        remarks.append(
            f"{'' if repeated['exact'] else 'About '}{repeated['rows']:,} of the rows repeat an earlier row's "
            f"{', '.join(job.input.id)}, such as {examples}. Each is clustered, so a join on it will multiply "
            "rows. checks.max_repeated_ids refuses such an input."
        )
    return remarks


def _changes(fitted: Fitted, run_id: str, metrics: Mapping[str, Any]) -> dict[str, Any] | None:
    """Since the run that the ids came from; if that is a later one, since the last good run before this."""
    job, folder = fitted.job, fitted.prepared.ingested.earlier_run
    if folder is None:
        return None
    if job.model or _id_of(folder) > run_id:
        folder = next((run.folder for run in good_runs(fitted.run.workspace.output.url, 1, run_id)), None)
    if not (folder and (earlier := read_json(f"{folder}/metrics.json"))):
        return None
    manifest, before, now = read_json(f"{folder}/manifest.json") or {}, _sizes(earlier), _sizes(metrics)
    clusters = []
    for id_ in sorted(before | now, key=lambda id_: (id_ < 0, id_)):
        old, new = (side.get(id_, {"rows": 0, "share": 0.0}) for side in (before, now))
        growth = (new["rows"] - old["rows"]) / max(old["rows"], 1)
        change = "grew" if growth > _CHANGE else "shrank" if growth < -_CHANGE else "same"
        clusters.append(
            {"cluster": id_, "name": new["name"] if id_ in now else old["name"]}
            | {
                "rows_before": old["rows"],
                "rows": new["rows"],
                "share_before": old["share"],
                "share": new["share"],
            }
            | {"change": "new" if id_ not in before else "gone" if id_ not in now else change}
        )
    since = {"run_id": manifest.get("run_id"), "run_date": manifest.get("run_date"), "folder": folder}
    return since | {"n_rows_before": earlier["n_rows"], "clusters": clusters}


def _id_of(folder: str) -> str:
    return (read_json(f"{folder}/manifest.json") or {}).get("run_id", "")


def _sizes(metrics: Mapping[str, Any]) -> dict[int, Mapping[str, Any]]:
    noise = {"name": "noise", "rows": metrics["noise_rows"], "share": metrics["noise_share"]}
    return {cluster["cluster"]: cluster for cluster in metrics["clusters"]} | (
        {-1: noise} if noise["rows"] else {}
    )
