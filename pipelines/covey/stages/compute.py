"""Setting up the scheduler that a job asks for. Dask's own settings are left as they are."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from dask.system import CPU_COUNT

from clustering.blocks import Runtime
from covey.job.compute import Compute
from covey.stages.memory import READING, Budget

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_USABLE_SHARE = 0.7  # of a worker's memory: beyond this, Dask spills and pauses


class Scheduler(NamedTuple):
    runtime: Runtime
    budget: Callable[[], Budget]
    """As it stands now: a cluster may have grown or shrunk."""
    explained: Callable[[], AbstractContextManager[None]] = nullcontext
    """Inside, a cluster's failures become messages."""


@contextmanager
def scheduler(compute: Compute, scratch: str, client: Any = None) -> Iterator[Scheduler]:
    """Passes run where `compute` says, or on a user's own `client`."""
    workers, foreign = compute.workers or CPU_COUNT, bool(client or compute.remote)
    local = Budget(
        compute.limit_bytes or machine_memory(), workers, workers * (compute.scheduler == "processes")
    )
    if not (foreign or local.processes):
        local = local if compute.workers else replace(local, most_threads=workers).fitted(READING)
        threaded = Runtime(cache_bytes=0, scheduler="threads", workers=local.threads)
        yield Scheduler(threaded, lambda: replace(local, threads=threaded.threads))
        return
    from covey.stages.processes import local_cluster
    from covey.stages.watch import Watch, connected

    with ExitStack() as stack:
        if not foreign:
            local.require_start()
        client = client or stack.enter_context(
            connected(compute.scheduler) if foreign else local_cluster(workers, scratch)
        )
        watch = Watch(client, compute.worker_timeout, foreign)
        with watch.explained():
            watch.start()
        runtime = Runtime(cache_bytes=0, stalled=watch.stalled, scheduler=client, workers=workers)
        yield Scheduler(
            runtime, lambda: _budget(compute, watch.workers()) if foreign else local, watch.explained
        )


def _budget(compute: Compute, workers: list[dict[str, Any]]) -> Budget:
    usable = int(_USABLE_SHARE * sum(worker["memory_limit"] or machine_memory() for worker in workers))
    threads = sum(worker["nthreads"] for worker in workers)
    return Budget(min(compute.limit_bytes or usable, usable), threads, len(workers), machine_memory())


def machine_memory() -> int:
    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdecimal())])
