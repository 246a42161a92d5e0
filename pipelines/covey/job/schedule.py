"""A job's `schedule`."""

import functools
import importlib.util
import runpy
import zoneinfo
from pathlib import Path
from typing import Any

from pydantic import field_validator

from clustering.spec import Spec


class Schedule(Spec):
    """When `covey serve` and `covey deploy` run the job."""

    cron: str
    """Five fields: minute, hour, day of month, month, day of week; `L5` is the month's last Friday. Or a
    name such as `@daily`."""
    timezone: str = "UTC"
    """An IANA name, such as `America/New_York`. It also decides `{run_date}`."""

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, value: str) -> str:
        fields = value.lower().split()
        # A sixth field is seconds to Prefect and comes first elsewhere. Prefect refuses random fields.
        if not (len(fields) == 5 or value.startswith("@")) or {"r", "h"} & set(fields):
            raise ValueError('write five fields, as in "0 3 * * *"')
        parser = _prefects_croniter()
        if not parser.is_valid(value):
            raise ValueError('write five fields, as in "0 3 * * *", or "0 3 * * L5" for the last Friday')
        try:
            parser(value).get_next()
        except ValueError:
            raise ValueError("that day never comes") from None
        return value

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, value: str) -> str:
        try:
            zoneinfo.ZoneInfo(value)
        except (KeyError, ValueError, OSError):
            raise ValueError("use an IANA time zone, such as Europe/Paris") from None
        return value


@functools.cache
def _prefects_croniter() -> Any:
    """The parser that will run the schedule. It is loaded by its path, as importing Prefect takes a second."""
    package: Any = importlib.util.find_spec("prefect")
    return runpy.run_path(str(Path(package.origin).parent / "_vendor/croniter/croniter.py"))["croniter"]
