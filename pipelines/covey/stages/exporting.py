"""A run's part in its exports: keeping the input's columns that they need, and writing them at the end."""

import re
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.utils import glob_translate

from clustering.blocks import add
from covey.errors import InputError, StorageError
from covey.job.schema import Job
from covey.notes import log
from covey.runs.checkpoint import Checkpoint
from covey.runs.exports import ExportError, check_targets, export_run
from covey.runs.exports.table import COPIED
from covey.sources.dataset import as_given
from covey.stages.fingerprints import fingerprint
from covey.stages.values import Evaluated
from covey.stores.filesystem import explained, write_whole


def copied_columns(job: Job) -> list[str]:
    return list(dict.fromkeys(name for target in job.export for name in target.columns))


def check_exports(job: Job) -> None:
    if job.export and not job.output:
        raise InputError("export writes a published run, so the job needs an output.")
    for url in (target.path for target in job.export if target.path):
        if any(
            f"{url}/".startswith(f"{path}/") or re.match(glob_translate(path), url) for path in job.input.path
        ):
            raise InputError(f"export: {url} is within input.path, so the next run would read it. Move it.")
        if f"{url}/".startswith(f"{job.output}/runs/") or url == job.output:
            raise InputError(f"export: {url} is among the output's runs. Move it.")
    if job.publish:
        check_targets(job.export)


def copy_columns(evaluated: Evaluated) -> None:
    """Into the run's folder, so that it can be exported again once the input has moved on."""
    if (names := copied_columns(evaluated.job)) and not evaluated.failed_checks:
        ingested = evaluated.fitted.prepared.ingested
        table = ingested.matrix or ingested.dataset.table(names, given=names)
        table.blocks.reduce(_copy, add, table.starts, names, f"{evaluated.folder}/{COPIED}")


def export(evaluated: Evaluated) -> None:
    """Where this fails, the fit is kept for the same job on the same input, which will follow this run."""
    job, fitted = evaluated.job, evaluated.fitted
    if job.export and job.input.query and not job.input.id:
        log.warning("The export has only row numbers to tell the query's rows apart. Set input.id.")
    try:
        export_run(evaluated.folder, job.export)
    except ExportError:
        prepared = fitted.prepared
        if job.previous == "current":
            prepared = replace(prepared, ingested=replace(prepared.ingested, earlier_run=evaluated.folder))
        if not job.model:
            with suppress(OSError, StorageError):
                checkpoint = Checkpoint(job.output or "", fingerprint(prepared, fitted.attempt))
                checkpoint.save(fitted.outcome, fitted.outcome.algorithm)
        raise


def _copy(block: pa.Table, start: int, names: list[str], folder: str) -> int:
    pq.write_table(as_given(block, names), sink := pa.BufferOutputStream())
    with explained(folder, "write", StorageError):
        write_whole(f"{folder}/part-{start:012d}.parquet", memoryview(sink.getvalue()))
    return 1
