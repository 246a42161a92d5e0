"""Every algorithm, with a job's defaults, through every interface, on data that nothing was tuned to."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import clustering
from benchmarks.files import as_table, bucket, folder, run_job
from benchmarks.harness import Result, benchmark, timed
from clustering.registry import ALGORITHMS
from covey.job.cluster import MODELS
from tests.pipelines.support import answers, free_port, running, wait_for

K = 9
SIZES = (1_000, 100_000, 10_000_000)


@functools.lru_cache(1)
def skewed_blobs(n, d):
    """Sheared blobs with heavy tails (Student's t, 6 degrees) and sizes that differ ninefold."""
    rng = np.random.default_rng(2027)
    means, shears = rng.normal(0, 12, (K, d)), rng.normal(0, d**-0.5, (K, d, d))
    truth = rng.choice(K, n, p=np.arange(1, K + 1) / (K * (K + 1) / 2))
    x = rng.standard_t(6, (n, d)).astype(np.float32)
    for j in range(K):
        x[truth == j] = x[truth == j] @ shears[j] + means[j]
    return x, truth


def input_file(n, kind="narrow", suffix="parquet"):
    """narrow: 4 numbers. wide: 128. mixed: 4 numbers with gaps, two texts and a flag."""
    if not (path := folder() / f"doors-{kind}-{n}.{suffix}").exists():
        x, truth = skewed_blobs(n, 128 if kind == "wide" else 4)
        table, rng = as_table(x).append_column("truth", [truth]), np.random.default_rng(1)
        if kind == "mixed":
            table = table.set_column(1, "x0", pa.array(x[:, 0], mask=rng.random(n) < 0.02))
            for name, codes in (
                ("region", truth + rng.integers(3, size=n)),
                ("channel", rng.integers(4, size=n)),
            ):
                table = table.append_column(name, pa.array([f"{name} {i}" for i in range(K + 3)]).take(codes))
            table = table.append_column("member", [truth % 2 == 0])
        (pq.write_table if suffix == "parquet" else pyarrow.csv.write_csv)(table, path)
    return path


def cluster(name):
    return {"algorithm": name} | ({"n_clusters": K} if ALGORITHMS[name].spec.count_field else {})


def job(name, path, **keys):
    return run_job(input={"path": path, "id": "id", "truth": "truth"}, cluster=cluster(name), **keys)


def library(name, n):
    estimator = getattr(clustering, ALGORITHMS[name].estimator)(**dict(MODELS[name](**cluster(name)).spec))
    x = skewed_blobs(n, 4)[0]
    return timed(lambda: estimator.fit(x), repeat=2)[0]


def line(work, runs):
    return Result(work, "; ".join(f"{door} {text}" for door, text in runs.items()), "", "", None)


def brief(run):
    return f"{run.seconds:.1f} s (ARI {run.metrics['external']['ari']:.2f})"


@contextlib.contextmanager
def prefect_server():
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        env = {"PREFECT_HOME": home, "DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
        command = [sys.executable, "-m", "prefect", "server", "start", "--no-ui", "--port", port]
        with running(command, env, stdout=subprocess.DEVNULL):
            wait_for(answers(f"http://127.0.0.1:{port}/api/health"))
            yield env | {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}


@benchmark
def algorithms(scale):
    for n in scale(SIZES, (300,)):
        for name in scale(ALGORITHMS, ("birch",)):
            runs = {"library": f"{library(name, n):.2g} s", "job": brief(job(name, input_file(n)))}
            if not scale.tiny:
                runs["processes"] = (
                    f"{job(name, input_file(n), compute={'scheduler': 'processes'}).seconds:.1f} s"
                )
            if n == SIZES[1]:
                runs |= {kind: brief(job(name, input_file(n, kind))) for kind in ("wide", "mixed")}
            yield line(f"{name}, {n:,} rows", runs)


@benchmark
def interfaces(scale):
    """These change how rows arrive and how a run is tracked, which is the same for every algorithm."""
    with bucket() as store, contextlib.nullcontext() if scale.tiny else prefect_server() as tracked:
        for n in scale(SIZES, (300,)):
            store.put(os.fspath(input_file(n)), f"bench/{n}.parquet")
            runs = {"S3": job("kmeans", f"s3://bench/{n}.parquet", output=f"s3://bench/out-{n}")}
            if not scale.tiny:
                runs["Parquet"], runs["CSV"] = (
                    job("kmeans", input_file(n, suffix=s)) for s in ("parquet", "csv")
                )
                runs["mixed"] = job("kmeans", input_file(n, "mixed"))
                runs["Prefect"] = job("kmeans", input_file(n), env=tracked)
            yield line(f"kmeans, {n:,} rows", {door: f"{run.seconds:.1f} s" for door, run in runs.items()})
