"""Setting up the scheduler that a job asks for. Dask's own settings are left as they are."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import psutil
from dask.system import CPU_COUNT

from clustering.blocks import Runtime
from covey.errors import InputError
from covey.job.compute import Compute
from covey.stages.memory import Budget

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 120
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@contextmanager
def scheduler(compute: Compute, scratch: str, client: Any = None) -> Iterator[tuple[Runtime, Budget]]:
    """A runtime whose passes run where `compute` says, or on a user's own `client`."""
    workers, limit = compute.workers or CPU_COUNT, compute.limit_bytes or machine_memory()
    with ExitStack() as stack:
        if client or compute.remote:
            client = client or stack.enter_context(_connect(compute.scheduler))
            found = client.scheduler_info(n_workers=-1)["workers"].values()
            total = sum(worker["memory_limit"] or machine_memory() for worker in found)
            usable = int(0.7 * total)  # beyond this, Dask's workers spill and pause
            threads = sum(worker["nthreads"] for worker in found)
            budget = Budget(min(compute.limit_bytes or usable, usable), threads, len(found), machine_memory())
        else:
            budget = Budget(limit, workers, workers if compute.scheduler == "processes" else 0)
            budget.allow()
            if budget.processes:
                from covey.stages.processes import local_cluster

                client = stack.enter_context(local_cluster(workers, scratch))
        yield Runtime(cache_bytes=0, scheduler=client or "threads", workers=workers), budget


def machine_memory() -> int:
    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdecimal())])


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"compute.scheduler: no Dask scheduler answers at {address} ({error}).") from None
    with closing(client):  # `with client` would make it the current one, for the user's own work too
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"compute.scheduler: {address} got no worker within {_WORKER_SECONDS} s."
            ) from None
        yield client
