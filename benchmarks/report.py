"""Drawing the report, in a process that has not drawn one."""

import pickle
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd

import covey
from benchmarks.harness import Result, benchmark
from covey.stages import publish

DRAW = """
import pickle, sys, time
arguments = pickle.load(sys.stdin.buffer)
from covey.report.page import render_report
start = time.perf_counter()
print(len(render_report(*arguments).encode()), time.perf_counter() - start)
"""


@benchmark
def drawing(scale):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(scale(20_000, 200), 8))).add_prefix("c")
    for k in scale((6, 30, 3_000), (3,)):
        with mock.patch.object(publish, "render_report", wraps=publish.render_report) as spy:
            covey.run(
                frame,
                cluster={"algorithm": "kmeans", "n_clusters": k, "init": "random", "n_init": 1, "max_iter": 2},
            )
        done = subprocess.run(
            [sys.executable, "-c", DRAW],
            input=pickle.dumps(spy.call_args.args),
            capture_output=True,
            check=True,
        )
        size, seconds = map(float, done.stdout.split())
        yield Result(
            f"The report of {k:,} clusters", f"{seconds:.2g} s, {size / 1e3:.0f} kB", "", "1 s", seconds < 1
        )
