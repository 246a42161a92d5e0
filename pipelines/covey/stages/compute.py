"""Setting up the scheduler that a job asks for."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT

from covey.errors import InputError
from covey.forking import start_fork_server
from covey.job.compute import Compute
from covey.stages.memory import Budget

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 120
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_LOCAL_CLUSTER = {
    "distributed.admin.large-graph-warning-threshold": "1GB",  # a model's arrays travel in the graph
    "distributed.scheduler.work-stealing": False,  # moving a block costs more than a pass over it
    "distributed.worker.profile.enabled": False,
    "distributed.worker.multiprocessing-method": "forkserver",
    "distributed.nanny.pre-spawn-environ": {},  # it would be set in this process too
}


@contextmanager
def scheduler(compute: Compute, scratch: str) -> Iterator[Budget]:
    """Inside, every pass runs where `compute` says."""
    workers, limit = compute.workers or CPU_COUNT, compute.limit_bytes or machine_memory()
    with ExitStack() as stack:
        if compute.remote:
            client = stack.enter_context(_connect(compute.scheduler))
            found = client.scheduler_info(n_workers=-1)["workers"].values()
            total = sum(worker["memory_limit"] or machine_memory() for worker in found)
            usable = int(0.7 * total)  # beyond this, Dask's workers spill and pause
            threads = sum(worker["nthreads"] for worker in found)
            budget = Budget(min(compute.limit_bytes or usable, usable), threads, len(found), machine_memory())
        else:
            budget = Budget(limit, workers, workers if compute.scheduler == "processes" else 0)
            budget.allow()
            client = stack.enter_context(_local_cluster(workers, scratch)) if budget.processes else "threads"
        stack.enter_context(dask.config.set(scheduler=client, num_workers=workers))
        yield budget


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
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"compute.scheduler: {address} got no worker within {_WORKER_SECONDS} s."
            ) from None
        yield client


@contextmanager
def _local_cluster(workers: int, scratch: str) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    start_fork_server()
    options = {
        "env": dict(os.environ),  # the fork server's may be older
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "memory_limit": 0,  # the job's own budget decides what is kept
        "silence_logs": logging.CRITICAL,
    }
    settings = _LOCAL_CLUSTER | ({"temporary-directory": scratch} if "://" not in scratch else {})
    with (
        dask.config.set(settings),
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
