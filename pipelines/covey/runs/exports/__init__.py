"""Exports: the current run's labels as one table at a fixed place, for a BI tool or a CRM."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from covey.errors import InputError, StorageError
from covey.job.export import Export
from covey.notes import log
from covey.runs.exports import database, delta, files
from covey.runs.exports.table import Segments
from covey.runs.output import Output, read_json

# Each has `check(target)`, which refuses what covey didn't make, and `write(target, segments)`.
_WRITERS: dict[str, Any] = {"csv": files, "parquet": files, "delta": delta, "database": database}


def check_targets(targets: Sequence[Export]) -> None:
    """Before any work. A place that is away now may be back by the end, so it stops nothing."""
    for target in targets:
        with suppress(StorageError):
            _WRITERS[target.kind].check(target)


def stored_targets(folder: str) -> list[Export]:
    return [
        Export.model_validate(own) for own in (read_json(f"{folder}/manifest.json") or {}).get("export", ())
    ]


def export_run(folder: str, targets: Sequence[Export] | None = None) -> None:
    """Write a current run to each target; by default to those of its job. One that fails holds up no other."""
    output, _, run_id = folder.rpartition("/runs/")
    failures = []
    for target in stored_targets(folder) if targets is None else targets:
        try:
            segments = Segments.of(folder, target.columns, lambda: _require_current(output, run_id))
            _WRITERS[target.kind].write(target, segments)
            log.info("Exported %s rows to %s.", f"{segments.n_rows:,}", target.where)
        except _SupersededError:
            log.warning("Another run has become current, so this one is not exported to %s.", target.where)
        except (InputError, StorageError) as error:
            failures.append(f"The export to {target.where} failed, and what was there is unchanged. {error}")
    if failures:
        again = f"To export it without a refit: covey export {shlex.quote(output)}"
        raise ExportError("\n".join([*failures, f"Run {run_id} is published. {again}"]))


class ExportError(StorageError):
    """The run is published, but not all of its exports are written."""

    passing = False  # a stage that was tried again would publish again


class _SupersededError(Exception):
    pass


def _require_current(output: str, run_id: str) -> None:
    if (Output(output).current() or {}).get("run_id") != run_id:
        raise _SupersededError


def export_current(output: str, targets: Sequence[Export] | None = None) -> None:
    if not (current := Output(output).current()):
        raise InputError(f"{output} has no published run to export. Give a job, or its output.")
    folder = f"{output}/{current['path']}"
    if not (targets := stored_targets(folder) if targets is None else targets):
        raise InputError("There is nothing to export to. Add export to the job, and give its file.")
    export_run(folder, targets)
