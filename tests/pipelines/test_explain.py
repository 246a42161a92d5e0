"""`covey explain` and `model.explain`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import covey as api
from clustering.describe.explain import SIZES
from clustering.registry import ALGORITHMS
from tests.pipelines.support import Stored, blobs, write_job


def table(n=240):
    """Three groups in `spend` alone."""
    rng = np.random.default_rng(0)
    spend = 1000 + 100 * (np.arange(n) % 3) + rng.normal(0, 3, n)
    return pd.DataFrame({"age": rng.normal(40, 3, n), "spend": spend}, index=np.arange(n)[::-1])


def parts_of(explained):
    return explained.filter(regex="_part$")


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_names_the_column_that_decided(name):
    frame, count = table(), {"n_clusters": 3} if ALGORITHMS[name].spec.count_field else {}
    columns = dict.fromkeys(frame, "interval")
    model = api.run(
        frame, cluster={"algorithm": name, **count}, columns=columns, prepare={"scale": "none"}
    ).model
    found = model.explain(frame)
    assert found.index.equals(frame.index)
    assert found.cluster.tolist() == model.predict(frame).cluster.tolist()
    assert (found.runner_up != found.cluster).all()
    np.testing.assert_allclose(parts_of(found).abs().sum(axis=1), 1)
    inside = found.cluster >= 0
    assert (found.spend_part[inside] > 0.9).mean() > 0.95
    assert found.reason[inside].str.startswith("Decided by spend").mean() > 0.95
    assert (found.spend_cluster - frame.spend)[inside].abs().max() < 25
    assert (found.spend_runner_up - frame.spend)[inside].abs().between(60, 140).all()


@pytest.mark.parametrize("features", [{}, {"extract": {"n_components": 3, "method": "pca"}}])
def test_parts_are_the_terms_of_the_squared_distances(features):
    frame = blobs(300)[["a", "b", "c"]] * [1, 100, 1e-3]
    result = api.run(frame, cluster={"algorithm": "kmeans", "n_clusters": 3}, features=features)
    found, centres = result.model.explain(frame), frame.groupby(result.labels().cluster).mean()
    squares = ((frame.to_numpy()[:, None] - centres.to_numpy()) / frame.std().to_numpy()) ** 2
    own, other = np.argsort(squares.sum(axis=2))[:, :2].T
    expected = squares[np.arange(300), other] - squares[np.arange(300), own]
    assert found.runner_up.tolist() == other.tolist()
    np.testing.assert_allclose(
        parts_of(found), expected / np.abs(expected).sum(axis=1, keepdims=True), atol=1e-6
    )
    np.testing.assert_allclose(found.b_runner_up, centres.b.to_numpy()[other], rtol=1e-6)


@pytest.mark.parametrize("shape", ["full", "tied", "diag"])
def test_a_mixtures_parts_add_up_to_its_odds(shape):
    frame = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(200, 2)), columns=["a", "b"])
    model = api.run(
        frame, cluster={"algorithm": "gaussian_mixture", "n_clusters": 2, "covariance_type": shape}
    ).model
    found, sure = model.explain(frame), model.predict(frame).probability
    weights = model.stored.clusters.weights
    scale = np.log(weights[found.cluster] / weights[found.runner_up]) / found[f"{SIZES}_part"]
    doubted = sure < 0.999
    np.testing.assert_allclose(
        (parts_of(found).sum(axis=1) * scale)[doubted], np.log(sure / (1 - sure))[doubted]
    )


@pytest.mark.parametrize(
    "metric", ["manhattan", "chebyshev", "cosine", "haversine", "gower", "hamming", "jaccard"]
)
def test_under_every_metric_the_parts_favour_the_nearest_medoid(metric):
    rng = np.random.default_rng(0)
    matching = metric in ("hamming", "jaccard")
    frame = pd.DataFrame(
        rng.integers(2, size=(60, 9)) if matching else rng.uniform(-60, 60, (60, 2))
    ).add_prefix("c")
    columns = dict.fromkeys(frame, "binary" if matching else "interval")
    model = api.run(
        frame, columns=columns, cluster={"algorithm": "kmedoids", "metric": metric, "n_clusters": 4}
    ).model
    totals, margins = parts_of(model.explain(frame)).sum(axis=1), model.predict(frame).margin
    assert ((totals > 1e-9) == (margins > 1e-9)).all()


def test_categories_times_noise_dropped_rows_and_dask():
    frame = table().reset_index(drop=True)
    frame["plan"] = np.array(["basic", "plus", "pro"])[frame.index % 3]
    frame["hour"], frame["day"] = (23 + 8 * (frame.index % 3)) % 24, pd.Timestamp("2026-01-01")
    frame["day"] += pd.to_timedelta(frame.index % 3, "D")
    columns = {"spend": "ratio", "plan": "nominal", "hour": {"type": "cyclic", "period": 24}, "day": "elapsed"}
    settings = {
        "prepare": {"missing": "drop", "scale": "zscore"},
        "cluster": {"algorithm": "dbscan", "eps": 0.5},
    }
    model = api.run(frame, columns=columns, **settings).model
    new = frame[:3].assign(spend=[1000, np.nan, 9000])
    first, dropped, noise = (row for _, row in model.explain(new).iterrows())
    assert (first.plan_cluster, first.hour_cluster, first.day_cluster) == (
        "basic",
        pytest.approx(23),
        "2026-01-01",
    )
    assert first.spend_cluster == pytest.approx(1000, abs=1)
    assert (pd.isna(dropped.cluster), "missing" in dropped.reason) == (True, True)
    assert (noise.cluster, noise.plan_runner_up, noise.spend_part) == (-1, "pro", pytest.approx(1))
    pd.testing.assert_frame_equal(model.explain(dd.from_pandas(new, 2)).compute(), model.explain(new))


def test_a_distance_matrix_has_a_runner_up_and_no_columns():
    x = table(30)[["spend"]]
    matrix = pd.DataFrame(cdist(x, x))
    model = api.run(matrix, input={"kind": "dissimilarity"}, cluster={"n_clusters": 3}).model
    found = model.explain(matrix)
    assert set(found.runner_up[::3]) == {found.cluster[1]}


def test_the_command_finds_a_row_by_its_id(covey):
    table().assign(id=[f"{i:05d}" for i in range(240)]).to_csv("data.csv", index=False)
    keys = {"columns": {"age": {"type": "interval", "weight": 0.01}, "spend": "interval"}}
    covey("run", write_job(input={"path": "data.csv", "id": "id"}, **keys))
    said = covey("explain", "out", "data.csv", "--id", "00003").out
    assert f"id 00003 (data.csv, line 5) is in cluster {Stored.current().clusters[3]}" in said
    assert f"The runner-up is cluster {Stored.current().clusters[1]}" in said
    _, own, centre, other, part = next(
        line.split() for line in said.splitlines() if line.split()[:1] == ["spend"]
    )
    assert [float(own), float(centre), float(other), part] == [
        *(pytest.approx(v, abs=9) for v in (1000, 1000, 1100)),
        "+100%",
    ]
    assert "has no row with id 3" in covey("explain", "out", "data.csv", "--id", "3", status=2).err
    assert "once for each of id" in covey("explain", "out", "data.csv", "--id", "1", "--id", "2", status=2).err
