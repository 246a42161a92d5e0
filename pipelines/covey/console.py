"""The terminal: logs and progress on stderr."""

import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covey.stages.run import Run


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


def with_progress(stage: Callable[["Run"], None], run: "Run") -> None:
    """Run a stage, on a terminal under a bar that follows each of its passes."""
    if not sys.stderr.isatty():
        stage(run)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    from clustering.blocks import runtime

    columns = SpinnerColumn(), "{task.description}", BarColumn(), "{task.fields[detail]}", TimeElapsedColumn()
    active = runtime()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task, before = bar.add_task(stage.__name__, total=None, detail=""), active.passes

        def advance(done: int, blocks: int) -> None:
            # A bar that is full would stop its clock, and the stage goes on.
            detail = f"pass {active.passes - before}, block {done:,} of {blocks:,}"
            bar.update(task, completed=done, total=blocks + 0.01, detail=detail)

        active.progress = advance
        try:
            stage(run)
        finally:
            active.progress = None
