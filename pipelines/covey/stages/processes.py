"""`scheduler: processes`: a Dask cluster of this machine, which lasts for one run."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster, Nanny

from clustering.blocks.schedulers import shared
from covey.forking import start_fork_server

_SETTINGS = {
    "distributed.scheduler.work-stealing": False,  # moving a block costs more than a pass over it
    "distributed.worker.profile.enabled": False,
    "distributed.worker.multiprocessing-method": "forkserver",
    "distributed.nanny.pre-spawn-environ": {},  # it would be set in this process too
}


@shared
@contextmanager
def _starting() -> Iterator[None]:
    """What Dask takes only from its global settings. And no worker may run the user's script again."""
    main = vars(sys.modules["__main__"])
    origin: dict[str, Any] = {name: main[name] for name in ("__file__", "__spec__") if name in main}
    main |= dict.fromkeys(origin)
    try:
        with dask.config.set(_SETTINGS):
            yield
    finally:
        main |= origin


class _Nanny(Nanny):
    async def instantiate(self) -> Any:
        with _starting():  # also in place of a worker that has died
            return await super().instantiate()


@contextmanager
def local_cluster(workers: int, scratch: str) -> Iterator[Client]:
    start_fork_server()
    folder = {} if "://" in scratch else {"local_directory": scratch}
    with _starting():
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            worker_class=_Nanny,
            env=dict(os.environ),  # the fork server's may be older
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, **folder},
            memory_limit=0,  # the job's own budget decides what is kept
            silence_logs=logging.CRITICAL,
            **folder,
        )
    with cluster, closing(Client(cluster, set_as_default=False)) as client:
        yield client
