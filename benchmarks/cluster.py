"""What a Dask cluster is asked to do: passes, tasks, bytes moved, the driver's memory, the scheduler's time."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import dask
import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.doors import cluster, input_file
from benchmarks.files import mixture_files, run_job
from benchmarks.harness import Result, benchmark
from clustering.blocks import Blocks, add
from clustering.registry import ALGORITHMS

MB = 1e6


@contextlib.contextmanager
def workers(count, memory):
    with (
        tempfile.TemporaryDirectory() as temporary,
        LocalCluster(
            count,
            1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=memory,
            local_directory=temporary,
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def on(client, path, **keys):
    """A job whose driver is a process of its own, and the bytes on loopback meanwhile: all that moved."""
    with tempfile.TemporaryDirectory() as scratch:
        compute = {"scheduler": client.scheduler.address, "scratch": Path(scratch)} | keys.pop("compute", {})
        before = _loopback_bytes()
        run = run_job(input={"path": path, "id": "id"}, compute=compute, **keys)
        return run, _loopback_bytes() - before


def _loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo0" if sys.platform == "darwin" else "lo"].bytes_sent


def usage(run, moved):
    passes, tasks = (
        sum(stage[key] for stage in run.manifest["stages"].values()) for key in ("passes", "tasks")
    )
    return f"{passes} passes, {tasks:,} tasks; {moved / MB:,.0f} MB moved; driver {run.peak / MB:.0f} MB"


@benchmark
def traffic(scale):
    path = input_file(scale(10_000_000, 300))
    with workers(scale(2, 1), "4GB") as client:
        for name in scale(ALGORITHMS, ("kmeans",)):
            run, moved = on(client, path, cluster=cluster(name), describe=["truth"])
            blocks = run.manifest["compute"]["blocks"]
            figures = f"{blocks} blocks; {usage(run, moved)}"
            yield Result(f"{name}, 10M x 4 on two workers", figures, "", "", None)


@benchmark
def driver_memory(scale):
    with workers(scale(2, 1), "3GB") as client:
        runs = [
            on(client, mixture_files(n), cluster={"n_clusters": 32})[0]
            for n in scale((10**6, 10**7, 10**8), (2_000,))
        ]
    figures = ", ".join(f"{run.peak / MB:.0f} MB" for run in runs)
    yield Result(
        "The driver's memory at 1M, 10M and 100M rows",
        figures,
        "",
        "no growth",
        runs[-1].peak < 1.2 * runs[len(runs) // 2].peak,
    )


def _partial_sums(_):
    return np.zeros((32, 16))


@benchmark
def many_blocks(scale):
    count = scale(2_000, 20)
    with workers(scale(8, 1), "2GB") as client:
        with dask.config.set(scheduler=client):
            blocks = Blocks.of(range(count), local=False).persist()
            blocks.reduce(_partial_sums, add)
            start, busy = time.perf_counter(), time.process_time()
            blocks.reduce(_partial_sums, add)
            seconds, busy = time.perf_counter() - start, time.process_time() - busy
        figures = f"{1e3 * seconds / count:.2f} ms a block, {1e3 * busy / count:.2f} of them the scheduler's"
        yield Result("An empty pass and its combine tree, 2,000 blocks on eight workers", figures, "", "", None)
        if not scale.tiny:
            on(
                client, mixture_files(100_000), cluster={"n_clusters": 32}, compute={"block_rows": 2_000}
            )  # loads kernels
            run, moved = on(
                client, mixture_files(10_000_000), cluster={"n_clusters": 32}, compute={"block_rows": 5_000}
            )
            figures = f"{run.seconds:.0f} s; {usage(run, moved)}"
            yield Result("k-means job, 10M x 16 in 2,000 blocks on eight workers", figures, "", "", None)
