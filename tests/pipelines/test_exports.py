"""Exports to files and Delta tables."""

import csv
import datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake

from covey.errors import InputError
from covey.job.export import Export
from covey.job.loading import build_job
from covey.runs.exports import check_targets
from tests.pipelines.support import Stored, blobs, write_job
from tests.pipelines.tables import read, saved

TEXTS = ["=1+1", " @SUM(A1)", 'plain, "quoted"']


@pytest.fixture
def data():
    frame = blobs(90).assign(name=TEXTS * 30, distance=-1.5, phone=[f"+49{i:04d}" for i in range(90)])
    frame.rename(columns={"phone": "=phone"}).to_csv("data.csv", index=False)
    return frame


def exported_dates():
    return set(pq.read_table("bi/s.parquet")["run_date"].to_pylist())


def test_each_format_holds_the_labels_and_the_columns_asked_for(covey, data, bucket):
    columns = ["name", "distance", "=phone", "id"]
    targets = [{"path": "bi/s.csv"}, {"path": "bi/s.parquet"}, {"path": f"{bucket}/s.parquet"}]
    targets += [{"path": path, "format": "delta"} for path in ("bi/delta", f"{bucket}/delta")]
    export = [target | {"columns": columns} for target in targets]
    covey(
        "run",
        write_job(export=export, columns=dict.fromkeys("abc", "interval"), names={0: "-VIP"}),
        "--run-date",
        "2026-01-01",
    )
    covey("export", "out")
    run, found = Stored.current(), read("bi/s.parquet")
    assert list(found) == [
        "id",
        "cluster",
        "cluster_name",
        "distance",
        "margin",
        "run_date",
        "name",
        "input_distance",
        "=phone",
    ]
    assert (found["id"], found["cluster"]) == (data["id"].tolist(), run.clusters.tolist())
    assert (found["=phone"], found["input_distance"]) == (data["phone"].tolist(), [-1.5] * 90)
    assert all(read(target["path"]) == found for target in targets[2:])
    rows = list(csv.DictReader(Path("bi/s.csv").read_text().splitlines()))
    assert [row["name"] for row in rows[:3]] == ["'=1+1", "'@SUM(A1)", TEXTS[2]]
    assert (rows[0]["'=phone"], rows[0]["input_distance"], rows[0]["run_date"]) == (
        "'+490000",
        "-1.5",
        "2026-01-01",
    )
    assert "'-VIP" in {row["cluster_name"] for row in rows}
    assert DeltaTable("bi/delta").version() == 1
    assert "export" not in yaml.safe_load(run.text("job.resolved.yaml"))


@pytest.mark.usefixtures("data")
def test_only_the_current_run_is_exported(covey):
    job, first = (
        write_job(export="bi/s.parquet", columns=dict.fromkeys("abc", "interval")),
        {datetime.date(2026, 1, 2)},
    )
    covey("run", job, "--run-date", "2026-01-02")
    covey("run", job, "--run-date", "2026-01-01")
    covey("run", job, "--run-date", "2026-01-03", "--trial")
    covey("run", job, "--run-date", "2026-01-04", "--set", "checks.min_rows=1000", status=3)
    assert exported_dates() == first
    covey("rollback", "out", "2026-01-01")
    assert exported_dates() == {datetime.date(2026, 1, 1)}


@pytest.mark.usefixtures("data")
def test_a_failed_export_is_repeated_without_a_refit(covey):
    saved("in the way", "crm")
    job = write_job(export=["crm/s.csv", "bi/s.parquet"], columns=dict.fromkeys("abc", "interval"))
    said = covey("run", job, status=1).err
    assert "crm/s.csv failed" in said and "is published" in said and "covey export" in said
    assert exported_dates() == {datetime.date.today()}
    Path("crm").unlink()
    covey("export", job)
    assert len(read("crm/s.csv")["id"]) == 90
    covey("run", job)
    assert Stored.current().manifest["reused_fit"]


@pytest.mark.parametrize("path", ["in", "in/*.csv"])
def test_an_export_never_becomes_input(covey, path):
    assert "within input.path" in covey("run", write_job(input=path, export="in/s.csv"), status=2).err


def test_what_covey_did_not_make_is_never_replaced(data):
    write_deltalake("theirs", data)
    saved("x", "folder/notes.txt")
    saved("0" * 64, ".edited.csv.covey")
    places = {"data.csv": "csv", saved("a", "edited.csv"): "csv", "theirs": "delta", "folder": "delta"}
    for path, format_ in [*places.items(), ("data.csv", "delta"), ("folder", "parquet")]:
        with pytest.raises(InputError, match="covey didn't write it"):
            check_targets([Export(path=str(Path(path).absolute()), format=format_)])


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"path": "s.xlsx"}, "set format"),
        ({"database": "sqlite:///a.db"}, "database and table"),
        ({"path": "s-{run_date}.csv"}, "one place"),
        ({"database": "postgresql://me:hunter2@host/db", "table": "t"}, "env:NAME"),
    ],
)
def test_a_faulty_export_is_refused(target, message):
    with pytest.raises(InputError, match=message) as caught:
        build_job({"input": "a.csv", "export": [target]}, (), "job", Path.cwd())
    assert "hunter2" not in str(caught.value)
