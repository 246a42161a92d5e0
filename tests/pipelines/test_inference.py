"""A job with no `columns`, on tables as they come."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import adjusted_rand_score

import covey
from tests.pipelines.support import ROOT, Stored

KMEANS = {"algorithm": "kmeans", "n_clusters": 3}


def untidy(n=600):
    random, truth = np.random.default_rng(0), np.arange(n) % 3
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{i:04}" for i in range(n)],
            "store_id": random.integers(1000, 1040, n),
            "spend": random.lognormal(2 + 2 * truth, 0.3),
            "age": random.normal(30 + 15 * truth, 2),
            "lat": random.normal(48 + truth, 0.1),
            "lon": random.normal(2, 0.1, n),
            "town": np.array(["Orléans", "Paris", "Amiens"])[truth],
        }
    )
    frame.loc[::25, "age"], frame.loc[7, "spend"] = -999, 1e15
    return frame, truth


def test_an_untidy_table_is_explained_repeated_and_kept(tmp_path):
    frame, truth = untidy()
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    result = covey.run(path, cluster=KMEANS, output=str(tmp_path / "out"))
    labels, run = result.labels(), Stored.current(tmp_path / "out")
    assert adjusted_rand_score(truth, labels["cluster"]) > 0.99
    assert labels["customer_id"].tolist() == frame["customer_id"].tolist()
    notes = " ".join(run.manifest["notes"])
    assert "-999 in 24 rows" in notes
    assert "wild values in 1 row" in notes

    resolved = yaml.safe_load(run.text("job.resolved.yaml"))
    assert [getattr(spec, "get", {"type": spec}.get)("type") for spec in resolved["columns"].values()] == [
        *("ratio", "interval", "latitude", "longitude")
    ]
    assert resolved["describe"] == ["town"]
    pd.testing.assert_frame_equal(covey.run(resolved | {"output": None}).labels(), labels)
    pd.testing.assert_frame_equal(
        covey.run(path, cluster=KMEANS, output=str(tmp_path / "out")).labels(), labels
    )
    assert (
        yaml.safe_load(Stored.current(tmp_path / "out").text("job.resolved.yaml"))["columns"]
        == resolved["columns"]
    )

    tomorrow = frame[:3].assign(spend=[0, -20, 400])
    assert result.model.predict(tomorrow)["cluster"].tolist() == labels["cluster"][:3].tolist()


def test_stated_columns_and_scales_are_taken_at_their_word():
    frame, _ = untidy()
    stated = covey.run(frame, cluster=KMEANS, columns={"spend": "interval", "age": "interval"})
    values = frame[["spend", "age"]].to_numpy()
    np.testing.assert_allclose(stated.model.transform(frame), (values - values.mean(0)) / values.std(0))
    raw = covey.run(frame[["spend", "lat", "lon"]], cluster=KMEANS, prepare={"scale": "none"})
    np.testing.assert_array_equal(raw.model.transform(frame), frame[["spend", "lat", "lon"]])


@pytest.mark.parametrize("algorithm", ["dbscan", "hdbscan", "optics", "grid"])
def test_density_methods_are_not_cut_by_a_category(algorithm):
    random, truth = np.random.default_rng(0), np.arange(1500) % 3
    frame = pd.DataFrame(random.normal(size=(1500, 2)) + 10 * truth[:, None], columns=["a", "b"])
    frame["plan"] = np.array(list("ABC"))[
        np.where(random.random(1500) < 0.5, truth, random.integers(0, 3, 1500))
    ]
    assert (
        adjusted_rand_score(truth, covey.run(frame, cluster={"algorithm": algorithm}).labels()["cluster"]) > 0.9
    )


@pytest.mark.parametrize(
    ("spelling", "query", "is_id"),
    [("N{}XA", None, True), ("{}@example.org", None, False), ("{}@example.org", "SELECT * FROM input", True)],
)
def test_a_first_column_of_codes_is_the_id_but_addresses_only_from_a_query(tmp_path, spelling, query, is_id):
    who = [spelling.format(i) for i in (0, *range(59))]
    pd.DataFrame({"who": who, "a": np.arange(60) % 3 + 0.5}).to_parquet(path := tmp_path / "rows.parquet")
    labels = covey.run(path, input={"query": query} if query else {}, cluster=KMEANS).labels()
    assert ("who" in labels) == is_id


def test_a_refit_of_a_released_output_keeps_its_columns(tmp_path):
    fixtures = ROOT / "tests/fixtures/format-1"
    shutil.copytree(fixtures / "kmeans", out := tmp_path / "out")
    before = covey.load_model(out).stored
    source = {"path": str(fixtures / "rows.csv"), "id": before.source["id"]}
    after = covey.run({"name": before.job, "input": source, "output": str(out), "cluster": KMEANS}).model.stored
    for name in ("a", "b", "c", "shop", "spend"):
        assert after.preparation.columns[name] == before.preparation.columns[name]


def test_codes_of_digits_and_letters_do_not_stop_a_run(tmp_path):
    codes = [str(10 + i % 7) if i % 9 else "CBG" for i in range(60)]
    pd.DataFrame({"a": np.arange(60) % 3 * 9.5, "area_code": codes}).to_csv(tmp_path / "rows.csv", index=False)
    labels = covey.run(tmp_path / "rows.csv", cluster=KMEANS).labels()
    assert adjusted_rand_score(np.arange(60) % 3, labels["cluster"]) == 1


@pytest.mark.parametrize("spelt", ["Orle\u0301ans", "\uff2frl\xe9ans", " ORL\xc9ANS"])
def test_another_form_of_the_same_letters_is_the_same_category(spelt):
    clean = untidy()[0][["spend", "town"]].assign(spend=lambda frame: frame.index % 7)
    typed = clean.copy()
    typed.loc[(clean["town"] == "Orléans").idxmax(), "town"] = spelt
    job = {"cluster": KMEANS, "columns": {"spend": "interval", "town": "nominal"}}
    ours, theirs = (covey.run(frame, **job).labels() for frame in (clean, typed))
    pd.testing.assert_frame_equal(ours, theirs)
