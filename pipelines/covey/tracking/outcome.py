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
from covey.runs.output import read_json
from covey.stages.values import Evaluated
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


def add_artifacts(run: Evaluated, failure: str | None) -> None:
    """For a run that was written, even if a check or an export then failed. It stands without them."""
    try:
        if manifest := read_json(f"{run.folder}/manifest.json"):
            _add_artifacts(run, manifest, failure)
    except (httpx.HTTPError, InputError, StorageError) as error:
        log.warning("Not all of this run's artifacts could be made: %s", error)


def _add_artifacts(run: Evaluated, manifest: dict[str, Any], failure: str | None) -> None:
    markdown, table = create_markdown_artifact, create_table_artifact
    summary = artifacts.summary(run.metrics, manifest, run.folder, failure, _files_link(run.folder))
    nights = history(run.run.workspace.output.url, _NIGHTS)
    shown: list[tuple[Any, Any, str, str]] = [
        (markdown, summary, "summary", "What happened, with the report and the labels"),
        (table, artifacts.cluster_rows(run.metrics), "clusters", "Each cluster's name, size and rule"),
        (table, artifacts.column_rows(manifest), "columns", "Each column's type, and why"),
        (table, artifacts.score_rows(run.metrics), "scores", "Every score"),
        (markdown, artifacts.history_markdown(nights), "history", "Scores from run to run"),
        (markdown, artifacts.map_markdown(run.map, run.model.ids), "map", "A sample of the rows"),
    ]
    for create, data, what, description in shown:
        create(data, artifacts.artifact_key(run.job.name, what), description)


def _files_link(folder: str) -> str | None:
    """A path with no host, which holds at whatever address the operator reaches the UI."""
    context: Any = FlowRunContext.get()
    try:
        route = context.client.request("GET", FILES_ROUTE).json()
    except (httpx.HTTPStatusError, ValueError):
        return None  # the server is not covey's
    context.client.update_flow_run_labels(context.flow_run.id, {FOLDER_LABEL: folder})
    return f"{route}/{context.flow_run.id}"
