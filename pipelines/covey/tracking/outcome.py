"""How a run ended, as Prefect's state and artifacts."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import httpx
from prefect import Task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.context import FlowRunContext
from prefect.states import Completed, Failed, State

from covey.console import progress
from covey.errors import InputError, StorageError, exit_status
from covey.job.secrets import without_secrets
from covey.notes import log
from covey.report import artifacts
from covey.result import Result
from covey.runs.history import history, status_of, status_sentence
from covey.tracking import FILES_ROUTE, FOLDER_LABEL
from covey.tracking.logs import shown_progress

_STATE_NAMES = {"trial": "Trial", "backfill": "Superseded"}
_NIGHTS = 30


def failed(error: Exception) -> State:
    """An expected failure is its message alone. Any other is raised, and Prefect shows its traceback."""
    if exit_status(error) is None:
        raise error
    return Failed(message=without_secrets(str(error)), data=error)


def completed(result: Result) -> State:
    """Only a run that became current is called Completed."""
    sentence = status_sentence(result.manifest) or "Published."
    name = _STATE_NAMES.get(status_of(result.manifest), "Completed")
    return Completed(name=name, message=f"{sentence} It is at {result.path}", data=result)


def watched(stage: Callable[..., Any], as_task: Callable[..., Task]) -> Task:
    """A stage's task for covey's own flow: it shows its progress, and fails with the reason first."""

    @wraps(stage)
    def run(value: Any, **options: Any) -> Any:
        own, name = getattr(value, "run", value), stage.__name__
        try:
            with progress(name, value), shown_progress(own.job.name, name, own.workspace.runtime):
                return stage(value, **options)
        except Exception as error:
            return failed(error)

    del run.__wrapped__  # Prefect binds arguments by the signature
    return as_task(run)


def add_artifacts(result: Result, failure: str | None = None) -> None:
    """The run stands, whether or not they can be made."""
    try:
        _add_artifacts(result, failure)
    except (httpx.HTTPError, InputError, StorageError) as error:
        log.warning("Not all of this run's artifacts could be made: %s", error)


def _add_artifacts(result: Result, failure: str | None) -> None:
    run, job = result.published, result.manifest["job"]
    markdown, table = create_markdown_artifact, create_table_artifact
    nights = history(str(result.path).rsplit("/", 2)[0], _NIGHTS)
    shown: list[tuple[Any, Any, str, str]] = [  # the UI lists the latest first
        (markdown, artifacts.history_markdown(nights), "history", "Scores from run to run"),
        (table, artifacts.column_rows(run.manifest), "columns", "Each column's type, and why"),
        (markdown, artifacts.map_markdown(run.map, run.model.ids), "map", "A sample of the rows"),
        (table, artifacts.score_rows(run.metrics), "scores", "Every score"),
        (table, artifacts.cluster_rows(run.metrics), "clusters", "Each cluster's name, size and rule"),
        (markdown, artifacts.summary(run, failure, _files_link(result)), "summary", "The report and labels"),
    ]
    for create, data, what, description in shown:
        create(data, artifacts.artifact_key(job, what), description)


def _files_link(result: Result) -> str | None:
    """A path with no host, which holds at whatever address the operator reaches the UI."""
    context: Any = FlowRunContext.get()
    try:
        route = context.client.request("GET", FILES_ROUTE).json()
    except (httpx.HTTPStatusError, ValueError):
        return None  # the server is not covey's
    context.client.update_flow_run_labels(context.flow_run.id, {FOLDER_LABEL: result.path})
    return f"{route}/{context.flow_run.id}"
