"""From a flow run's parameters and its deployment to the job and the date that it is to run."""

from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import yaml
from prefect.client.schemas.responses import DeploymentResponse
from prefect.context import FlowRunContext

from covey.errors import InputError
from covey.job.changes import Changes
from covey.job.keywords import job_from
from covey.job.loading import date_of
from covey.job.schema import Job
from covey.stages import sequence
from covey.tracking.form import without_secret
from covey.tracking.naming import run_name
from covey.tracking.registration import Registration, scheduled_day


def requested(source: Any, run_date: date | None, changes: Changes) -> tuple[Job, date]:
    """Inside a flow run, which is named on the way. Without a `source`, the job is the deployment's."""
    context: Any = FlowRunContext.get()
    client, run = context.client, context.flow_run
    deployment = client.read_deployment(run.deployment_id) if run.deployment_id else None
    moment = run.expected_start_time or datetime.now(UTC)
    if deployment and run.created_by and not run_date:
        run_date = scheduled_day(deployment, run.created_by.id, moment)
    name = deployment.name if deployment else "job"
    try:
        if (hidden := list(map(without_secret, changes.overrides))) != list(changes.overrides):
            changes = replace(changes, overrides=hidden)  # the form's validation was switched off
            client.update_flow_run(run.id, parameters=run.parameters | {"overrides": hidden})
            raise InputError("An override holds a password or token. Give credentials through the environment.")
        job, folder = _own_job(source, deployment)
        name, run_date = job.name, run_date or date_of(changes.without_columns().applied(job, folder), moment)
    finally:
        client.set_flow_run_name(run.id, run_name(run.name, name, run_date or moment.date(), changes.words))
    return changed_job(job, folder, run_date, changes), run_date


def changed_job(job: Job, folder: Path, run_date: date, changes: Changes) -> Job:
    """Where the columns are inferred, a change to one of them leaves the others as they would have been."""
    inferred = None
    if changes.of_columns and not (job.columns or job.model):
        plain = changes.without_columns().applied(job, folder)
        inferred = yaml.safe_load(sequence.plan(sequence.start(plain, run_date), plain)).get("columns")
    return changes.applied(job, folder, inferred)


def _own_job(source: Any, deployment: DeploymentResponse | None) -> tuple[Job, Path]:
    """And the folder where its relative paths start."""
    if source is not None:
        return job_from(source, {}), Path(source).absolute().parent if isinstance(source, str) else Path.cwd()
    if registration := deployment and Registration.of(deployment):
        return registration.read(), registration.folder
    raise InputError("This run has no job. Register it with covey deploy, or give the parameter `job`.")
