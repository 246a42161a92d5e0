"""Stage 7: write the run's files, and only then make it current."""

import platform
import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from covey.errors import StorageError
from covey.report.clusters_csv import clusters_csv
from covey.report.page import Evidence, render_report
from covey.runs.checkpoint import Checkpoint
from covey.runs.migrations import format_version
from covey.runs.models import save_model
from covey.runs.output import json_bytes
from covey.stages.resolved import resolved_job
from covey.stages.run import Run, log
from covey.stores.filesystem import explained, write_whole

_LIBRARIES = ("covey", "dask", "numba", "numpy", "pyarrow", "scipy")
_LISTED_LOADINGS = 8


def publish(run: Run) -> None:
    begun, job = time.perf_counter(), run.job
    run.manifest = _manifest(run)
    with explained(run.folder, "write", StorageError):
        save_model(run.model, run.folder)
        files = {
            "metrics.json": json_bytes(run.metrics),
            "clusters.csv": clusters_csv(run.metrics).encode(),
            "job.resolved.yaml": resolved_job(run).encode(),
            "report.html": render_report(run.metrics, run.manifest, evidence(run)).encode(),
        }
        for name, content in files.items():
            write_whole(f"{run.folder}/{name}", content)
        run.manifest["stages"]["publish"] = {"seconds": time.perf_counter() - begun, "passes": 0, "tasks": 0}
        write_whole(f"{run.folder}/manifest.json", json_bytes(run.manifest))  # the mark of a finished run
        run.finished = True
        if not run.failed_checks:
            run.current = run.output.publish(run.id, job.name, job.kind)
        if not job.model:
            Checkpoint(job.output, "").discard()
        if job.keep_runs and not run.failed_checks:
            for old in run.output.prune(job.keep_runs, spare=run.id):
                log.info("Deleted run %s, as keep_runs is %s.", old, job.keep_runs)


def evidence(run: Run) -> Evidence:
    return Evidence(run.model, run.map, run.outcome.pictures)


def _manifest(run: Run) -> dict[str, Any]:
    job, metrics = run.job, run.metrics
    counts, noise = run.preparation.counts(run.profile, run.rows), metrics["noise_rows"]
    return {
        "format_version": format_version(),
        "run_id": run.id,
        "job": job.name,
        "kind": job.kind,
        "run_date": run.run_date.isoformat(),
        "started": run.started.astimezone(UTC).isoformat(),
        "finished": datetime.now(UTC).isoformat(),
        "checks_passed": not run.failed_checks,
        "attempts": run.attempt + 1,
        "reused_fit": run.reused_fit,
        "model" if job.model else "previous": run.earlier_run,
        "settings": run.outcome.settings[run.outcome.chosen] if run.outcome.settings else None,
        "inputs": [{"path": file.url, "bytes": file.size, "version": file.stamp} for file in run.files],
        "rows": {
            "input": run.profile.n_rows,
            "clustered": run.rows.n_rows - noise,
            "noise": noise,
            **counts,
            "missing_together": run.profile.missing_together,
        },
        "columns": run.column_plan,
        "features": _features(run),
        "sampled": {
            "exact": metrics["algorithm"].get("exact"),
            "summary_rows": metrics["algorithm"].get("summary_rows"),
            "evaluation_rows": metrics["sample_rows"],
            "estimates": metrics["estimates"],
        },
        "compute": {"scheduler": job.compute.scheduler, "threads": run.budget.threads, **run.projection},
        "stages": dict(run.stages),
        "notes": run.notes,
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
    }


def _features(run: Run) -> dict[str, Any]:
    preparation, extraction = run.preparation, run.preparation.extraction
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
        "metric": run.outcome.metric.name,
        "dropped": preparation.selection.dropped if preparation.selection else {},
        "extraction": extraction and extraction.method,
        "components": components,
    }
