import os

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def _worker_processes():
    from distributed import Client, LocalCluster

    environment = dict(os.environ)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        os.environ.clear()  # starting workers sets thread limits in this process too
        os.environ.update(environment)
        yield client


@pytest.fixture
def on_workers(_worker_processes):
    """`with on_workers():` runs passes over Dask input on two real worker processes."""
    import dask

    return lambda: dask.config.set(scheduler=_worker_processes)
