"""A job from Python: whatever `covey.run` was given, with its keywords applied."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from covey.errors import InputError
from covey.job.cluster import DEFAULT_ALGORITHM
from covey.job.loading import JOB_SUFFIXES, build_job, data_name, read_job
from covey.job.schema import Job


def job_from(source: Any, keys: Mapping[str, Any]) -> Job:
    """Relative paths start at the working folder, and a job file's own at that file. It needs no output."""
    where = "covey.run"
    if isinstance(source, str) and source.lower().endswith(JOB_SUFFIXES):
        values, where = read_job(source).written(), source
    elif isinstance(source, str):
        values = {"name": data_name(source), "input": source}
    elif isinstance(source, Job):
        values = source.written()
    elif isinstance(source, dict | list | None):
        values = {"input": source} if isinstance(source, list) else source or {}
    else:
        raise InputError(f"Expected a job, a path or a frame, not a {type(source).__name__}.")
    return with_keys(values, keys, where)


def with_keys(values: Mapping[str, Any], keys: Mapping[str, Any], where: str) -> Job:
    changed = {key: _merged(key, values.get(key), value) for key, value in keys.items()}
    return build_job({**values, **changed}, (), where, Path.cwd())


def _merged(key: str, own: Any, given: Any) -> Any:
    if key == "input" and own is not None:
        own, given = ({"path": side} if isinstance(side, str | list) else side for side in (own, given))
    if key == "columns" or not (isinstance(own, dict) and isinstance(given, dict)):
        return given
    if key == "cluster" and given.get("algorithm", own.get("algorithm")) != own.get("algorithm"):
        return given  # one algorithm's settings mean nothing to another
    if key == "cluster" and own.get("algorithm") == DEFAULT_ALGORITHM:  # so that k-means' keys imply it
        own = {name: value for name, value in own.items() if name != "algorithm"}
    return own | given
