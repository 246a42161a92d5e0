"""The command skips imports that it doesn't need, and loses nothing by that."""

import subprocess
import sys

import numpy as np
import pandas as pd

from tests.pipelines.support import Stored, blobs

COMMAND = """
import atexit, sys
from covey.cli import main
atexit.register(lambda: print("loaded:", *{"pandas", "sklearn", "numpy.f2py.rules"} & sys.modules.keys()))
main()
"""


def loaded(frame, *options):
    frame.to_parquet("data.parquet")
    command = [sys.executable, "-c", COMMAND, "run", "data.parquet", "-o", "out", *options]
    return subprocess.check_output(command, text=True).rpartition("loaded:")[2].split()


def test_a_plain_job_loads_no_library_in_vain():
    assert loaded(blobs()) == []


def test_nanoseconds_are_described_and_copied():
    frame = blobs().assign(
        seen=pd.Timestamp("2026-01-01").as_unit("ns") + pd.to_timedelta(np.arange(600), "ns")
    )
    assert loaded(frame, "-k", "3", "--set", "input.id=seen") == ["pandas"]
    run = Stored.current()
    assert run.labels["seen"].to_pandas().equals(frame["seen"])
    assert (run.manifest["notes"], len(run.metrics["clusters"][0]["typical"]) > 0) == ([], True)
