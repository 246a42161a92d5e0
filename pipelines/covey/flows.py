"""Prefect's wiring: one flow, with a task for each stage."""

from collections.abc import Callable
from datetime import date
from typing import Any, cast

from prefect import flow
from prefect.states import State
from prefect.utilities.annotations import quote

from covey import tasks
from covey.job.changes import Changes
from covey.job.schema import Job
from covey.result import Result
from covey.stages.sequence import execute, start
from covey.stages.values import Evaluated
from covey.tracking import form
from covey.tracking.logs import logged_to_prefect
from covey.tracking.naming import name_failure
from covey.tracking.outcome import add_artifacts, completed, failed, watched
from covey.tracking.request import requested

_flow = flow(name="covey", persist_result=False)


@_flow
def run_job(
    job: form.Hidden = None,
    run_date: date | form.Unset = None,
    algorithm: form.Algorithm | form.Unset = None,
    k: form.K | form.Unset = None,
    overrides: list[form.Setting] = [],  # noqa: B006
    publish: form.Publish = "if nothing is changed",
) -> State:
    """Cluster a table, and publish the labels, a model and a report.

    Args:
        job: A job's file or its keys, where covey did not register the deployment.
        run_date: Fills in {run_date}. By default, the day that the run is scheduled for.
        algorithm: In place of the job's own.
        k: The number of clusters, in place of the job's own.
        overrides: Any key of the job, as for --set. For example seed=2, or columns.postcode=nominal.
        publish: A run with another algorithm, k or override is a trial, unless this is yes.
    """
    return _run(job, run_date, Changes(algorithm, k, overrides, form.PUBLISH[publish]))


def run_tracked(job: Job, day: date) -> Result:
    """For `covey run`. The job is no parameter, as Prefect limits their size."""

    @_flow
    def run(run_date: date) -> State:
        return _run(job, run_date, Changes())

    return cast(Result, run(day))  # a flow gives the data of the state that it returns, or raises it


def _run(source: Any, run_date: date | None, changes: Changes) -> State:
    with logged_to_prefect():
        try:
            return completed(execute(start(*requested(source, run_date, changes)), _as_task))
        except Exception as error:
            state = failed(error)
            name_failure(str(state.message))
            return state


def _as_task(stage: Callable[..., Any], value: Any, **options: Any) -> Any:
    task = watched(getattr(tasks, stage.__name__).fn, tasks.as_task)
    state = task(quote(value), **options, return_state=True)  # quoted, or Prefect would walk it
    if isinstance(value, Evaluated):
        add_artifacts(value, state.message if state.is_failed() else None)
    return state.result()
