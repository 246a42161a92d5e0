import os

import pytest
from hypothesis import settings

# The tests' workers are idle for most of their life, and would spend a tenth of a core on watching themselves.
os.environ |= {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "2s",
}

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


@pytest.fixture(scope="session")
def hub_model():
    """MiniLM's name under a publisher, or a skip where the hub is out of reach."""

    def name(publisher):
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(model := f"{publisher}/all-MiniLM-L6-v2", "config.json")
        except OSError:
            pytest.skip("the Hugging Face hub is out of reach")
        return model

    return name
