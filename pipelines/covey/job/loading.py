"""From a YAML file, or a data file and a few options, to a checked job with absolute paths."""

import glob
import os
import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import yaml
from pydantic import ValidationError

from clustering.features.specs import ColumnSpec
from covey.errors import InputError
from covey.job.faults import explain
from covey.job.schema import Job
from covey.job.secrets import without_secrets
from covey.job.source import FRAME, placed_database

JOB_SUFFIXES = (".yaml", ".yml")
RUN_ID = re.compile(r"\d{8}-\d{8}T\d{12}-[0-9a-f]{4}")
_TEXT_KEYS = re.compile(
    r"input\.(path|database|query|null_values|delimiter|decimal|date_format|sheet)|names\.\d+"
)  # not YAML
_MOST_VALUES = 2_000_000  # in a job, with aliases expanded


class _Loader(yaml.SafeLoader):
    """YAML as people mean it: no key twice, and NO, 02134, 3:30 and 2027-01-02 are text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f'the key "{key.value}" is there twice', problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def load_job(path: str, settings: Sequence[str] = ()) -> Job:
    """A job for the command line or a schedule, where a run that wrote nothing would be of no use."""
    return _with_output(read_job(path, settings), path)


def read_job(path: str, settings: Sequence[str] = ()) -> Job:
    try:
        values = _parse(Path(path).read_bytes(), path)
    except OSError as error:
        raise InputError(f"Can't read the job {without_secrets(path)}: {error.strerror}.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: a job is a mapping with at least the keys input and output.")
    return build_job({"name": Path(path).stem} | values, settings, path, Path(path).absolute().parent)


def job_for_data(path: str, settings: Sequence[str] = ()) -> Job:
    """The job of `covey run DATA`."""
    name = data_name(path)
    return build_job({"name": name, "input": path, "output": f"{name}-clusters"}, settings, path, Path.cwd())


def data_name(path: str) -> str:
    parts = [part for part in absolute(path, Path.cwd()).split("/") if not re.search(r"[*?\[{]", part)]
    return re.sub(r"[%&<>\\]", "-", parts[-1].lstrip(".").partition(".")[0]) or "data"


def build_job(values: dict[str, Any], settings: Sequence[str], where: str, folder: Path) -> Job:
    """Check `values` with the `key.path=value` settings applied. Relative paths start at `folder`."""
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f'--set takes key.path=value, not "{setting}".')
        as_typed = _TEXT_KEYS.fullmatch(key.strip()) and not text.startswith(("[", '"', "'"))
        value = text if as_typed else _parse(text, f"--set {key}")
        values = _with(values, key.strip().split("."), value, key)
    try:
        job = Job.model_validate(values)
    except ValidationError as error:
        raise InputError(without_secrets(explain(error, values, where))) from None
    named = job.previous in ("current", "none") or RUN_ID.fullmatch(job.previous)
    scratch, place = job.compute.scratch, partial(absolute, folder=folder)
    changes = {
        "input": job.input.model_copy(
            update={
                "path": [_absolute_pattern(path, folder) for path in job.input.path],
                "database": placed_database(job.input.database, place),
            }
        ),
        "columns": job.columns and {name: _placed_model(spec, folder) for name, spec in job.columns.items()},
        "export": [target.placed(place) for target in job.export],
        "output": job.output and absolute(job.output, folder),
        "model": job.model and absolute(job.model, folder),
        "names_from": job.names_from and absolute(job.names_from, folder),
        "previous": job.previous if named else absolute(job.previous, folder),
        "compute": job.compute.model_copy(update={"scratch": scratch and absolute(scratch, folder)}),
    }
    return job.model_copy(update=changes)


def _placed_model(spec: ColumnSpec, folder: Path) -> ColumnSpec:
    """A model is a folder if there is one, and otherwise a name on the hub."""
    if spec.model and os.path.isdir(path := absolute(spec.model, folder)):
        return spec.model_copy(update={"model": path})
    return spec


def _with_output(job: Job, where: str) -> Job:
    if job.output is None:
        raise InputError(f"{where}: output is required.")
    return job


def absolute(path: str, folder: Path) -> str:
    if path == FRAME:
        return path
    path = path.removeprefix("file://")
    return path.rstrip("/") if "://" in path else os.path.normpath(folder / os.path.expanduser(path))


def _absolute_pattern(path: str, folder: Path) -> str:
    return absolute(path, Path(glob.escape(str(folder))) if re.search(r"[*?]", path) else folder)


def date_of(job: Job, moment: datetime) -> date:
    """The job's own date, or else the day of `moment` in its schedule's time zone or the machine's."""
    return job.run_date or moment.astimezone(ZoneInfo(job.schedule.timezone) if job.schedule else None).date()


def dated(job: Job, run_date: date) -> Job:
    paths = [path.replace("{run_date}", run_date.isoformat()) for path in job.input.path]
    return job.model_copy(update={"input": job.input.model_copy(update={"path": paths})})


def _parse(text: str | bytes, where: str) -> Any:
    try:
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{where}: not valid YAML in UTF-8 or UTF-16: {str(error).splitlines()[0]}.") from None
    pending, seen = [values], 0
    while pending:
        item, seen = pending.pop(), seen + 1
        if seen + len(pending) > _MOST_VALUES:
            raise InputError(f"{where} holds over {_MOST_VALUES:,} values once its aliases are expanded.")
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
    return values


def _with(values: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        return value
    step: Any = int(path[0]) if path[0].isdecimal() else path[0]
    if isinstance(values, list) and isinstance(step, int) and step < len(values):
        return [*values[:step], _with(values[step], path[1:], value, key), *values[step + 1 :]]
    if isinstance(values, list) and key.startswith("cluster.") and isinstance(step, str):
        return [_with(entry, path, value, key) for entry in values]
    if isinstance(values, str | list) and key.startswith(("input.", "columns.")):  # the short forms
        values = {"path" if key.startswith("input.") else "type": values}
    if not isinstance(values, dict | None):
        raise InputError(f"--set {key}: {values!r} has no key {step}.")
    return (values or {}) | {step: _with((values or {}).get(step), path[1:], value, key)}
