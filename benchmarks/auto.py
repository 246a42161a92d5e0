"""The automatic choice, on generated tables that took no part in its calibration."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import covey
from benchmarks.calibration import ari
from benchmarks.data import mixture
from benchmarks.families import suite
from benchmarks.harness import Result, benchmark, timed
from clustering import AutoClustering

FIRST_UNSEEN_ROUND = 100


def mean_ari(scale, rounds, label):
    tables = [table for table in suite(rounds, FIRST_UNSEEN_ROUND) if table[2].max() > 0][: scale(None, 1)]
    scores = [ari(truth[truth >= 0], label(x, truth)[truth >= 0]) for _, x, truth in tables]
    return len(tables), float(np.mean(scores))


def by_job(x, truth):
    return covey.run(pd.DataFrame(x).add_prefix("x")).labels()["cluster"].to_numpy(int)


@benchmark
def quality(scale):
    ways = {
        "`AutoClustering()`": (lambda x, truth: AutoClustering().fit_predict(x), 0.83),
        "`AutoClustering(k)`": (lambda x, truth: AutoClustering(truth.max() + 1).fit_predict(x), 0.87),
        "A job with no settings": (by_job, 0.83),
    }
    for name, (label, target) in ways.items():
        count, score = mean_ari(scale, scale(2, 1), label)
        yield Result(
            f"{name}, mean ARI on {count} generated tables", f"{score:.3f}", "", f"{target}", score >= target
        )


@benchmark
def overhead(scale):
    """Whole commands: a job with no settings, and its own resolved job."""
    for n in scale((300, 10_000, 1_000_000, 10_000_000), (300,)):
        with tempfile.TemporaryDirectory() as folder:
            pd.DataFrame(mixture(n, 8, 6)[0]).add_prefix("x").to_parquet(data := Path(folder, "data.parquet"))

            def run(job, output, folder=folder):
                command = [sys.executable, "-m", "covey", "run", job, "-o", output, "--set", "previous=none"]
                subprocess.run(command, cwd=folder, check=True, capture_output=True)

            free = timed(lambda data=data, run=run: run(data, "free"), repeat=scale(2, 1))[0]
            resolved = next(Path(folder).glob("free/runs/*/job.resolved.yaml"))
            named = timed(lambda resolved=resolved, run=run: run(resolved, "named"), repeat=scale(2, 1))[0]
        work = f"A job with no settings, beside one that names the winner, {n:,} x 8"
        yield Result(
            work, f"{free:.2f} s, {free / named:.2f} times {named:.2f} s", "", "1.5 times", free <= 1.5 * named
        )
