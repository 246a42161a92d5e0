"""The terminal: logs and progress on stderr."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def without_controls(text: str) -> str:
    """A file's contents must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Note: " if record.levelno == logging.WARNING else ""
        print(
            prefix + without_controls(record.getMessage()), file=sys.stderr
        )  # rich redirects this under a bar


def log_to_terminal() -> None:
    logger = logging.getLogger("covey")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Handler())
    logger.propagate = False


def with_progress(stage: Callable[..., Any], value: Any, **options: Any) -> Any:
    with progress(stage.__name__, value):
        return stage(value, **options)


@contextmanager
def progress(name: str, value: Any) -> Iterator[None]:
    """On a terminal, a bar that follows each pass of the stage that takes `value`."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", BarColumn(), "{task.fields[detail]}", TimeElapsedColumn()
    active = getattr(value, "run", value).workspace.runtime
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task, before = bar.add_task(name, total=None, detail=""), active.passes

        def advance(done: int, blocks: int) -> None:
            # A bar that is full would stop its clock, and the stage goes on.
            detail = f"pass {active.passes - before}, block {done:,} of {blocks:,}"
            bar.update(task, completed=done, total=blocks + 0.01, detail=detail)

        active.progress = advance
        try:
            yield
        finally:
            active.progress = None
