"""Inputs on disk, and covey's command as users run it."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.data import mixture
from benchmarks.harness import measure_process

COVEY = [sys.executable, "-m", "covey"]
FILE_ROWS = 10_000_000


@functools.cache
def _temporary():
    return tempfile.TemporaryDirectory(prefix="covey-benchmarks-")


def folder():
    """Where inputs are made. Set COVEY_BENCHMARK_DATA to keep them from one run to the next."""
    return Path(os.environ.get("COVEY_BENCHMARK_DATA") or _temporary().name)


def as_table(x, first_id=0):
    columns = {f"x{j}": column for j, column in enumerate(np.ascontiguousarray(x.T))}
    return pa.table({"id": np.arange(first_id, first_id + len(x)), **columns})


def mixture_files(n, d=16, k=32):
    """A folder of Parquet files with pyarrow's defaults: a mixture, and an id."""
    path = folder() / f"mixture-{n}-{d}-{k}"
    if not path.exists():
        path.mkdir(parents=True)
        x = mixture(min(n, FILE_ROWS), d, k)[0]
        for i, start in enumerate(range(0, n, FILE_ROWS)):
            # Further files are the first one jittered, so that all share one mixture and no row.
            jitter = np.random.default_rng(i).standard_normal(x.shape, np.float32) * 0.05 if i else 0
            pq.write_table(as_table(x + jitter, start), path / f"{i}.parquet")
    return path


class Ran(NamedTuple):
    seconds: float
    peak: int
    metrics: dict
    manifest: dict


def run_job(repeat=1, env=None, **keys):
    """The fastest of `repeat` whole processes of `covey run`, each into a new output."""
    runs = []
    for _ in range(repeat):
        with tempfile.TemporaryDirectory() as temporary:
            job = Path(temporary, "job.yaml")
            job.write_text(json.dumps({"output": "out", "previous": "none"} | keys, default=str))
            seconds, peak = quietly([*COVEY, "run", job], env)
            shown = subprocess.check_output(
                [*COVEY, "show", keys.get("output", job.with_name("out")), "--json"]
            )
            runs.append(Ran(seconds, peak, metrics := json.loads(shown), metrics["manifest"]))
    return min(runs, key=lambda run: run.seconds)


def quietly(command, env=None, **options):
    env = {
        name: value for name, value in (os.environ | (env or {})).items() if name != "PYTHONDONTWRITEBYTECODE"
    }
    with tempfile.TemporaryFile("w+") as log:
        try:
            return measure_process(list(map(str, command)), env=env, stdout=log, stderr=log, **options)
        except RuntimeError as error:
            log.seek(0)
            raise RuntimeError(log.read()[-2000:]) from error


@contextlib.contextmanager
def bucket():
    """A bucket on a local S3 server, which shares the cores with covey."""
    import s3fs

    from tests.pipelines.support import KEYS, s3_server

    with tempfile.TemporaryDirectory() as temporary, s3_server(Path(temporary)) as port:
        os.environ.update(KEYS, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}", AWS_EC2_METADATA_DISABLED="true")
        store = s3fs.S3FileSystem(skip_instance_cache=True)
        store.mkdir("bench")
        yield store
