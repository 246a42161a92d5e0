"""What surrounds every stage: its workspace, its notes and its timing."""

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

from covey.notes import collected_notes
from covey.sources.files import require_unchanged
from covey.stages.values import Evaluated, Fitted, Ingested, Prepared, Run, Value

F = TypeVar("F", bound=Callable[..., Value])


def stage(function: F) -> F:
    @functools.wraps(function)
    def staged(value: Value | Run, *args: Any, **options: Any) -> Value:
        run, begun = value if isinstance(value, Run) else value.run, time.perf_counter()
        with run.workspace.active() as runtime, collected_notes(run.notes) as notes:
            passes, tasks = runtime.passes, runtime.tasks
            try:
                result = function(value, *args, **options)
            except Exception:
                _blame_changed_input(value)
                raise
        spent = {
            "seconds": time.perf_counter() - begun,
            "passes": runtime.passes - passes,
            "tasks": runtime.tasks - tasks,
        }
        earlier = run.stages.get(function.__name__, {})
        stages = {**run.stages, function.__name__: {key: n + earlier.get(key, 0) for key, n in spent.items()}}
        return replace(result, run=replace(result.run, notes=tuple(notes), stages=stages))

    return cast(F, staged)


def _blame_changed_input(value: Value | Run) -> None:
    """A file that changes under a reader fails in any number of ways."""
    match value:
        case Evaluated(fitted=earlier) | Fitted(prepared=earlier) | Prepared(ingested=earlier):
            _blame_changed_input(earlier)
        case Ingested():
            with contextlib.suppress(OSError):
                require_unchanged(value.files, value.job.input)
