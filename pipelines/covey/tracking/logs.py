"""covey's log in Prefect's UI, with a sign of life from a long stage."""

import contextvars
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import httpx
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run

from clustering.blocks import Runtime
from covey.errors import exit_status
from covey.notes import log
from covey.report.artifacts import artifact_key

TICK_SECONDS = 10.0
_MOST_TICKS_BETWEEN_LINES = 32  # an hour's stage writes some fifteen lines


@contextmanager
def logged_to_prefect() -> Iterator[None]:
    for name in ("prefect.flow_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_is_no_expected_failure)  # for good: they speak after the flow ends
    log.setLevel(logging.INFO)
    log.addHandler(handler := APILogHandler())
    try:
        log.info("Prefect flow run %s.", flow_run.id)
        yield
    finally:
        log.removeHandler(handler)


def _is_no_expected_failure(record: logging.LogRecord) -> bool:
    """A deployment's engine raises a failed state's error again, and logs that as its own, with a traceback."""
    error = record.exc_info and record.exc_info[1]
    return not (error and exit_status(error) and "exited with unexpected exception" in str(record.msg))


@contextmanager
def shown_progress(job: str, stage: str, runtime: Runtime) -> Iterator[None]:
    """A stage that outlasts a tick gets a progress artifact, and log lines at widening intervals."""
    begun, passes, others = time.monotonic(), runtime.passes, runtime.progress
    ended, blocks = threading.Event(), [0, 0]

    def advance(done: int, total: int) -> None:
        blocks[:] = done, total
        if others:
            others(done, total)

    def show() -> None:
        artifact: Any = None
        ticks, next_line = 0, 1
        while not ended.wait(TICK_SECONDS):
            (done, total), ticks = blocks, ticks + 1
            spent = timedelta(seconds=round(time.monotonic() - begun))
            where = f", pass {runtime.passes - passes}, block {done:,} of {total:,}" if done < total else ""
            text, percent = f"{stage}: {spent} so far{where}.", 100 * done // total if done < total else 0
            if ticks == next_line:
                log.info("%s", text)
                next_line += min(ticks, _MOST_TICKS_BETWEEN_LINES)
            with suppress(httpx.HTTPError):
                if artifact:
                    update_progress_artifact(artifact, percent, text)
                else:
                    artifact = create_progress_artifact(percent, artifact_key(job, "progress"), text)
        if artifact:
            spent = timedelta(seconds=round(time.monotonic() - begun))
            with suppress(httpx.HTTPError):
                update_progress_artifact(artifact, 100, f"{stage}: ended after {spent}.")

    runtime.progress = advance
    thread = threading.Thread(target=contextvars.copy_context().run, args=[show], daemon=True)
    thread.start()
    try:
        yield
    finally:
        runtime.progress = others
        ended.set()
        thread.join(TICK_SECONDS)
