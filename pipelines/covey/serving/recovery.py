"""What a stop leaves behind: runs that died, and runs that fell due while nothing was serving."""

import asyncio
from collections import deque
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

import psutil
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import DeploymentSchedule, FlowRun, StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.events.schemas.automations import AutomationCore
from prefect.server.schemas.core import DeploymentSchedule as ServersSchedule
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed, Scheduled

from covey.notes import log
from covey.serving.deployments import all_pages
from covey.tracking.naming import run_name
from covey.tracking.registration import scheduled_day

_SCHEDULED_TAG = "auto-scheduled"
_MOST_RECORDED = 100  # missed runs of a schedule, beyond those that Prefect had made in advance
_SILENT_BEATS = 4
_WATCHDOG = "covey: crash a run that has gone silent"


def active_runs(client: SyncPrefectClient, deployments: Collection[UUID]) -> list[FlowRun]:
    state = {"type": {"any_": [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]}}
    return _runs(client, deployment_id={"any_": list(deployments)}, state=state) if deployments else []


def end_dead_runs(client: SyncPrefectClient, runs: Iterable[FlowRun]) -> list[FlowRun]:
    """Of runs that were started on this machine, end those with no process, which frees their job's slot.

    Returns the others, which outlived the `covey serve` that started them.
    """
    processes = psutil.process_iter(["environ"])
    alive = {(process.info["environ"] or {}).get("PREFECT__FLOW_RUN_ID") for process in processes}
    survivors = []
    for run in runs:
        if str(run.id) in alive:
            survivors.append(run)
        elif (state := client.read_flow_run(run.id).state) and not (state.is_final() or state.is_scheduled()):
            reason = "covey serve was stopped during this run, and its process is gone."
            client.set_flow_run_state(run.id, (Cancelled if state.is_cancelling() else Crashed)(message=reason))
            log.warning("The run %s had died with the last covey serve.", run.name)
    return survivors


def catch_up(client: SyncPrefectClient, deployment: DeploymentResponse) -> None:
    """Leave each schedule's latest due run to be started, and record the earlier ones as missed."""
    now = datetime.now(UTC)
    own = {"deployment_id": {"any_": [deployment.id]}, "tags": {"all_": [_SCHEDULED_TAG]}}
    waiting = {"state": {"type": {"any_": [StateType.SCHEDULED]}}, "expected_start_time": {"before_": now}}
    overdue = _runs(client, **own, **waiting)
    for schedule in deployment.schedules:
        due: dict[Any, Any] = {r.expected_start_time: r for r in overdue if _schedule_of(r) == schedule.id}
        if not due:
            continue
        # Prefect makes only a few runs in advance, so a long stop leaves the later ones unmade.
        made = _runs(client, **own, expected_start_time={"after_": min(due), "before_": now})
        known: set[Any] = {run.expected_start_time for run in made if _schedule_of(run) == schedule.id}
        for moment in _due_times(schedule, min(due), now) if schedule.active and not deployment.paused else ():
            if moment not in known:
                due[moment] = _make_run(client, deployment, schedule, moment)
        missed = sorted(due.keys() - {max(known | due.keys())})
        for moment in missed:
            run, day = due[moment], scheduled_day(deployment, schedule.id, moment) or moment.date()
            reason = f"covey serve was down, and a later run was due. To make it up, run the job for {day}."
            client.set_flow_run_name(run.id, run_name(run.name, deployment.name, day))
            client.set_flow_run_state(run.id, Cancelled(name="Missed", message=reason))
        if missed:
            log.warning("%s missed %s runs. Only the latest that was due is run.", deployment.name, len(missed))


def watch_heartbeats(client: SyncPrefectClient) -> None:
    """For a shared server, where a run may die on a machine that covey never sees again."""
    beat = get_current_settings().flows.heartbeat_frequency
    if not beat or client.read_automations_by_name(_WATCHDOG):
        return
    silence = timedelta(seconds=_SILENT_BEATS * beat)
    trigger = {
        "type": "event",
        "posture": "Proactive",
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {"prefect.resource.id": "prefect.tag.covey", "prefect.resource.role": "tag"},
        "after": ["prefect.flow-run.heartbeat"],
        "expect": ["prefect.flow-run.*"],
        "for_each": ["prefect.resource.id"],
        "within": silence,
    }
    reason = f"This run sent no heartbeat for {silence}, so its process is taken to be dead."
    action = {"type": "change-flow-run-state", "state": "CRASHED", "message": reason}
    watchdog = {"name": _WATCHDOG, "trigger": trigger, "actions": [action]}
    client.create_automation(AutomationCore.model_validate(watchdog))


def _runs(client: SyncPrefectClient, **filters: Any) -> list[FlowRun]:
    return all_pages(client.read_flow_runs, flow_run_filter=FlowRunFilter.model_validate(filters))


def _schedule_of(run: FlowRun) -> UUID | None:
    made_here = run.labels.get("covey.schedule")
    return UUID(str(made_here)) if made_here else run.created_by.id if run.created_by else None


def _due_times(entry: DeploymentSchedule, start: datetime, end: datetime) -> list[datetime]:
    """The latest of them, by the server's own reckoning."""
    schedule = ServersSchedule.model_validate({"schedule": entry.schedule.model_dump()}).schedule
    times = deque[datetime](maxlen=_MOST_RECORDED)
    while batch := asyncio.run(schedule.get_dates(start=start, end=end)):  # a thousand at most
        times += (moment.astimezone(UTC) for moment in batch)
        start = times[-1] + timedelta(seconds=1)
    return list(times)


def _make_run(
    client: SyncPrefectClient, deployment: DeploymentResponse, schedule: DeploymentSchedule, moment: datetime
) -> FlowRun:
    return client.create_flow_run_from_deployment(
        deployment.id,
        parameters={"run_date": str(scheduled_day(deployment, schedule.id, moment)), **schedule.parameters},
        state=Scheduled(scheduled_time=moment),
        tags=[_SCHEDULED_TAG],
        labels={"covey.schedule": str(schedule.id)},
    )
