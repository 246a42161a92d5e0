"""Prefect's wiring: one flow, with a task for each stage."""

import logging
from datetime import UTC, date, datetime

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State

from covey.console import with_progress
from covey.errors import exit_status
from covey.job.loading import checked, date_of
from covey.job.schema import Job
from covey.report.artifacts import artifact_key, map_markdown, score_rows
from covey.report.summary import as_markdown
from covey.stages.run import Run, log
from covey.stages.sequence import Stage, execute, require_published

finished: list[Run] = []
"""The last run, for a caller in this process. A flow's result would be walked and copied."""


@flow(name="covey", flow_run_name=lambda: flow_run.parameters["job"].name, persist_result=False)
def run_job(job: Job, run_date: date | None = None) -> State:
    """Cluster a table, and publish the labels, a model and a report.

    Args:
        job: What to read, how to cluster it and where to write.
        run_date: The date that fills in `{run_date}`. By default, the day that the run was scheduled for.
    """
    log.setLevel(logging.INFO)
    log.addHandler(to_the_ui := APILogHandler())
    try:
        moment = flow_run.scheduled_start_time or datetime.now(UTC)
        log.info("Prefect flow run %s.", flow_run.id)
        run = execute(checked(job), run_date or date_of(job, moment), _as_task)
        finished[:] = [run]
        _add_artifacts(run)
        require_published(run)
    except Exception as error:
        return _failed(error)
    finally:
        log.removeHandler(to_the_ui)
    return Completed(message=f"Wrote {run.folder}", data=run.folder)


def _as_task(stage: Stage, run: Run) -> None:
    errors: list[Exception] = []

    @task(name=stage.__name__, task_run_name=stage.__name__, cache_policy=NO_CACHE, persist_result=False)
    def tracked() -> State | None:
        try:
            with_progress(stage, run)
        except Exception as error:
            errors.append(error)
            return _failed(error)
        return None

    tracked()
    if errors:  # a task that returns a failed state raises nothing
        raise errors[0]


def _failed(error: Exception) -> State:
    """An expected error fails the run with its message, and no traceback."""
    if exit_status(error) is None:
        raise error
    return Failed(message=str(error), data=error)


def _add_artifacts(run: Run) -> None:
    name = run.job.name
    create_markdown_artifact(as_markdown(run.metrics, run.manifest, run.folder), artifact_key(name, "summary"))
    create_table_artifact(score_rows(run.metrics), artifact_key(name, "scores"))
    create_markdown_artifact(map_markdown(run.map, run.model.ids), artifact_key(name, "map"))
