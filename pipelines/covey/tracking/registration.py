"""What a deployment knows of its job. It is kept among the job variables, which are no part of the form."""

import json
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect.client.schemas.responses import DeploymentResponse
from pydantic import BaseModel

from covey.errors import InputError
from covey.job.loading import build_job
from covey.job.schema import Job


class Registration(BaseModel, frozen=True):
    file: str
    host: str
    """The machine that registered it."""
    job: str
    """As JSON text, because PostgreSQL would reorder a mapping's keys, and with them the columns."""
    fault: str | None = None
    """Why covey paused the deployment. `job` is then the last good one."""

    @classmethod
    def of(cls, deployment: DeploymentResponse) -> Self | None:
        stored = deployment.job_variables.get("covey")
        return cls.model_validate(stored) if stored else None

    @property
    def folder(self) -> Path:
        return Path(self.file).parent

    @property
    def values(self) -> dict[str, Any]:
        return dict(json.loads(self.job))

    def read(self) -> Job:
        if self.fault:
            raise InputError(self.fault)
        return build_job(self.values, (), self.file, self.folder)


def scheduled_day(deployment: DeploymentResponse, schedule_id: UUID | None, moment: datetime) -> date | None:
    """The day of `moment` in that schedule's time zone, which may have been set in the UI."""
    zones = {entry.id: entry.schedule.timezone or "UTC" for entry in deployment.schedules}  # type: ignore[union-attr]
    return moment.astimezone(ZoneInfo(zones[schedule_id])).date() if schedule_id in zones else None
