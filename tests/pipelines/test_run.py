import contextlib
import csv
import json
import os
import pty
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import s3fs
import yaml
from scipy.spatial.distance import cdist
from sklearn import metrics as reference

from clustering.registry import ALGORITHMS
from covey.stages import memory
from tests.pipelines.support import COVEY, ROOT, Stored, blobs, running, write_job

ari = reference.adjusted_rand_score


@pytest.fixture
def data():
    frame = blobs()
    frame.to_csv("data.csv", index=False)
    return frame


def test_a_run_writes_the_whole_contract_and_its_scores_are_right(covey, data):
    printed = covey("run", write_job())
    run = Stored.current()
    assert run.is_whole()
    assert run.labels.schema.names == ["row", "id", "cluster", "distance", "margin"]
    assert run.labels.schema.types[:3] == [pa.int64(), pa.int64(), pa.int32()]
    assert (run.labels["row"].to_pylist(), run.labels["id"].to_pylist()) == (list(range(600)), list(data.id))
    x = data[["a", "b", "c"]].to_numpy()
    x = (x - x.mean(0)) / x.std(0)
    gaps = np.sort(cdist(x, [x[run.clusters == j].mean(0) for j in range(3)]))
    np.testing.assert_allclose(run.labels["distance"], gaps[:, 0], rtol=1e-6)
    np.testing.assert_allclose(run.labels["margin"], 1 - gaps[:, 0] / gaps[:, 1], rtol=1e-6)
    metrics = run.metrics
    assert (metrics["n_rows"], metrics["n_clusters"], metrics["verdict"], metrics["external"]["ari"]) == (
        600,
        3,
        "clear",
        1,
    )
    assert metrics["internal"]["sse"] == pytest.approx((gaps[:, 0] ** 2).sum())
    for name in ("silhouette", "davies_bouldin", "calinski_harabasz"):
        assert metrics["internal"][name] == pytest.approx(
            getattr(reference, f"{name}_score")(x, run.clusters), 1e-5
        )
    lines = pd.read_csv(f"{run.url}/clusters.csv")
    np.testing.assert_allclose(lines.a_median, data.a.groupby(run.clusters).median())
    assert covey("show", "out").out == covey("show", run.url).out == printed.out
    assert json.loads(covey("show", "out", "--json").out)["n_rows"] == 600
    assert sorted(path.name for path in Path("out").iterdir()) == ["current.json", "runs"]
    assert not list(Path("tmp").iterdir())


def test_a_terminal_shows_progress_and_the_penguins_are_clear():
    ours, theirs = pty.openpty()
    command = [*COVEY, "run", ROOT / "configs/penguins.yaml", "-o", "out"]
    shown = b""
    with running(command, {"TERM": "xterm"}, stderr=theirs) as process:
        os.close(theirs)
        with open(ours, "rb", 0) as terminal, contextlib.suppress(OSError):  # raised once the command has left
            while fresh := terminal.read(4096):
                shown += fresh
        assert process.wait() == 0
    assert re.search(rb"evaluate.*pass 1, block 1 of 1", shown)
    assert Stored.current().metrics["verdict"] == "clear"


def test_a_data_file_alone_is_enough(covey, data):
    data.drop(columns="truth").assign(version=3).to_csv("shoppers.csv", index=False)
    assert "id: left out" in covey("run", "shoppers.csv").err
    run = Stored.current("shoppers-clusters")
    assert ari(run.clusters, data.truth) == 1
    assert list(yaml.safe_load(run.text("job.resolved.yaml"))["columns"]) == ["a", "b", "c"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_fits_repeats_and_labels_from_its_stored_model(covey, data, algorithm):
    covey(
        "run",
        write_job(
            cluster={"algorithm": algorithm}
            | ({"n_clusters": {"max": 6}} if ALGORITHMS[algorithm].spec.count_field else {})
        ),
    )
    run = Stored.current()
    assert ari(run.clusters, data.truth) > 0.8
    assert run.manifest["notes"] == []
    assert "could not be drawn" not in run.text("report.html")
    covey("run", f"{run.url}/job.resolved.yaml", "-o", "again")
    covey("predict", "out", "data.csv", "-o", "labelled")
    assert Stored.current("again").labels == run.labels == Stored.current("labelled").labels


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_example_meets_its_own_checks(covey, path):
    covey("run", path, "-o", "out")
    assert Stored.current().metrics["checks"]


def test_rings_defeat_kmeans_and_not_dbscan(covey):
    covey("run", ROOT / "configs/rings.yaml", "-o", "out")
    dbscan, kmeans = Stored.current().metrics["comparison"]
    assert (dbscan["published"], kmeans["published"]) == (True, False)
    assert dbscan["external"]["ari"] > 0.9 > 0.5 > kmeans["external"]["ari"]


def test_the_first_entry_is_published_unless_a_score_is_named(covey, data):
    job = write_job(cluster=[{"n_clusters": 2}, {"algorithm": "birch", "n_clusters": 3}])
    covey("run", job)
    assert Stored.current().metrics["n_clusters"] == 2
    covey("run", job, "--set", "choose_by=davies_bouldin")
    assert Stored.current().metrics["algorithm"]["name"] == "birch"


def test_a_plan_is_a_job_that_gives_the_same_labels(covey, data):
    data.assign(kind=np.where(data.truth == 1, "x", "y"), flag=data.a > 5, twin=data.a + data.b / 9).to_csv(
        "data.csv", index=False
    )
    plan = covey(
        "plan", write_job(features={"select": {"max_correlation": 0.9}, "extract": {"n_components": 2}})
    ).out
    assert "Memory: needs about" in plan
    assert not Path("out").exists()
    Path("planned.yaml").write_text(plan)
    covey("run", "job.yaml")
    covey("run", "planned.yaml", "-o", "planned")
    assert Stored.current().labels == Stored.current("planned").labels
    features = Stored.current().manifest["features"]
    assert (len(features["components"]), bool(features["dropped"])) == (2, True)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_job_with_every_type_and_key(covey, data, suffix):
    frame = data.assign(
        carrier=pd.Categorical(np.array(["UA", "AA", "n.a."])[data.truth]),
        when=pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(data.id, "h"),
        miles=10.0 ** (1 + data.truth),
        cabin=np.array(["economy", "business", "first"])[data.truth],
        weekend=data.id % 7 == 0,
        diverted=np.where(data.truth == 2, "diverted", "landed"),
        passengers=1 + data.id % 3,
    )
    columns = {
        "a": "interval",
        "miles": {"type": "ratio", "weight": 2},
        "carrier": "nominal",
        "cabin": {"type": "ordinal", "order": ["economy", "business", "first"]},
        "weekend": "binary",
        "diverted": {"type": "asymmetric_binary", "positive": "diverted"},
    }
    if suffix == "parquet":
        frame["embedding"], columns["embedding"] = list(data[["b", "c"]].to_numpy()), "vector"
    getattr(frame, f"to_{suffix}")(f"flights.{suffix}", index=False)
    source = {
        "path": f"flights.{suffix}",
        "id": ["when", "carrier", "id"],
        "weight": "passengers",
        "truth": "truth",
    }
    job = write_job(
        input=source | {"null_values": ["n.a."]},
        columns=columns,
        describe=["b", "when"],
        prepare={"scale": "zscore", "missing": "impute"},
        features={"select": {"max_correlation": 0.95}, "extract": {"method": "pca", "n_components": 0.95}},
        names={0: "Morning on time"},
        checks={"min_rows": 500, "min_silhouette": 0.1, "attempts": 3},
        keep_runs=30,
        compute={"scheduler": "threads", "workers": 2, "memory_limit": "2GB"},
        schedule={"cron": "0 3 * * *", "timezone": "America/New_York"},
    )
    for _ in range(2):
        covey("run", job)
    run = Stored.current()
    assert (run.metrics["external"]["ari"], run.metrics["identity"]["moved_share"], run.manifest["notes"]) == (
        1,
        0,
        [],
    )
    covey("run", f"{run.url}/job.resolved.yaml", "-o", "again")
    covey("predict", "out", f"flights.{suffix}", "-o", "labelled")
    assert Stored.current("again").labels == run.labels == Stored.current("labelled").labels


def test_dropped_rows_keep_their_place_and_their_id(covey, data):
    data.loc[[0, 17, 599], "b"] = np.nan
    data.to_csv("data.csv", index=False)
    covey(
        "run",
        write_job(
            prepare={"missing": "drop"},
            compute={"block_rows": 17},
            cluster={"algorithm": "kmedoids", "n_clusters": 3},
        ),
    )
    run = Stored.current()
    labels = run.labels.to_pandas()
    assert (list(labels.id), list(labels.row[labels.cluster.isna()])) == (list(data.id), [0, 17, 599])
    assert (run.manifest["rows"]["dropped"], run.metrics["external"]["ari"]) == (3, 1)
    for cluster in run.metrics["clusters"]:
        assert labels.distance[cluster["medoid"]["row"]] == 0
        for row in (cluster["medoid"], *cluster["typical"]):
            assert (labels.id[row["row"]], labels.cluster[row["row"]]) == (row["id"]["id"], cluster["cluster"])


def test_weights_count_as_repeats(covey, data):
    data["w"] = np.arange(600) % 3
    data.to_csv("data.csv", index=False)
    data.loc[data.index.repeat(data.w)].drop(columns="w").to_csv("repeated.csv", index=False)
    covey("run", write_job(), "--set", "input.weight=w")
    covey("run", "job.yaml", "--set", "input.path=repeated.csv", "-o", "repeated")
    assert Stored.current().metrics["internal"] == pytest.approx(
        Stored.current("repeated").metrics["internal"], 1e-5
    )


def test_labels_do_not_depend_on_scheduler_workers_or_memory(covey, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(60_000, 4)) + rng.normal(0, 2, (9, 4))[rng.integers(9, size=60_000)],
        columns=list("abcd"),
    )
    frame.to_parquet("data.parquet")
    job = write_job(input="data.parquet", cluster={"n_clusters": 9}, previous="none")

    def labels(*settings):
        covey("run", job, *(word for setting in settings for word in ("--set", setting)))
        return Stored.current().labels

    expected = labels()
    assert labels("compute.workers=1") == labels("compute={scheduler: processes, workers: 2}") == expected
    monkeypatch.setattr(memory, "_CACHE_SHARE", 0)
    assert labels("compute.workers=3") == expected
    Path("parts").mkdir()
    for i, part in enumerate(np.array_split(np.arange(60_000), 11)):
        frame.iloc[part].to_parquet(f"parts/{i}.parquet")
    assert ari(labels("input=parts")["cluster"], expected["cluster"]) >= 0.999


def test_from_s3_to_s3(covey, data, bucket):
    covey("run", write_job())
    data[:250].to_csv(f"{bucket}/in/date=2027-01-01/1.csv", index=False)
    data[250:].to_parquet(f"{bucket}/in/date=2027-01-01/2.parquet", index=False)
    for _ in range(3):
        covey(
            "run",
            "job.yaml",
            "-o",
            f"{bucket}/out",
            "--run-date",
            "2027-01-01",
            "--set",
            f"input.path={bucket}/in/date={{run_date}}/*",
            "--set",
            "keep_runs=2",
        )
    run = Stored.current(f"{bucket}/out")
    assert run.is_whole()
    np.testing.assert_array_equal(run.clusters, Stored.current().clusters)
    assert len(s3fs.S3FileSystem(skip_instance_cache=True).ls(f"{bucket}/out/runs")) == 2


@pytest.mark.parametrize("saved_as", ["plain", "named", "npy"])
def test_a_dissimilarity_matrix(covey, data, saved_as):
    matrix = cdist(*[data[["a", "b", "c"]][:90]] * 2)
    names = [f"p{i}" for i in range(90)]
    np.save("m.npy", matrix)
    pd.DataFrame(matrix, names, names).to_csv("m.csv", header=saved_as == "named", index=saved_as == "named")
    job = write_job(input={"path": "m.npy" if saved_as == "npy" else "m.csv", "kind": "dissimilarity"})
    covey("run", job)
    run = Stored.current()
    assert ari(run.clusters, data.truth[:90]) == 1
    assert run.metrics["internal"]["silhouette"] == pytest.approx(
        reference.silhouette_score(matrix, run.clusters, metric="precomputed")
    )
    np.save("new.npy", matrix[:5])
    pd.DataFrame(matrix[:5], names[:5], names)[names[::-1]].to_csv("new.csv")
    covey("predict", "out", "new.csv" if saved_as == "named" else "new.npy", "-o", "new")
    np.testing.assert_array_equal(Stored.current("new").clusters, run.clusters[:5])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ("0,1.5\n2.5,0\n", "is symmetric"),
        ("0,-1\n-1,0\n", "negative"),
        ("1,2.5\n2.5,1\n", "diagonal"),
        ("0,5,2\n5,0,3\n", "square"),
    ],
)
def test_a_bad_matrix(covey, matrix, message):
    Path("m.csv").write_text(matrix)
    assert message in covey("run", "m.csv", "--set", "input.kind=dissimilarity", status=2).err


def test_places_in_degrees_with_eps_in_metres(covey):
    # 0.001 degrees of longitude are 56 m at this latitude, and the first three rows straddle the date line.
    Path("data.csv").write_text("lat,lon\n60,179.9995\n60,-179.9995\n60,-179.9985\n60,-179.9970\n")
    covey(
        "run",
        write_job(
            input="data.csv",
            columns={"lat": "interval", "lon": "interval"},
            cluster={"algorithm": "dbscan", "metric": "haversine", "eps": 60, "min_samples": 3},
        ),
    )
    assert Stored.current().labels.select(["cluster", "role"]).to_pydict() == {
        "cluster": [0, 0, 0, -1],
        "role": ["border", "core", "border", "noise"],
    }


@pytest.mark.parametrize(("content", "k"), [("x\n5.5\n", 1), ("x\n1.5\n2.5\n9\n", 3), ("x\n1.5\n2.5\n9\n", 1)])
def test_the_smallest_shapes(covey, content, k):
    Path("data.csv").write_text(content)
    covey("run", write_job(input="data.csv", columns={"x": "interval"}, cluster={"n_clusters": k}))
    assert (len(set(Stored.current().clusters)), Stored.current().manifest["notes"]) == (k, [])


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (None, ["input.path=nothing.csv"], "no data file matches"),
        (None, ["input.id=idd"], 'no column "idd". Did you mean "id"'),
        (None, ["compute.memory_limit=50MB"], "the limit is 50 MB"),
        (None, ["input.path=s3://away/data.csv"], "Can't reach s3://away/data.csv"),
        (None, ["name=other"], 'runs of the job "job"'),
        (
            "id,truth,x\n" + "".join(f"{i},a,{i % 9}.5\n" for i in range(17)),
            ["cluster.n_clusters=10"],
            "is 10, but the input has only 9 distinct rows",
        ),
        ("id,truth,x\n1,a,2024-01-01\n2,a,2024-01-02\n3,a,2024-01-03\n", [], "No usable column"),
        ("id,truth,x\n1,a,5.5\n2,a,inf\n3,a,1\n", [], 'Row 1, column "x" is inf'),
        ("id,truth,x\n1,a,5.5\n2,a,\n3,a,1\n", ["prepare.missing=error"], 'column "x" is missing'),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(covey, data, content, settings, message):
    covey("run", write_job())
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    if content:
        Path("data.csv").write_text(content)
    error = covey(
        "run", "job.yaml", *(word for setting in settings for word in ("--set", setting)), status=2
    ).err
    assert message in error
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


def test_a_failed_check_tries_again_then_keeps_the_run_unpublished(covey, data):
    covey("run", write_job(checks={"min_silhouette": 0.5, "max_cluster_share": 0.5, "min_rows": 600}))
    first = Stored.current()
    error = covey("run", "job.yaml", "--set", "checks={min_cluster_size: 400, attempts: 3}", status=3).err
    assert "cluster_size.min is 1" in error
    assert Stored.current() == first
    kept = Stored(str(max(Path("out/runs").iterdir())))
    assert (kept.is_whole(), kept.manifest["attempts"], kept.manifest["checks_passed"]) == (True, 3, False)


def test_a_later_attempt_can_pass(covey):
    blobs(which=range(5)).to_csv("data.csv", index=False)
    weak = {"n_clusters": 5, "init": "random", "n_init": 1}
    attempts = []
    for seed in (0, 100, 200):
        covey(
            "run", write_job(cluster=weak, checks={"min_ari": 0.99, "attempts": 20}, seed=seed, previous="none")
        )
        attempts.append(Stored.current().manifest["attempts"])
    assert max(attempts) > 1


def test_all_noise_fails_a_default_check(covey, data):
    job = write_job(cluster={"algorithm": "dbscan", "eps": 1e-6}, prepare={"scale": "none"})
    assert "Every row is noise. Raise eps" in covey("run", job, status=3).err
    assert not Path("out/current.json").exists()


def test_text_from_the_data_is_no_formula_and_no_escape_code(covey, data):
    values = np.array(["=HYPERLINK(1)", "@SUM(A1)", "[red]\x1b[2J"])
    data.assign(**{"=kind": values[data.truth]}).to_csv("data.csv", index=False)
    printed = covey("run", write_job(names={0: "+1[/bold]\x1b[2J"}))
    assert "\x1b" not in printed.out + printed.err
    assert "+1[/bold]" in printed.out
    cells = [cell for row in csv.reader(Stored.current().text("clusters.csv").splitlines()) for cell in row]
    assert "'=HYPERLINK(1)" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
