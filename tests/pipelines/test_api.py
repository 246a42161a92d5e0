"""`import covey`: runs, results, models and the stages' values."""

import dataclasses
import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import threadpoolctl

import covey as api
from clustering.blocks import runtime
from covey.errors import StorageError, is_passing
from covey.job.loading import load_job
from covey.stages import sequence
from covey.stages.prepare import with_cluster
from covey.stores.filesystem import explained, probe
from tests.pipelines.support import COVEY, ROOT, Stored, blobs, write_job

THREE = {"cluster": {"algorithm": "kmeans", "n_clusters": 3}, "input": {"id": "id", "truth": "truth"}}
KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, 4),
    "dask, with empty parts": lambda frame: (lambda d: d[d.id > 0])(
        dd.from_pandas(pd.concat([frame.assign(id=0), frame], ignore_index=True), 6)
    ),
}


def mixed(n=600):
    frame = blobs(n)
    frame.loc[::50, "a"] = np.nan
    return frame.assign(plan=np.random.default_rng(1).choice(["basic", "plus", "NA"], n), vip=frame.b > 11)


def left_on_disk():
    return sorted(str(path) for path in Path().rglob("*") if path != Path("tmp"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_gives_what_its_file_gives_and_leaves_nothing(covey, kind):
    result = api.run(KINDS[kind](mixed()), **THREE)
    assert (left_on_disk(), result.path) == ([], None)
    mixed().to_parquet("data.parquet")
    covey("run", write_job(input={"path": "data.parquet", **THREE["input"]}, cluster=THREE["cluster"]))
    labels, stored = result.labels(), Stored.current()
    pd.testing.assert_frame_equal(labels.drop(columns="name"), stored.labels.to_pandas())
    pd.testing.assert_frame_equal(
        result.clusters, pd.read_csv(f"{stored.url}/clusters.csv", keep_default_na=False, na_values=[""])
    )
    assert labels["name"].equals(labels.cluster.map(result.clusters.set_index("cluster")["name"]))
    predicted = result.model.predict(KINDS[kind](mixed()))
    predicted = predicted.compute() if "dask" in kind else predicted
    assert predicted[["cluster", "name"]].values.tolist() == labels[["cluster", "name"]].values.tolist()


def test_every_way_to_give_a_job():
    Path("jobs").mkdir()
    blobs().to_csv("jobs/2027-01-01.csv", index=False)
    source = {"path": "{run_date}.csv", **THREE["input"]}
    job = write_job("jobs/nightly", input=source, cluster={"algorithm": "kmeans", "n_clusters": 2, "n_init": 2})
    first = api.run(Path(job), run_date="2027-01-01", cluster={"n_clusters": np.int64(3)})
    assert (first.path, first.manifest["settings"]["n_init"]) == (Stored.current("jobs/out").url, 2)
    values = THREE | {"input": source | {"path": "jobs/2027-01-01.csv"}}
    before = left_on_disk()
    for result in (
        api.run(values),
        api.run(api.Job(**values)),
        api.run(**values),
        api.run(Path("jobs/2027-01-01.csv"), **THREE),
        api.run(job, input=blobs(), output=None, cluster={"algorithm": "birch", "n_clusters": 3}),
        api.run(blobs().set_index("id"), **THREE),
    ):
        assert (result.metrics["external"]["ari"], result.labels().id.iloc[0]) == (1, 1000)
    assert "Memory: needs about" in api.plan(blobs())
    assert left_on_disk() == before
    assert api.run(blobs()[["a", "b", "c"]].to_numpy()).metrics["n_clusters"] == 3


def test_labels_keep_the_index_large_ids_and_dropped_rows(bucket):
    frame = mixed().set_axis(np.arange(600)[::-1] // 2)
    frame["id"] = pd.array([None, *range(2**60, 2**60 + 599)], "Int64")
    keys = {"prepare": {"missing": "drop"}, "compute": {"block_rows": 30}, "names": {0: "Lapsed"}}
    result = api.run(frame, **THREE, **keys, output=f"{bucket}/out")
    labels, model = result.labels(), api.load_model(f"{bucket}/out")
    assert labels.id.equals(frame.id)
    assert labels.cluster.isna().equals(frame.a.isna()) and set(labels.name[labels.cluster == 0]) == {"Lapsed"}
    lazy = result.labels(lazy=True)
    assert (lazy.npartitions, list(lazy.dtypes)) == (20, list(lazy.compute().dtypes))
    assert lazy.compute().cluster.tolist() == labels.cluster.tolist()
    pd.testing.assert_frame_equal(model.predict(frame), labels.drop(columns=["row", "id"]))
    x = model.transform(frame)
    np.testing.assert_array_equal(np.isnan(x).all(axis=1), frame.a.isna())
    parts = dd.from_pandas(frame.reset_index(drop=True), 3)
    np.testing.assert_array_equal(model.transform(parts).compute(), x)
    assert model.predict(frame[:0]).shape == (0, 4)
    assert model.predict(frame[1:2].rename(columns=str.upper)).cluster.tolist() == labels.cluster[1:2].tolist()


@pytest.mark.parametrize("output", sorted(ROOT.glob("tests/fixtures/format-*/*/")), ids=lambda path: path.name)
def test_stored_runs_predict_their_own_labels(output):
    rows, model = pd.read_csv(output.parent / "rows.csv"), api.load_model(output)
    np.testing.assert_array_equal(model.predict(rows).cluster, Stored.current(output).clusters)
    lazy = model.predict(dd.from_pandas(rows, 2))
    assert list(lazy.dtypes) == list(lazy.compute().dtypes)


def test_mistakes_are_named():
    frame = blobs()
    model = api.run(frame, **THREE).model
    for message, call in {
        'Did you mean "cluster"': lambda: api.run(frame, clustre={}),
        "has no rows": lambda: api.run(frame[:0]),
        'two columns named "a"': lambda: api.run(frame[["a", "a"]]),
        "Give a date": lambda: api.run(frame, run_date="yesterday"),
        "not a int": lambda: api.run(3),
        "input is required": api.run,
        'no column "b"': lambda: model.predict(frame.drop(columns="b")),
        "row 0: column .b. holds .x.": lambda: model.predict(frame.assign(b="x")),
        "neither a finished run": lambda: api.load_model("nowhere"),
    }.items():
        with pytest.raises(api.InputError, match=message):
            call()
    with pytest.raises(api.ChecksFailedError, match='"c" is missing in every row'):
        model.predict(frame.assign(c=np.nan))
    assert len(model.predict(frame.assign(c=np.nan), allow_drift=True)) == 600
    with pytest.raises(api.ChecksFailedError, match="min_rows") as failed:
        api.run(frame, checks={"min_rows": 601}, name='a"b')
    assert len(failed.value.result.labels()) == 600
    assert failed.value.result._repr_html_().count('"') == 6
    assert "Check failed" in repr(failed.value.result)
    assert left_on_disk() == []


def test_a_dask_frame_on_the_users_cluster(on_workers, _worker_processes):
    with on_workers():
        held = _worker_processes.persist(dd.from_pandas(blobs(), 3))
        result = api.run(held, **THREE)
    assert (result.metrics["external"]["ari"], _worker_processes.status) == (1, "running")


def test_stages_repeat_and_one_value_feeds_two_fits():
    blobs().to_csv("data.csv", index=False)
    value = sequence.start(load_job(write_job(features={"extract": {"n_components": 2}})), date(2027, 1, 1))
    for stage in (sequence.ingest, sequence.prepare, sequence.select, sequence.extract):
        stage(value)
        value = stage(value)
        with pytest.raises(dataclasses.FrozenInstanceError):
            value.run = None
    three, two = (sequence.cluster(each) for each in (value, with_cluster(value, {"n_clusters": 2})))
    evaluated = [sequence.evaluate(fitted) for fitted in (three, three, two)]
    assert evaluated[0].metrics == evaluated[1].metrics
    published = [sequence.publish(evaluated[i]) for i in (1, 1, 2)]
    assert [run.metrics["n_clusters"] for run in published] == [3, 3, 2]
    assert Stored.current().url == published[2].folder
    del value, three, two, evaluated
    gc.collect()
    assert not list(Path("tmp").iterdir())
    assert [Stored(str(run)).is_whole() for run in Path("out/runs").iterdir()] == [True, True]


def test_two_jobs_at_once_keep_their_own_threads_and_leave_the_settings_alone():
    blobs().to_csv("data.csv", index=False)

    def settings():
        return repr(dask.config.config), [each["num_threads"] for each in threadpoolctl.threadpool_info()]

    api.run("data.csv")
    before, meeting = settings(), threading.Barrier(2, timeout=120)

    def run(workers):
        seen = set()

        def call(stage, value, **options):
            with getattr(value, "run", value).workspace.active():
                meeting.wait()
                seen.add((runtime().threads, dask.config.get("num_workers", None)))
            return stage(value, **options)

        job = load_job(write_job(f"job{workers}", output=f"out{workers}", compute={"workers": workers}))
        sequence.execute(sequence.start(job, date(2027, 1, 1)), call)
        return seen

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, (1, 3))) == [{(1, None)}, {(3, None)}]
    assert settings() == before


def test_files_of_the_working_folder_are_never_imported():
    blobs().to_csv("data.csv", index=False)
    trap = "open('imported', 'w')\n"
    Path("pipelines").mkdir()
    Path("pipelines/__init__.py").write_text(trap)
    Path("clustering.py").write_text(trap)
    job = write_job(compute={"scheduler": "processes", "workers": 1})
    subprocess.run([*COVEY, "run", job], check=True)
    Path("script.py").write_text("import covey\nprint('once', covey.run('job.yaml').metrics['n_clusters'])\n")
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "once 3\n"
    assert not Path("imported").exists()


def test_only_faults_that_pass_are_worth_a_retry():
    with pytest.raises(api.InputError) as away:
        probe("s3://bucket/key")  # nothing listens at the tests' endpoint
    assert is_passing(away.value)
    for error, passing in (
        (ConnectionResetError(), True),
        (PermissionError(), False),
        (OSError(28, ""), False),
    ):
        with pytest.raises(StorageError) as failed, explained("s3://bucket", "write", StorageError):
            raise error
        assert is_passing(failed.value) is passing


FLOW = """
import covey
from covey import tasks
from covey.runs import labels
from prefect import flow

faults, write = [ConnectionResetError("away")], labels.write_whole

def write_whole(*args):
    if faults:
        raise faults.pop()
    write(*args)

labels.write_whole = write_whole

@flow
def own():
    bad = tasks.ingest("missing.csv", return_state=True)
    assert isinstance(bad.result(raise_on_failure=False), covey.InputError)
    prepared = tasks.prepare.submit(tasks.ingest("job.yaml"))
    return tasks.publish(tasks.evaluate(tasks.cluster(prepared)))

print(own().path)
"""


@pytest.mark.slow
def test_a_task_retries_a_passing_fault_and_no_other():
    blobs().to_csv("data.csv", index=False)
    write_job()
    env = os.environ | {"PREFECT_SERVER_EPHEMERAL_ENABLED": "true"}
    done = subprocess.run([sys.executable, "-c", FLOW], env=env, capture_output=True, text=True, check=False)
    assert done.stdout.strip() == Stored.current().url, done.stderr
    assert [("evaluate" in line) for line in done.stderr.splitlines() if "Retry 1/3" in line] == [True]
    assert len(list(Path("out/runs").iterdir())) == 1
