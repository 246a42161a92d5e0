"""Running a job from Python."""

import os
from datetime import UTC, date, datetime
from typing import Any

from clustering.blocks.schedulers import cluster_client
from covey.errors import InputError
from covey.job.keywords import job_from
from covey.job.loading import date_of
from covey.job.schema import Job
from covey.job.source import FRAME
from covey.result import Result
from covey.sources.frames import is_frame
from covey.stages import sequence
from covey.stages.values import Run


def run(source: Any = None, /, *, run_date: date | str | None = None, **keys: Any) -> Result:
    """Cluster a table.

    Args:
        source: A job (its file, a dict or a `Job`), a table's path, or a pandas, Polars, Arrow or Dask frame.
        run_date: The date that fills in `{run_date}`. By default today.
        **keys: Any key of a job. A mapping is merged into the job's own. Without `output`, nothing is kept.

    Raises:
        InputError: The job or the table can't be used. The message gives the place and the fix.
        ChecksFailedError: A check failed, so the run was not published. The error's `result` holds it.
    """
    return Result(sequence.execute(start(source, run_date, keys)[0])).checked()


def plan(source: Any = None, /, *, run_date: date | str | None = None, **keys: Any) -> str:
    """The job as YAML, with its columns settled and its projected cost. It takes what `run` takes."""
    return sequence.plan(*start(source, run_date, keys))


def start(source: Any, run_date: date | str | None, keys: dict[str, Any]) -> tuple[Run, Job]:
    """A run that has done nothing yet, and its job with `{run_date}` left open."""
    frames: list[Any] = []

    def plain(value: Any, is_input: bool = False) -> Any:
        """As YAML would give it. A frame is set aside, and leaves its mark as the input's path."""
        if is_input and is_frame(value):
            frames.append(value)
            return FRAME
        if isinstance(value, dict):
            return {
                key: plain(item, key == "input" or (is_input and key == "path")) for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value.tolist() if hasattr(value, "tolist") else value

    job = job_from(plain({"input": source} if is_frame(source) else source), plain(keys))
    frame = frames[-1] if job.input.path == [FRAME] and frames else None
    # A Dask frame's partitions may live on the user's cluster.
    borrows = hasattr(frame, "dask") and "scheduler" not in job.compute.model_fields_set
    return sequence.start(job, _day(job, run_date), frame, cluster_client() if borrows else None), job


def _day(job: Job, given: date | str | None) -> date:
    if given is None:
        return date_of(job, datetime.now(UTC))
    try:
        return datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise InputError(f"run_date is {given!r}. Give a date, such as 2027-01-31.") from None
