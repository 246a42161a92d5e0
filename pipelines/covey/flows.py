"""Prefect's wiring: one flow, with a task for each stage."""

import logging
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State
from prefect.utilities.annotations import quote

from covey import tasks
from covey.console import progress
from covey.errors import ChecksFailedError, exit_status
from covey.job.loading import checked, date_of
from covey.job.schema import Job
from covey.notes import log
from covey.report.artifacts import artifact_key, map_markdown, score_rows
from covey.report.summary import as_markdown
from covey.result import Result
from covey.stages.sequence import execute, start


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
        result: Any = execute(start(checked(job), run_date or date_of(job, moment)), _as_task)
        _add_artifacts(result)
    except Exception as error:
        if exit_status(error) is None:
            raise
        if isinstance(error, ChecksFailedError) and error.result:
            _add_artifacts(error.result)
        return Failed(message=str(error), data=error)  # with its message, and no traceback
    finally:
        log.removeHandler(to_the_ui)
    return Completed(message=f"Wrote {result.path}", data=result)


def _as_task(stage: Callable[..., Any], value: Any, **options: Any) -> Any:
    with progress(stage.__name__, value):
        return getattr(tasks, stage.__name__)(quote(value), **options)  # Prefect would walk it


def _add_artifacts(result: Result) -> None:
    name, run = result.manifest["job"], result.published
    create_markdown_artifact(as_markdown(run.metrics, run.manifest, run.folder), artifact_key(name, "summary"))
    create_table_artifact(score_rows(run.metrics), artifact_key(name, "scores"))
    create_markdown_artifact(map_markdown(run.map, run.model.ids), artifact_key(name, "map"))
