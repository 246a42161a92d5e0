import dataclasses
import datetime
import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from clustering.blocks import Block
from clustering.blocks.table import Table
from clustering.describe.columns import NumberColumn
from clustering.describe.profiles import describe_clusters
from clustering.describe.projection import cluster_map
from clustering.evaluation.tally import tally
from clustering.features.profile.columns import profile_table
from clustering.metrics.metric import Metric

N = 600
RANDOM = np.random.default_rng(0)
LABELS = np.arange(N, dtype=np.int32) % 3
X = RANDOM.normal(size=(N, 3)) + np.array([[10, 0, 0], [0, 10, 0], [0, 0, 0]])[LABELS]
TABLE = pa.table(
    {
        "id": 2**53 + np.arange(N),
        "mass": 4000 + 100 * X[:, 0],
        "length": pa.array(X[:, 1], mask=np.arange(N) % 30 == 0),
        "idle": X[:, 2],
        "island": np.where(LABELS == 2, "Biscoe", RANDOM.choice(["Dream", "Torgersen"], N)),
        "tagged": LABELS == 1,
        "month": 1 + LABELS,
        "seen": [datetime.date(2020 + int(j), 1, 1) for j in LABELS],
        "at": pa.array(LABELS * np.int64(3600), pa.timestamp("s", "Asia/Tokyo")),
        "wait": pa.array(LABELS * np.int64(60), pa.duration("s")),
        "embedding": [None, *X[1:].tolist()],
        "blank": pa.nulls(N),
        "gaps": pa.nulls(N, pa.float64()),
        "nested": [{"a": int(j)} for j in LABELS],
    }
)
FEATURES = ["mass", "length", "idle", "island"]


def gathered(x=X, labels=LABELS, k=3, metric="euclidean", size=None):
    return tally(Block(x, None, 0), labels, k, 0, Metric(metric), TABLE, None, size)


def described(found, features=FEATURES):
    result = describe_clusters(found, features, TABLE.column_names[5:], ["id"], ["month"])
    json.dumps(dataclasses.asdict(result), allow_nan=False)
    return result


@pytest.fixture(scope="module")
def description():
    return described(gathered())


def test_figures_are_in_the_datas_own_units(description):
    first, second, third = description.clusters
    quartiles = np.quantile(TABLE["mass"].to_numpy()[LABELS == 0], [0.25, 0.5, 0.75])
    assert list(first["numbers"]["mass"].values()) == pytest.approx([*quartiles, 0])
    assert first["numbers"]["length"]["missing"] == pytest.approx(0.1)
    assert description.overall["numbers"]["idle"]["median"] == pytest.approx(np.median(X[:, 2]))
    medians = [second["numbers"][name]["median"] for name in ("seen", "at", "wait", "gaps")]
    assert medians == ["2021-01-01", "1970-01-01 10:00:00", "0:01:00", None]
    assert third["categories"]["month"] == [{"value": 3, "share": 1, "overall": pytest.approx(1 / 3)}]
    assert {"tagged": True, "month": 2}.items() <= {
        e["column"]: e["value"] for e in second["over_represented"]
    }.items()
    assert not description.estimated


def test_names_and_rules_say_what_sets_a_cluster_apart(description):
    for card, word in zip(description.clusters, ("high mass", "high length", "Biscoe"), strict=True):
        assert card["name"].startswith(word)
        assert [card["rule"][key] for key in ("precision", "recall", "accuracy")] == [1, 1, 1]
    assert [card["rule"]["text"] for card in description.clusters] == [
        "mass > 4500",
        "length > 5",
        "island is Biscoe",
    ]


def test_a_name_does_not_say_one_thing_twice():
    found = tally(Block(X, None, 0), LABELS, 3, 0, Metric(), TABLE.append_column("grams", [X[:, 0]]))
    name = describe_clusters(found, [*FEATURES, "grams"]).clusters[0]["name"]
    assert ("mass" in name) != ("grams" in name)


def test_typical_rows_are_central_and_keep_their_ids(description):
    own = np.flatnonzero(LABELS == 1)
    row = own[np.square(X[own] - X[own].mean(axis=0)).sum(axis=1).argmin()]
    typical = description.clusters[1]["typical"][0]
    assert (typical["row"], typical["id"], typical["values"]["idle"]) == (row, {"id": 2**53 + row}, X[row, 2])


def test_drivers_rank_columns_by_the_variance_between_clusters(description):
    strengths = {driver["column"]: driver["strength"] for driver in description.drivers}
    assert list(strengths.values()) == sorted(strengths.values(), reverse=True)
    assert min(strengths[name] for name in ("mass", "tagged", "seen", "embedding", "nested")) > 0.9
    assert max(strengths[name] for name in ("idle", "blank", "gaps")) < 0.02
    assert strengths["island"] == pytest.approx(0.5, abs=0.02)


def test_a_sample_noise_and_an_empty_cluster():
    result = described(gathered(labels=np.where(LABELS == 2, -1, LABELS), size=100))
    assert result.estimated
    assert result.clusters[0]["numbers"]["mass"]["median"] == pytest.approx(5000, abs=40)
    assert (result.clusters[2]["typical"], result.clusters[2]["rule"]) == ([], None)
    assert described(gathered(labels=np.full(N, -1), k=0)).clusters == []


def test_names_are_distinct_even_where_clusters_are_alike():
    names = [card["name"] for card in described(gathered(labels=np.arange(N) % 12, k=12)).clusters]
    assert len(set(names)) == 12


def test_other_columns_name_the_clusters_of_an_embedding():
    assert all(card["rule"]["accuracy"] == 1 for card in described(gathered(), ["embedding"]).clusters)


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 2), st.integers(1, 5)), min_size=1, max_size=30))
def test_weighted_quartiles_are_those_of_repeated_rows(cells):
    values, groups, w = np.array(cells).T
    found = NumberColumn("v", values.astype(float), pa.float64()).quartiles(groups, w.astype(float), 3)
    for j in np.unique(groups):
        assert found[j] == pytest.approx(
            np.quantile(values[groups == j].repeat(w[groups == j]), [0.25, 0.5, 0.75])
        )


@pytest.mark.parametrize("scale", [1e-6, 0.1, 1, 10])
def test_a_card_and_the_preparation_agree_on_a_weighted_median(scale):
    values, w = np.array([20.0, 1, 10, 2]), scale * np.array([2.6, 0.5, 1.2, 1.5])
    table = pa.table({"v": values, "w": w})
    quartiles = profile_table(Table.of(table), ["v"], "w").columns["v"].statistics.quartiles
    found = tally(Block(values[:, None], w, 0), np.zeros(4, np.int32), 1, 0, Metric(), table)
    card = describe_clusters(found, ["v"]).clusters[0]["numbers"]["v"]
    assert (card["q1"], card["median"], card["q3"]) == quartiles == (2, 10, 20)


def test_the_map_shows_two_features_as_they_are():
    found = cluster_map(gathered(X[:, ::2]), ["mass", "idle"])
    assert (found.x, found.x_label, found.y_label) == (TABLE["mass"].to_pylist(), "mass", "idle")
    assert cluster_map(gathered(X[:, :1]), ["mass"]).y_label == "random spread"


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("width", [3, 200])
def test_the_map_keeps_the_distances_of_a_plane(metric, width):
    x = X[:, :2] @ np.linalg.qr(RANDOM.normal(size=(width, 2))).Q.T
    found = cluster_map(gathered(cdist(x, x) if metric == "precomputed" else x, metric=metric), FEATURES)
    np.testing.assert_allclose(pdist(np.column_stack([found.x, found.y])), pdist(x), atol=1e-6)


@pytest.mark.parametrize("metric", ["cosine", "hamming", "jaccard", "gower", "haversine"])
def test_every_metric_has_a_map_and_cards(metric):
    x = X[:, :2] / 10 if metric == "haversine" else (X > 3) * 1.0
    found = gathered(np.where(X > 12, np.nan, x) if metric == "gower" else x, metric=metric)
    drawn = cluster_map(found, FEATURES)
    points = np.column_stack([drawn.x, drawn.y])
    assert pdist([points[j == LABELS].mean(axis=0) for j in range(3)]).min() > 0.3
    assert all(len(card["typical"]) == 3 for card in described(found).clusters)
