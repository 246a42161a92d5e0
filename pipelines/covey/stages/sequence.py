"""The order of the stages, and what surrounds them. Direct runs and Prefect's flow both come through here."""

import contextlib
import time
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from typing import TypeAlias

from clustering.blocks import Runtime, runtime
from clustering.blocks.schedulers import single_threaded_blas
from covey.errors import ChecksFailedError, InputError, StorageError
from covey.job.loading import dated
from covey.job.schema import Job
from covey.runs.output import Output, new_run_id
from covey.sources.files import require_unchanged
from covey.stages.cluster import cluster
from covey.stages.compute import scheduler
from covey.stages.evaluate import evaluate
from covey.stages.ingest import ingest
from covey.stages.prepare import extract, prepare, select, settle_columns
from covey.stages.publish import publish
from covey.stages.resolved import planned_job
from covey.stages.run import Run, log
from covey.stores.filesystem import explained, remove
from covey.stores.scratch import scratch_folder

Stage: TypeAlias = Callable[[Run], None]
Caller: TypeAlias = Callable[[Stage, Run], None]
"""Runs a stage: plainly, under a progress bar, or as a Prefect task."""


def call_directly(stage: Stage, run: Run) -> None:
    stage(run)


def execute(job: Job, run_date: date, call: Caller = call_directly) -> Run:
    """Run a job. A run that fails its checks is returned too: see `require_published`."""
    Output(job.output).check_access(job.name, job.kind)
    with _started(job, run_date) as run:
        if (run_date - date.today()).days > 1:
            run.note(
                f"The run date {run_date} is in the future. Runs for earlier dates will not replace this one."
            )
        try:
            for stage in (ingest, prepare, select, extract):
                _timed(call, stage, run)
            for run.attempt in range(job.checks.attempts):
                _timed(call, cluster, run)
                _timed(call, evaluate, run)
                if not run.failed_checks or run.attempt + 1 == job.checks.attempts:
                    break
                log.warning("Attempt %s failed: %s Clustering again.", run.attempt + 1, run.failed_checks[0])
            _timed(call, publish, run)
        except Exception:
            if hasattr(run, "files"):  # a file that changes under a reader fails in any number of ways
                with contextlib.suppress(OSError):
                    require_unchanged(run.files, run.job.input)
            raise
        finally:
            if not run.finished and hasattr(run, "outcome"):
                with contextlib.suppress(StorageError), explained(run.folder, "remove", StorageError):
                    remove(run.folder)
    return run


def require_published(run: Run) -> None:
    if run.failed_checks:
        kept = f"The run is kept for inspection at {run.folder}, and current.json is unchanged."
        raise ChecksFailedError("\n".join([*(f"Check failed: {text}" for text in run.failed_checks), kept]))
    if run.current != run.id:
        log.warning("This run is whole, but superseded: the later run %s stays current.", run.current)


def plan(job: Job, run_date: date) -> str:
    """The job with its columns settled, and its projected cost, as YAML. Nothing is written to the output."""
    with _started(job, run_date) as run:
        ingest(run)
        settle_columns(run)
        return planned_job(run, job)


@contextlib.contextmanager
def _started(job: Job, run_date: date) -> Iterator[Run]:
    now, compute = datetime.now(UTC), job.compute
    shared = f"{job.output}/.scratch" if compute.remote else None
    with (
        scratch_folder(compute.scratch or shared) as scratch,
        scheduler(compute, scratch) as budget,
        Runtime(cache_bytes=0).active(),
        single_threaded_blas(),
    ):
        try:
            yield Run(dated(job, run_date), run_date, now, new_run_id(run_date, now), scratch, budget)
        except MemoryError:
            raise InputError("The job ran out of memory. Set compute.memory_limit to what is free.") from None


def _timed(call: Caller, stage: Stage, run: Run) -> None:
    def counters() -> dict[str, float]:
        return {"seconds": time.perf_counter(), "passes": runtime().passes, "tasks": runtime().tasks}

    before, earlier = counters(), run.stages.get(stage.__name__, {})
    call(stage, run)
    run.stages[stage.__name__] = {
        key: now - before[key] + earlier.get(key, 0) for key, now in counters().items()
    }
