"""Clusters that start empty, lose their workers or scheduler, or hold other versions."""

import os
import time
from datetime import date
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

import covey as api
from clustering.blocks import Blocks, Runtime, add, schedulers
from covey.job.loading import load_job
from covey.stages import watch
from covey.stages.sequence import execute, start
from tests.pipelines.support import Stored, blobs, write_job

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def cluster(monkeypatch):
    """Its workers are threads of this process, reached over TCP."""
    monkeypatch.setattr(schedulers, "_STALL_SECONDS", 0.1)
    blobs(200).to_csv("data.csv", index=False)
    options = {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),  # closing looks for a lost scheduler
        LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **LOOPBACK, **options) as cluster,
    ):
        write_job(compute={"scheduler": cluster.scheduler_address, "worker_timeout": 30})
        yield cluster


def scale(cluster, workers):
    cluster.scale(workers)
    cluster.sync(cluster._correct_state)


def run_with(actions, *settings):
    def call(stage, value, **options):
        actions.get(stage.__name__, lambda: None)()
        return stage(value, **options)

    return execute(start(load_job("job.yaml", settings), date(2026, 1, 1)), call)


def test_an_adaptive_cluster_starts_from_no_worker(cluster):
    cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
    assert Stored(api.run("job.yaml").path).is_whole()


def test_the_budget_follows_the_workers(cluster):
    scale(cluster, 1)
    assert run_with({"prepare": lambda: scale(cluster, 2)}).manifest["compute"]["threads"] == 2


def test_a_run_without_workers_says_so_and_ends(cluster, caplog):
    with pytest.raises(api.InputError, match=r"got no worker within 0.2 s"):
        run_with({}, "compute.worker_timeout=0.2")
    scale(cluster, 1)
    with pytest.raises(api.ClusterError, match="lost its workers"):
        run_with({"prepare": lambda: scale(cluster, 0)}, "compute.worker_timeout=0.3")
    assert "has no worker. Waiting" in caplog.text
    assert not Path("out/.scratch").exists()


def test_a_lost_scheduler_is_a_message(cluster, monkeypatch):
    monkeypatch.setattr(watch, "_CONNECT_SECONDS", 1)
    scale(cluster, 1)
    with pytest.raises(api.ClusterError, match="Lost the Dask scheduler"):
        run_with({"evaluate": lambda: cluster.sync(cluster.scheduler.close)})


@pytest.mark.parametrize("name", ["covey", "numba", "pyarrow"])
def test_workers_with_another_version_are_refused_before_any_work(cluster, monkeypatch, name):
    scale(cluster, 1)
    run = Client.run

    def answer(client, function, asked, **options):
        found = run(client, function, asked, **options)
        return dict.fromkeys(found, "0.0.1") if asked == name else found

    monkeypatch.setattr(Client, "run", answer)
    os.remove("data.csv")
    with pytest.raises(api.InputError, match=f"has {name} 0.0.1, and this machine has {name}"):
        api.run("job.yaml")


def write_late(i, folder):
    Path(folder, f"began-{i}").touch()
    time.sleep(0.5 * bool(i))
    Path(folder, f"ended-{i}").touch()
    return 1


def test_no_task_of_a_cancelled_pass_writes_afterwards(cluster, tmp_path):
    def cancel(*_):
        raise KeyboardInterrupt

    scale(cluster, 2)
    with Client(cluster, set_as_default=False) as client:
        with Runtime(progress=cancel, scheduler=client).active(), pytest.raises(KeyboardInterrupt):
            Blocks.of(range(12), local=False).reduce(write_late, add, str(tmp_path))
        began, ended = (len(list(tmp_path.glob(f"{word}-*"))) for word in ("began", "ended"))
        time.sleep(0.2)
        assert began == ended == len(list(tmp_path.glob("began-*"))) < 12
