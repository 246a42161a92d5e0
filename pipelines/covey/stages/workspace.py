"""What a run holds while it lasts: a scratch folder, a scheduler, and labels that are not yet published."""

import itertools
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from clustering.blocks import Runtime
from clustering.blocks.schedulers import single_threaded_blas
from covey.errors import InputError, StorageError
from covey.job.loading import RUN_ID
from covey.job.schema import Job
from covey.runs.checkpoint import Checkpoint
from covey.runs.output import Output, new_run_id
from covey.stages.compute import Scheduler, scheduler
from covey.stages.memory import Budget, Demand
from covey.stores.filesystem import children, explained, remove, write_whole
from covey.stores.scratch import IN_OUTPUT, scratch_folder


class _Opened(NamedTuple):
    scratch: str
    scheduler: Scheduler


class Workspace:
    """It opens on first use. It closes on `close`, or else when the last value of its run is dropped."""

    def __init__(self, job: Job, frame: Any = None, client: Any = None) -> None:
        """`frame` is the input, where that is no file. `client` is a user's own, and is left open."""
        self.frame, self.started = frame, datetime.now(UTC)
        self._job, self._client, self._opened = job, client, list[_Opened]()
        self._held, self._lock, self._drafts = ExitStack(), threading.Lock(), itertools.count()
        self._cache_room, self._marks = 0, ""
        self.close = weakref.finalize(self, self._held.close)

    @property
    def scratch(self) -> str:
        return self._open().scratch

    @property
    def runtime(self) -> Runtime:
        return self._open().scheduler.runtime

    @property
    def budget(self) -> Budget:
        return self._open().scheduler.budget()

    @property
    def output(self) -> Output:
        """A job without one writes to scratch."""
        return Output(self._job.output or f"{self.scratch}/output")

    @contextmanager
    def active(self) -> Iterator[Runtime]:
        """Inside, this thread's passes run where the job says."""
        try:
            with self.runtime.active() as runtime, single_threaded_blas(), self._open().scheduler.explained():
                yield runtime
        except MemoryError:
            raise InputError("The job ran out of memory. Set compute.memory_limit to what is free.") from None
        finally:
            for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
                pool.release_unused()  # NumPy and Arrow can't use what the other has freed

    def budget_for(self, demand: Demand) -> Budget:
        """From now on, passes take as many threads as it has."""
        if (budget := self.budget.fitted(demand)).most_threads:
            self.runtime.workers = budget.threads
        return budget

    def allow_caches(self, nbytes: int) -> None:
        """Set the room for caches. What an earlier `prepare` still keeps counts against it."""
        self.runtime.cache_bytes += nbytes - self._cache_room
        self._cache_room = nbytes

    def draft(self, run_date: date) -> str:
        """A new run's id, later than this workspace's others. Its folder goes unless it gets a manifest."""
        run_id = new_run_id(run_date, self.started + timedelta(microseconds=next(self._drafts)))
        with self._lock:
            if self._job.output and not self._marks:
                self._marks = self._held.enter_context(self._scratch_in_output())
        if self._marks:
            with explained(self._marks, "write to", StorageError):
                write_whole(f"{self._marks}/{run_id}", b"")
        return run_id

    def checkpoint(self, fingerprint: str) -> Checkpoint:
        """A trial's is its own, so that it displaces none of an interrupted run."""
        return Checkpoint(self.output.url if self._job.publish else self.scratch, fingerprint)

    def _scratch_in_output(self) -> AbstractContextManager[str]:
        """Each draft leaves its id there, so that a later run can remove those of a killed one."""
        output = Output(str(self._job.output))
        return scratch_folder(f"{output.url}/{IN_OUTPUT}", partial(_remove_drafts, output))

    def _open(self) -> _Opened:
        with self._lock:
            if not self.close.alive:
                raise InputError("This run is closed. Ingest the job again.")
            if not self._opened:
                compute, output = self._job.compute, self._job.output
                if compute.remote and not (compute.scratch or output):
                    raise InputError(
                        "A job on a cluster needs an output or compute.scratch that all workers reach."
                    )
                remote = compute.remote or (self._client and "://" in (output or ""))
                with ExitStack() as stack:
                    if remote and not compute.scratch:
                        scratch = self._marks = stack.enter_context(self._scratch_in_output())
                    else:
                        scratch = stack.enter_context(scratch_folder(compute.scratch))
                    self._opened.append(
                        _Opened(scratch, stack.enter_context(scheduler(compute, scratch, self._client)))
                    )
                    self._held.push(stack.pop_all())
            return self._opened[0]


def _remove_drafts(output: Output, marks: str) -> None:
    for run_id in filter(RUN_ID.fullmatch, children(marks)):
        if "manifest.json" not in children(output.run(run_id)):
            remove(output.run(run_id))
