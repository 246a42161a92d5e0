"""What passes share: a scheduler, room for caches, a progress callback and counters. None changes a result."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT


@dataclass
class Runtime:
    cache_bytes: int = field(default_factory=lambda: psutil.virtual_memory().available // 2)
    """Room left for caches, over all workers."""
    progress: Callable[[int, int], None] | None = None
    """Called with (blocks done, blocks) during each pass."""
    stalled: Callable[[], None] | None = None
    """Called every few seconds while a cluster finishes nothing. It may raise, to give the pass up."""
    passes: int = 0
    """Passes over the input so far. Work on summaries is not counted."""
    tasks: int = 0
    scheduler: Any = None
    """`"threads"`, or a `distributed` client. By default, the scheduler that Dask is set to use."""
    workers: int | None = None
    """Threads of this process. By default, Dask's `num_workers` setting, or one for each core."""

    @property
    def threads(self) -> int:
        return self.workers or dask.config.get("num_workers", None) or CPU_COUNT

    def fits(self, nbytes: int) -> bool:
        return nbytes <= self.cache_bytes

    def reserve(self, holder: object, nbytes: int) -> None:
        """Count `nbytes` against the budget for as long as `holder` lives."""
        self.cache_bytes -= nbytes
        weakref.finalize(holder, self._release, nbytes)

    def _release(self, nbytes: int) -> None:
        self.cache_bytes += nbytes

    @contextmanager
    def active(self) -> Iterator["Runtime"]:
        token = _ACTIVE.set(self)
        try:
            yield self
        finally:
            _ACTIVE.reset(token)


_ACTIVE: ContextVar[Runtime] = ContextVar("runtime")
_DEFAULT = Runtime()


def runtime() -> Runtime:
    return _ACTIVE.get(_DEFAULT)
