"""`algorithm: auto` in a job: the choice, its account, and what a refit keeps."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari

import covey
from benchmarks.graph import embeddings
from covey.runs.models import read_model
from tests.pipelines.support import ROOT, Stored, blobs


def run(frame, **keys):
    return covey.run(frame.drop(columns=["id", "truth"], errors="ignore"), **keys).metrics


def chosen(metrics):
    return metrics["algorithm"]["name"], metrics["n_clusters"], metrics["choice_of_algorithm"]["kept"]


def moons():
    x, truth = datasets.make_moons(400, noise=0.05, random_state=0)
    return pd.DataFrame(x, columns=["x", "y"]).assign(truth=truth)


def test_the_resolved_job_names_the_winner_and_repeats_it(tmp_path):
    data = moons()
    data.drop(columns="truth").to_csv(path := tmp_path / "moons.csv", index=False)
    metrics = covey.run(str(path), output=str(tmp_path / "out")).metrics
    first = Stored.current(tmp_path / "out")
    assert ari(data.truth, first.clusters) == 1
    assert (metrics["verdict"], metrics["choice_of_algorithm"]["kind"]) == ("clear", "groups")
    settings = yaml.safe_load(first.text("job.resolved.yaml"))["cluster"]
    assert settings == metrics["choice_of_algorithm"]["candidates"][0]["settings"]
    assert settings["algorithm"] == metrics["algorithm"]["name"] == "agglomerative"
    covey.run(f"{first.url}/job.resolved.yaml", output=str(tmp_path / "again"))
    assert Stored.current(tmp_path / "again").labels == first.labels


def test_a_refit_keeps_its_choice_until_the_rows_reject_it(tmp_path):
    out = str(tmp_path / "out")
    assert chosen(run(blobs(), output=out)) == ("kmeans", 3, False)
    assert chosen(run(blobs(seed=1), output=out)) == ("kmeans", 3, True)
    grown = run(blobs(seed=2, which=(0, 1, 2, 3)), output=out)
    assert chosen(grown) == ("kmeans", 4, False)
    assert (
        "clearly reject the previous run's kmeans with 3 clusters" in grown["choice_of_algorithm"]["sentence"]
    )
    assert chosen(run(blobs(seed=2, which=(0, 1, 2, 3)), output=out, cluster={"n_clusters": 2}))[1:] == (
        2,
        False,
    )


def test_a_choice_that_was_not_automatic_stays_while_the_rows_do(tmp_path):
    out, stated = str(tmp_path / "out"), {"algorithm": "kmeans", "n_clusters": 5}
    run(moons(), output=out, cluster=stated)
    before = Stored.current(out).clusters
    for _ in range(2):
        assert chosen(run(moons(), output=out)) == ("kmeans", 5, True)
        np.testing.assert_array_equal(Stored.current(out).clusters, before)
    assert chosen(run(moons(), output=out, previous="none")) == ("agglomerative", 2, False)


def test_the_settings_of_kmeans_need_no_algorithm():
    metrics = run(moons(), cluster={"n_clusters": 2, "n_init": 3})
    assert (metrics["algorithm"]["name"], metrics["choice_of_algorithm"]) == ("kmeans", None)
    with pytest.raises(covey.InputError, match="n_init"):
        run(moons(), cluster={"algorithm": "auto", "n_init": 3})


def test_k_from_a_range_or_by_a_rule():
    assert 4 <= run(blobs(), cluster={"n_clusters": {"min": 4, "max": 6}})["n_clusters"] <= 6
    metrics = run(blobs(), cluster={"n_clusters": {"max": 5, "by": "bic"}})
    assert (metrics["algorithm"]["name"], metrics["n_clusters"]) == ("gaussian_mixture", 3)
    assert metrics["choice_of_k"]["by"] == "bic"
    assert sum(metrics["choice_of_k"]["shares"]["3"]) == pytest.approx(1)
    with pytest.raises(covey.InputError, match="needs a likelihood"):
        run(blobs(), cluster={"algorithm": "kmeans", "n_clusters": {"by": "bic"}})


@pytest.mark.parametrize("algorithm", ["kmeans", "gaussian_mixture", "hdbscan"])
def test_an_output_of_format_1_keeps_its_clusters(algorithm, tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/format-1" / algorithm, out := tmp_path / "old")
    before, model = Stored.current(out), covey.load_model(str(out))
    rows, columns = str(ROOT / "tests/fixtures/format-1/rows.csv"), model_columns(before)
    refit = covey.run(rows, name=before.manifest["job"], columns=columns, output=str(out))
    assert chosen(refit.metrics) == (algorithm, before.metrics["n_clusters"], True)
    assert refit.labels()["cluster"].tolist() == model.predict(pd.read_csv(rows))["cluster"].tolist()


def model_columns(stored):
    return read_model(stored.url).preparation.column_settings


def test_a_table_of_many_categories_is_no_vector():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"kind{j}": rng.choice(list("abcdefghijkl"), 600) for j in range(12)})
    metrics = run(frame)
    assert (metrics["algorithm"]["name"], metrics["choice_of_algorithm"]["kind"]) == ("kmeans", "segments")


def test_many_plain_clusters_of_a_graph_are_stable():
    x = embeddings(6_000, 200, 60)[0]
    metrics = covey.run(x, cluster={"algorithm": "leiden", "metric": "cosine"}).metrics
    assert (metrics["n_clusters"], metrics["stability"]["mean"] > 0.8) == (60, True)


def test_heavy_tallies_give_the_same_scores(monkeypatch):
    x, keys = embeddings(3_000, 40, 6)[0], {"cluster": {"algorithm": "kmeans", "n_clusters": 6}}
    usual = covey.run(x, compute={"block_rows": 200}, **keys)
    monkeypatch.setattr("covey.stages.labelling._HEAVY_TALLY", 0)
    heavy = covey.run(x, compute={"block_rows": 200}, **keys)
    assert heavy.metrics["internal"] == pytest.approx(usual.metrics["internal"])
    assert heavy.manifest["notes"] == usual.manifest["notes"]


def test_customers_with_a_single_order_are_no_natural_kind():
    log = pd.read_csv(
        ROOT / "configs/data/cdnow.txt.xz",
        sep=r"\s+",
        parse_dates=["day"],
        header=0,
        names=["customer", "day", "cds", "dollars"],
    )
    customers = log.groupby("customer").agg(
        last=("day", "max"), frequency=("day", "size"), money=("dollars", "sum")
    )
    customers.insert(0, "recency", (log.day.max() - customers.pop("last")).dt.days)
    result = covey.run(customers.reset_index(drop=True))
    assert result.metrics["choice_of_algorithm"]["kind"] == "segments"
    assert result.labels()["cluster"].value_counts(normalize=True).between(0.03, 0.65).all()
