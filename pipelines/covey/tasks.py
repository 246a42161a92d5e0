"""The stages as Prefect tasks, for covey's flow and for yours. Each takes the value that the last returned."""

from collections.abc import Callable
from datetime import date
from typing import Any

from covey.tracking import quiet_defaults

quiet_defaults()

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from covey.api import start
from covey.errors import is_passing
from covey.result import Result
from covey.stages import cluster as clustering
from covey.stages import evaluate as evaluating
from covey.stages import ingest as ingesting
from covey.stages import prepare as preparing
from covey.stages import publish as publishing
from covey.stages.values import Evaluated, Fitted, Ingested, Prepared, Run

__all__ = ["cluster", "evaluate", "extract", "ingest", "prepare", "publish", "select"]

_RETRY_SECONDS = [2.0, 10.0, 30.0]


def _has_passing_fault(_task: Any, _run: Any, state: State) -> bool:
    return isinstance(state.data, BaseException) and is_passing(state.data)


def as_task(function: Callable[..., Any]) -> Task:
    """Values hold blocks and connections, which can be neither hashed nor stored."""
    decorate = task(
        task_run_name=function.__name__,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(_RETRY_SECONDS),
        retry_delay_seconds=_RETRY_SECONDS,
        retry_condition_fn=_has_passing_fault,
    )
    return decorate(function)


@as_task
def ingest(source: Any = None, run_date: date | str | None = None, **keys: Any) -> Ingested:
    """Open the input. It takes what `covey.run` takes."""
    return ingesting.ingest(source if isinstance(source, Run) else start(source, run_date, keys)[0])


@as_task
def prepare(ingested: Ingested) -> Prepared:
    """Settle the columns' types and scales."""
    return preparing.prepare(ingested)


@as_task
def select(prepared: Prepared) -> Prepared:
    """Drop features, if the job has `features.select`."""
    return preparing.select(prepared)


@as_task
def extract(prepared: Prepared) -> Prepared:
    """Make fewer features, if the job has `features.extract`."""
    return preparing.extract(prepared)


@as_task
def cluster(prepared: Prepared, attempt: int = 0, **settings: Any) -> Fitted:
    """Fit the clusters. `settings` change the job's `cluster`, and another `attempt` takes other starts."""
    return clustering.cluster(preparing.with_cluster(prepared, settings) if settings else prepared, attempt)


@as_task
def evaluate(fitted: Fitted) -> Evaluated:
    """Label every row, score and describe the clusters, and apply the checks."""
    return evaluating.evaluate(fitted)


@as_task
def publish(evaluated: Evaluated) -> Result:
    """Write the run, and make it current. A run that failed a check is kept, and raises `ChecksFailedError`."""
    return Result(publishing.publish(evaluated)).checked()
