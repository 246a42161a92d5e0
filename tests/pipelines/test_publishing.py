"""Trials, backfills, rollbacks and `keep_runs`."""

import json
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest

import covey as api
from covey.job.loading import load_job
from covey.runs.history import Entry, history
from covey.runs.pruning import expired
from covey.stages.sequence import execute, start
from tests.pipelines.support import Stored, blobs, write_job


@pytest.fixture(autouse=True)
def _data(_isolated):
    blobs(200).to_csv("data.csv", index=False)


def statuses():
    return [(run.run_date[-2:], run.status) for run in history(str(Path("out").absolute()))]


def test_a_trial_changes_nothing_else(covey):
    covey("run", write_job(keep_runs=1, names={2: "VIP"}))
    Path("out/unfinished.fit").write_text("of an interrupted run")

    def files():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    before, first = files(), Stored.current()
    assert "is a trial" in covey("run", "job.yaml", "-k", 2, "--trial").err
    trial = Stored(str(max(Path("out/runs").iterdir())))
    assert {path: data for path, data in files().items() if not path.is_relative_to(trial.url)} == before
    assert (trial.is_whole(), trial.manifest["status"], trial.metrics["n_clusters"]) == (True, "trial", 2)
    labels, result = first.labels, api.run("job.yaml")
    assert (Stored.current().labels["cluster"], result.model.names[2]) == (labels["cluster"], "VIP")


def test_a_range_is_backfilled_past_a_missing_date_and_kept(covey):
    for day in (1, 2, 4, 9):
        blobs(200, day).to_csv(f"2026-01-0{day}.csv", index=False)
    covey(
        "run", write_job(input={"path": "{run_date}.csv", "id": "id"}, keep_runs=1), "--run-date", "2026-01-09"
    )
    error = covey("run", "job.yaml", "--run-date", "2026-01-01..2026-01-04", status=2).err
    assert "1 of 4 dates failed: 2026-01-03." in error
    assert statuses() == [("09", "current"), ("04", "backfill"), ("02", "backfill"), ("01", "backfill")]
    lines = covey("history", "out").out.splitlines()
    assert lines[1].split()[1:6] == ["2026-01-09", "current", "kmeans", "200", "3"]
    assert [run["status"] for run in json.loads(covey("history", "out", "--json").out)][:2] == [
        "current",
        "backfill",
    ]


def test_after_a_rollback_the_good_run_is_kept_and_the_rejected_one_goes(covey):
    write_job(keep_runs=2)
    covey("run", "job.yaml", "--run-date", "2026-01-01..2026-01-02")
    covey("run", "job.yaml", "--run-date", "2026-01-03", "--set", "checks.min_rows=999", status=3)
    failed, _, good = sorted(Path("out/runs").iterdir(), reverse=True)
    assert "failed its checks" in covey("rollback", "out", failed.name, status=2).err
    assert "has no run" in covey("rollback", "out", "2026-02-02", status=2).err
    covey("rollback", "out", good)
    assert statuses() == [("03", "failed"), ("02", "rolled back"), ("01", "current")]
    covey("run", "job.yaml", "--run-date", "2026-01-04")
    assert statuses() == [("04", "current"), ("03", "failed"), ("01", "replaced")]
    assert Stored.current().manifest["previous"].endswith(good.name)


def test_a_run_that_may_be_about_to_become_current_is_never_pruned():
    current = Entry("2", "", "", "10:00", "10:05", "current", {})
    later, overtaken = (replace(current, run_id=id_, status="rolled back") for id_ in "31")
    assert expired([later, current, overtaken], 1) == []


def test_a_run_that_is_overtaken_as_it_ends_says_so(monkeypatch):
    from covey.runs.output import Output

    job, publish = load_job(write_job()), Output.publish
    later = "20260109-20260109T000000000000-0000"

    def overtaken(output, *run):
        publish(output, later, *run[1:])
        return publish(output, *run)

    monkeypatch.setattr(Output, "publish", overtaken)
    manifest = Stored(execute(start(job, date(2026, 1, 1))).folder).manifest
    assert (manifest["status"], manifest["current_before"]) == ("backfill", later)


@pytest.mark.parametrize(
    ("dates", "words"),
    [
        (str(date.today() + timedelta(365)), "is in the future"),
        (f"{date.today()}..{date.today() + timedelta(30)}", "is in the future"),
        ("2026-01-05..2026-01-01", "starts with its earlier date"),
        ("2026-13-01", "Give a date"),
    ],
)
def test_a_mistyped_date_is_refused(covey, dates, words):
    assert words in covey("run", write_job(), "--run-date", dates, status=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "url",
    ["ftp://me:hunter2@127.0.0.1/d.csv", "s3://KEY:hun/ter2@b/d.csv", "http://127.0.0.1/d.csv?sig=hunter2"],
)
def test_a_refused_url_is_not_shown_with_its_secret(covey, url):
    for command in (["run", url], ["run", write_job(input=url)], ["show", url], ["history", url]):
        error = covey(*command, status=2).err
        assert "password or token" in error
        assert "ter2" not in error
    with pytest.raises(api.InputError) as refused:
        api.run(url)
    assert "ter2" not in str(refused.value)
