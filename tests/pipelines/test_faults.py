"""What goes wrong at night, with real processes and a real S3 server."""

import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from clustering.blocks import runtime
from clustering.blocks.schedulers import cluster_client
from covey.errors import InputError
from covey.job.loading import load_job
from covey.runs.output import Output, new_run_id
from covey.stages.sequence import call_directly, start
from covey.stages.sequence import execute as execute_run
from tests.pipelines.support import COVEY, Relay, Stored, blobs, listening, running, wait_for, write_job

DAY = date(2026, 1, 1)

# The command, which stops itself just before it writes the file named in its first argument.
INTERRUPTED = """
import os, signal, sys, time
from covey.stores import filesystem
name, how, write = sys.argv.pop(1), sys.argv.pop(1), filesystem.write_whole
def write_whole(url, data):
    if name in url:
        if how == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        open("waiting", "w").close()
        time.sleep(120)
    write(url, data)
filesystem.write_whole = write_whole
from covey.cli import main
main()
"""


def execute(job, day, call=call_directly):
    return execute_run(start(job, day), call)


def during(name, action):
    """A caller of stages that does `action` just before the named one."""

    def call(stage, value, **options):
        if stage.__name__ == name:
            with value.run.workspace.active():
                action()
        return stage(value, **options)

    return call


def test_a_worker_killed_mid_fit_changes_no_label(bucket):
    pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 3)), columns=list("abc")).to_parquet(
        f"{bucket}/d.parquet"
    )
    job = write_job(
        input=f"{bucket}/d.parquet",
        output=f"{bucket}/out",
        cluster={"n_clusters": 7},
        previous="none",
        compute={"block_rows": 4000},
    )
    expected = Stored(execute(load_job(job), DAY).folder).labels
    killed = []

    def arm():
        victim, first = next(iter(cluster_client().run(os.getpid).values())), runtime().passes

        def progress(done, _):
            if runtime().passes == first + 3 and done == 2 and not killed:
                killed.append(victim)
                os.kill(victim, signal.SIGKILL)

        runtime().progress = progress

    run = execute(
        load_job(job, ["compute.scheduler=processes", "compute.workers=2"]), DAY, during("cluster", arm)
    )
    assert killed
    assert Stored(run.folder).labels == expected


@pytest.mark.parametrize("before_writing", ["labels/part", "report.html", "current.json"])
def test_a_killed_driver_leaves_a_whole_current_run_and_a_fit_to_reuse(covey, bucket, before_writing):
    blobs().to_csv("data.csv", index=False)
    output = "out" if before_writing == "current.json" else f"{bucket}/out"
    covey("run", write_job(output=output))
    first = Stored.current(output)
    killed = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, before_writing, "killed", "run", "job.yaml"], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert Stored.current(output) == first
    assert first.is_whole()
    covey("run", "job.yaml")
    assert Stored.current(output).manifest["reused_fit"]
    np.testing.assert_array_equal(Stored.current(output).clusters, first.clusters)
    assert not list(Path("tmp").iterdir())


@pytest.mark.parametrize("change", ["job", "input"])
def test_a_fit_is_never_reused_after_a_change(covey, change):
    Path("data.csv").write_text(text := blobs().to_csv(index=False))
    with pytest.raises(ZeroDivisionError):
        execute(load_job(write_job()), DAY, during("evaluate", lambda: 1 / 0))
    assert Path("out/unfinished.fit").exists()
    if change == "input":  # of the same size, and with the same modification time
        stat = os.stat("data.csv")
        Path("data.csv").write_text(text.replace("3", "4"))
        os.utime("data.csv", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    covey("run", "job.yaml", *(["--set", "prepare.scale=none"] if change == "job" else []))
    assert not Stored.current().manifest["reused_fit"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_cancelled_run_leaves_no_process_or_scratch_file(how):
    blobs().to_csv("data.csv", index=False)
    job = write_job(compute={"scheduler": "processes", "workers": 1})
    with running(
        [sys.executable, "-c", INTERRUPTED, "report.html", "waits", "run", job],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        wait_for(Path("waiting").exists)
        workers = driver.children(recursive=True)
        assert listening(driver) == {"127.0.0.1"}
        driver.send_signal(how)
        assert driver.wait(60) != 0
        alive = psutil.wait_procs(workers, 20)[1]
        assert workers
        assert not [process for process in alive if process.status() != "zombie"]
    assert not list(Path("tmp").iterdir())
    assert not list(Path("out/runs").iterdir())
    assert not Path("out/current.json").exists()


def test_a_run_outlasts_ten_seconds_without_s3(bucket, s3_port, monkeypatch):
    blobs().to_parquet(f"{bucket}/d.parquet")
    relay = Relay(s3_port)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")

    def outage():
        relay.close()
        threading.Timer(10, relay.open).start()

    run = execute(
        load_job(write_job(input=f"{bucket}/d.parquet", output=f"{bucket}/out")),
        DAY,
        during("evaluate", outage),
    )
    assert run.manifest["stages"]["evaluate"]["seconds"] >= 10
    assert Stored.current(f"{bucket}/out").is_whole()
    relay.close()


@pytest.mark.usefixtures("strict_s3")
def test_bad_credentials_and_an_unwritable_output_stop_before_the_fit(covey, monkeypatch):
    blobs().to_csv("data.csv", index=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "nobody")
    for output, message in (
        ("s3://private/out", "Check AWS_ACCESS_KEY_ID"),
        ("data.csv/out", "Can't write to"),
    ):
        error = covey("run", write_job(output=output), status=2).err
        assert message in error
        assert "Read 600 rows" not in error
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in error


def test_a_full_disk_is_a_clear_error(covey):
    blobs(8_000).to_parquet("data.parquet")
    covey("run", write_job(input="data.parquet", previous="none", columns=dict.fromkeys("abc", "interval")))
    first = Stored.current()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))  # noqa: E731
    ended = subprocess.run(
        [*COVEY, "run", "job.yaml"], preexec_fn=limit, capture_output=True, text=True, check=False
    )
    assert (ended.returncode, "Free some space" in ended.stderr, "Traceback" in ended.stderr) == (
        1,
        True,
        False,
    )
    assert (
        [str(path.absolute()) for path in Path("out/runs").iterdir()] == [Stored.current().url] == [first.url]
    )


@pytest.mark.parametrize("on_s3", [False, True])
def test_of_runs_that_publish_at_once_the_latest_date_wins(bucket, tmp_path, on_s3):
    for round_ in range(4):
        output = Output(f"{bucket if on_s3 else tmp_path}/{round_}")
        output.check_access("job", "fitting")
        ids = [new_run_id(date(2027, 1, day), datetime.now(UTC)) for day in (3, 8, 5, 1, 7, 2)]
        with ThreadPoolExecutor(len(ids)) as pool:
            list(pool.map(output.publish, ids, ["job"] * 6, ["fitting"] * 6))
        assert output.current()["run_id"] == ids[1]


def test_a_backfill_that_ends_last_is_whole_but_not_current(covey, bucket):
    blobs().to_csv("data.csv", index=False)
    job = write_job(output=f"{bucket}/out")
    tonight = lambda: subprocess.run([*COVEY, "run", job, "--run-date", "2026-01-09"], check=True)  # noqa: E731
    backfill = execute(load_job(job), DAY, during("publish", tonight))
    current = Stored.current(f"{bucket}/out")
    assert (current.manifest["run_date"], current.is_whole(), Stored(backfill.folder).is_whole()) == (
        "2026-01-09",
        True,
        True,
    )


@pytest.mark.parametrize("stage", ["prepare", "evaluate"])
@pytest.mark.parametrize("rows", [600, 50])
def test_an_input_that_changes_is_an_error(bucket, stage, rows):
    for path in ("data.parquet", f"{bucket}/data.parquet"):
        blobs().to_parquet(path)
        with pytest.raises(InputError, match=r"data.parquet changed during the run"):
            execute(
                load_job(write_job(input=path)),
                DAY,
                during(stage, lambda path=path: blobs(rows, 1).to_parquet(path)),
            )
        assert not Path("out/current.json").exists()
