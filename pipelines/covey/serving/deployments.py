"""Keeping a server's deployments in step with a folder of jobs."""

import itertools
import json
import os
import socket
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, TypeVar

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.filters import FlowFilter, FlowFilterName
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import PrefectHTTPStatusError

from covey.flows import run_job
from covey.job.schema import Job
from covey.notes import log
from covey.serving.description import describe, describe_fault
from covey.serving.folder import Contents, Folder
from covey.tracking.registration import Registration

T = TypeVar("T")

_ENTRY_POINT = "covey.flows.run_job"
_SLUG = "job-file"  # of the schedule that the file owns. Any other was added in the UI, and is left alone


def all_pages(read: Callable[..., list[T]], **filters: Any) -> list[T]:
    found: list[T] = []
    while page := read(**filters, offset=len(found)):
        found += page
    return found


class Deployments:
    """Those of one folder: in a work pool, or with none for `covey serve`."""

    def __init__(self, client: SyncPrefectClient, folder: Folder, pool: str | None = None) -> None:
        self.client, self.folder, self.pool = client, folder, pool

    def own(self) -> list[tuple[DeploymentResponse, Registration]]:
        pairs = ((each, Registration.of(each)) for each in self._all() if each.work_pool_name == self.pool)
        return [(each, known) for each, known in pairs if known and known.folder == self.folder.path]

    def sync(self) -> Contents:
        """Register each good job, and pause those that are broken or gone. The server's refusals are faults."""
        before = self.own()
        contents = self.folder.read([known.file for _, known in before if not known.fault])
        present = {deployment.name: deployment for deployment in self._all()}
        jobs, faults = {}, dict(contents.faults)
        for file, job in contents.jobs.items():
            try:
                self._register(file, job, present.get(job.name))
                jobs[file] = job
            except PrefectHTTPStatusError as error:
                if error.response.is_server_error:
                    raise
                faults[file] = f"{file}: Prefect refuses this job: {error.response.text[:300]}"
        for fault in faults.values():
            log.warning("Skipped %s", fault)
        names = {job.name for job in jobs.values()}
        for deployment, known in before:
            if deployment.name not in names:
                gone = f"{known.file} is gone, or no longer holds a job of this name."
                self._pause(deployment, known, faults.get(known.file, gone))
        return Contents(jobs, faults)

    def _all(self) -> list[DeploymentResponse]:
        flows = FlowFilter(name=FlowFilterName(any_=[run_job.name]))
        return all_pages(self.client.read_deployments, flow_filter=flows)

    def _register(self, file: str, job: Job, present: DeploymentResponse | None) -> None:
        written = json.dumps(job.written(), ensure_ascii=False)
        known = Registration(file=file, host=socket.gethostname(), job=written)
        before = present and Registration.of(present)
        variables = {"covey": known.model_dump()}
        if self.pool:
            variables["env"] = {"DO_NOT_TRACK": os.environ["DO_NOT_TRACK"]}
            variables["env"] |= present.job_variables.get("env", {}) if present else {}
        wanted: dict[str, Any] = {
            "description": describe(job, file),
            "entrypoint": _ENTRY_POINT,
            "job_variables": (present.job_variables if present else {}) | variables,
            "parameter_openapi_schema": run_job.parameters.model_dump(exclude_unset=True),
            "version": version("covey"),
            "work_pool_name": self.pool,
        }
        schedule = job.schedule and CronSchedule(**job.schedule.model_dump())
        schedules = [DeploymentScheduleCreate(schedule=schedule, slug=_SLUG)] if schedule else []
        if present is None:
            flow = self.client.create_flow_from_name(run_job.name)
            self.client.create_deployment(
                flow,
                job.name,
                schedules=schedules,
                concurrency_limit=1,
                tags=["covey"],
                pull_steps=[],
                **wanted,
            )
        elif any(getattr(present, key) != value for key, value in wanted.items()):  # an update reschedules
            if not before or before.fault:  # else a pause is the operator's, and stands
                wanted |= {"paused": False} | ({} if before else {"parameters": {}})
                self._set_schedules_active(present, True)
            if not before or before.values.get("schedule") != known.values.get("schedule"):
                self._replace_schedule(present, schedules, (_SLUG,) if before else (_SLUG, None))
            self.client.update_deployment(present.id, DeploymentUpdate(**wanted))
        else:
            return
        log.info("Deployed %s.", job.name)

    def _replace_schedule(
        self, deployment: DeploymentResponse, new: list[DeploymentScheduleCreate], slugs: tuple[str | None, ...]
    ) -> None:
        old = [entry for entry in deployment.schedules if entry.slug in slugs]
        for entry, wanted in itertools.zip_longest(old, new):
            if entry and wanted:
                self.client.update_deployment_schedule(
                    deployment.id, entry.id, schedule=wanted.schedule, slug=_SLUG
                )
            elif entry:
                self.client.delete_deployment_schedule(deployment.id, entry.id)
            else:
                self.client.create_deployment_schedules(deployment.id, [wanted])

    def _pause(self, deployment: DeploymentResponse, known: Registration, fault: str) -> None:
        if known.fault != fault:
            variables = deployment.job_variables | {"covey": known.model_dump() | {"fault": fault}}
            update = DeploymentUpdate(paused=True, description=describe_fault(fault), job_variables=variables)
            self._set_schedules_active(deployment, False)
            self.client.update_deployment(deployment.id, update)
            log.warning("Paused %s.", deployment.name)

    def _set_schedules_active(self, deployment: DeploymentResponse, active: bool) -> None:
        for entry in deployment.schedules:
            self.client.update_deployment_schedule(deployment.id, entry.id, active=active)
