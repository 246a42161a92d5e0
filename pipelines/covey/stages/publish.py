"""Stage 7: write the run's files, and only then make it current."""

import platform
import time
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from covey.errors import StorageError
from covey.report.clusters_csv import clusters_csv
from covey.report.page import Exhibits, render_report
from covey.runs.history import good_runs, summary_of
from covey.runs.labels import label_files, read_labels, require_parts
from covey.runs.migrations import format_version
from covey.runs.models import save_model
from covey.runs.output import json_bytes, replaces
from covey.runs.pruning import prune
from covey.stages.exporting import copy_columns, export
from covey.stages.resolved import resolved_job
from covey.stages.values import Evaluated, Fitted, Published
from covey.stores.filesystem import explained, write_whole

_LIBRARIES = ("covey", "dask", "numba", "numpy", "pyarrow", "scipy")
_LISTED_LOADINGS = 8
_EARLIER_RUNS = 7  # that the report sets beside this one


def publish(evaluated: Evaluated) -> Published:
    begun, job, folder, metrics = time.perf_counter(), evaluated.job, evaluated.folder, evaluated.metrics
    workspace, manifest = evaluated.run.workspace, _manifest(evaluated)
    with workspace.active(), explained(folder, "write", StorageError):
        before = (workspace.output.current() or {}).get("run_id")
        manifest |= _standing(evaluated, before)
        files = {"clusters.csv": clusters_csv(metrics), "job.resolved.yaml": resolved_job(evaluated)}
        save_model(evaluated.model, folder)
        copy_columns(evaluated)
        write_whole(f"{folder}/metrics.json", json_bytes(metrics))
        for name, text in files.items():
            write_whole(f"{folder}/{name}", text.encode())
        files["report.html"] = _finish(evaluated, manifest, begun)
        if job.publish and not evaluated.failed_checks:
            replaced = workspace.output.publish(evaluated.run_id, job.name, job.kind)
            if replaced not in (before, evaluated.run_id):  # another run came between
                manifest |= _standing(evaluated, replaced)
                files["report.html"] = _finish(evaluated, manifest, begun)
        if not job.model:
            with suppress(StorageError):  # it only saves time, and fits no other job or input
                workspace.checkpoint("").discard()
        if manifest["status"] == "published":
            _after_publishing(evaluated)
    current = evaluated.run_id if manifest["status"] == "published" else manifest["current_before"]
    labels = None if job.output else pa.concat_tables(map(read_labels, label_files(f"{folder}/labels")))
    in_pandas = hasattr(workspace.frame, "iloc") and not hasattr(workspace.frame, "dask")
    index = workspace.frame.index if in_pandas else None
    place = folder if job.output else None
    return Published(place, labels, evaluated.model, metrics, manifest, files, evaluated.map, index, current)


def _standing(evaluated: Evaluated, current: str | None) -> dict[str, Any]:
    status = "published" if replaces(evaluated.run_id, current) else "backfill"
    status = "failed" if evaluated.failed_checks else status if evaluated.job.publish else "trial"
    return {"status": status, "current_before": current}


def _finish(evaluated: Evaluated, manifest: dict[str, Any], begun: float) -> str:
    """Write the report, and then the manifest, which is the mark of a finished run."""
    folder, fitted = evaluated.folder, evaluated.fitted
    earlier = good_runs(evaluated.run.workspace.output.url, _EARLIER_RUNS, evaluated.run_id)
    kept = folder if evaluated.job.output else None
    exhibits = Exhibits(evaluated.model, evaluated.map, fitted.outcome.pictures, earlier, kept)
    report = render_report(evaluated.metrics, manifest, exhibits)
    write_whole(f"{folder}/report.html", report.encode())
    require_parts(f"{folder}/labels", len(fitted.prepared.rows.sizes))  # in case it was taken for killed
    manifest["stages"]["publish"] = {"seconds": time.perf_counter() - begun, "passes": 0, "tasks": 0}
    write_whole(f"{folder}/manifest.json", json_bytes(manifest))
    return report


def _after_publishing(evaluated: Evaluated) -> None:
    """This run has become current."""
    if keep := evaluated.job.keep_runs:
        prune(evaluated.run.workspace.output.url, keep)
    export(evaluated)


def _manifest(evaluated: Evaluated) -> dict[str, Any]:
    run, job, metrics, fitted = evaluated.run, evaluated.job, evaluated.metrics, evaluated.fitted
    prepared, outcome = fitted.prepared, fitted.outcome
    counts, noise = prepared.preparation.counts(prepared.profile, prepared.rows), metrics["noise_rows"]
    return {
        "format_version": format_version(),
        "run_id": evaluated.run_id,
        "job": job.name,
        "kind": job.kind,
        "run_date": run.run_date.isoformat(),
        "started": run.workspace.started.astimezone(UTC).isoformat(),
        "finished": datetime.now(UTC).isoformat(),
        "checks_passed": not evaluated.failed_checks,
        "summary": summary_of(metrics),
        "names_from": job.names_from,
        "attempts": fitted.attempt + 1,
        "reused_fit": fitted.reused,
        "model" if job.model else "previous": prepared.ingested.earlier_run,
        "settings": outcome.settings[outcome.chosen] if outcome.settings else None,
        "inputs": [
            {"path": file.url, "bytes": file.size, "version": file.stamp} for file in prepared.ingested.files
        ],
        "export": [target.model_dump(exclude_defaults=True) for target in job.export],
        "rows": {
            "input": prepared.profile.n_rows,
            "clustered": prepared.n_rows - noise,
            "noise": noise,
            **counts,
            "missing_together": prepared.profile.missing_together,
        },
        "columns": prepared.column_plan,
        "features": _features(fitted),
        "sampled": {
            "exact": metrics["algorithm"].get("exact"),
            "summary_rows": metrics["algorithm"].get("summary_rows"),
            "evaluation_rows": metrics["sample_rows"],
            "estimates": metrics["estimates"],
        },
        "compute": {
            "scheduler": job.compute.scheduler,
            "threads": run.workspace.budget.threads,
            **prepared.projection,
        },
        "stages": dict(run.stages),
        "notes": list(run.notes),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
    }


def _features(fitted: Fitted) -> dict[str, Any]:
    preparation = fitted.prepared.preparation
    extraction = preparation.extraction
    components = []
    if extraction:
        for i, (name, loadings) in enumerate(zip(preparation.feature_names, extraction.loadings, strict=True)):
            largest = abs(loadings).argsort(kind="stable")[::-1][:_LISTED_LOADINGS]
            explained_ = None if extraction.explained is None else float(extraction.explained[i])
            named = {extraction.inputs[j]: float(loadings[j]) for j in largest}
            components.append({"name": name, "explained": explained_, "loadings": named})
    return {
        "count": preparation.n_features,
        "scale": preparation.scale,
        "metric": fitted.outcome.metric.name,
        "dropped": preparation.selection.dropped if preparation.selection else {},
        "extraction": extraction and extraction.method,
        "components": components,
    }
