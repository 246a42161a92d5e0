"""The order of the stages. The command line, `covey.run` and Prefect's flow all come through here."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import date
from typing import Any, TypeAlias

from covey.job.loading import dated
from covey.job.schema import Job
from covey.notes import log
from covey.stages.cluster import cluster
from covey.stages.evaluate import evaluate
from covey.stages.ingest import forget_unused, ingest, open_input
from covey.stages.prepare import extract, prepare, select, settle_columns
from covey.stages.publish import publish
from covey.stages.resolved import planned_job
from covey.stages.values import Run
from covey.stages.workspace import Workspace

Caller: TypeAlias = Callable[..., Any]
"""`call(stage, value, **options)` runs a stage: plainly, under a progress bar, or as a Prefect task."""


def start(job: Job, run_date: date, frame: Any = None, client: Any = None) -> Run:
    return Run(dated(job, run_date), run_date, Workspace(job, frame, client))


def call_directly(stage: Callable[..., Any], value: Any, **options: Any) -> Any:
    return stage(value, **options)


def execute(run: Run, call: Caller = call_directly) -> Any:
    """Every stage in turn, and then what `call` gives for the last. That stage takes failed checks too."""
    attempts = run.job.checks.attempts
    with closing(run.workspace):
        prepared: Any = run
        for stage in (ingest, prepare, select, extract):
            prepared = call(stage, prepared)
        forget_unused(prepared)
        for attempt in range(attempts):
            evaluated = call(evaluate, call(cluster, prepared, attempt=attempt))
            if not evaluated.failed_checks or attempt + 1 == attempts:
                break
            log.warning("Attempt %s failed: %s Clustering again.", attempt + 1, evaluated.failed_checks[0])
            prepared = replace(prepared, run=evaluated.run)
        return call(publish, evaluated)


def plan(run: Run, job: Job) -> str:
    """`job` with its columns settled, and its projected cost, as YAML. Nothing is written to the output."""
    with closing(run.workspace), run.workspace.active():
        return planned_job(settle_columns(open_input(run)), job)
