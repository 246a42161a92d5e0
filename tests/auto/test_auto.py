import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import scale

import clustering
from benchmarks import families
from clustering import AutoClustering
from clustering.auto.arena import Arena
from clustering.evaluation import cluster_verdict
from clustering.registry import ALGORITHMS


def blobs(n=300, k=3, d=2, apart=12):
    truth = np.arange(n) % k
    centres = apart * np.column_stack([np.arange(k) % 5, np.arange(k) // 5, np.zeros((k, d - 2))])
    return centres[truth] + np.random.default_rng(0).normal(size=(n, d)), truth


def crossing():
    random, truth = np.random.default_rng(0), np.arange(600) % 2
    x = random.normal([2, 0], [1, 0.12], (600, 2))
    return np.where(truth[:, None], x, x[:, ::-1]) @ [[1, 0.4], [0.4, 1]], truth


SHAPES = {
    "blobs": (blobs, "kmeans"),
    "twenty close blobs": (lambda: blobs(2_000, 20, apart=5), "kmeans"),
    "moons": (lambda: datasets.make_moons(400, noise=0.06, random_state=0), "agglomerative"),
    "rings": (lambda: datasets.make_circles(600, factor=0.4, noise=0.05, random_state=0), None),
    "long Gaussians that meet": (crossing, None),
}
NO_GAPS = {
    "one blob": lambda r: r.normal(size=(600, 3)),
    "uniform": lambda r: r.random((600, 2)),
    "skewed": lambda r: scale(r.lognormal(size=(600, 3), sigma=1.3)),
    "ratings": lambda r: r.integers(1, 6, (600, 3)) * 1.0,
    "a flag": lambda r: scale(np.column_stack([r.normal(size=(600, 2)), r.random(600) < 0.4])),
    "a lone category": lambda r: np.eye(5)[r.integers(5, size=600)],
    "purchases": lambda r: scale(families.purchases(r)[0][:1_500]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_groups_are_found_and_the_winner_repeats_them(name):
    make, expected = SHAPES[name]
    x, truth = make()
    model = AutoClustering().fit(x)
    assert ari(truth, model.labels_) > 0.9
    assert model.selection_["kind"] == "groups"
    assert model.algorithm_ == (expected or model.algorithm_)
    assert model.reason_.startswith(f"Chose {model.algorithm_}")
    first, *others = model.selection_["candidates"]
    assert others
    assert all(other["score"] <= first["score"] for other in others)
    winner = getattr(clustering, ALGORITHMS[model.algorithm_].estimator)(**model.params_)
    np.testing.assert_array_equal(winner.fit_predict(x), model.labels_)


def test_a_given_k_is_kept_to():
    x, truth = datasets.make_moons(400, noise=0.06, random_state=0)
    assert ari(truth, AutoClustering(2).fit_predict(x)) == 1
    even = AutoClustering(5).fit(np.random.default_rng(0).normal(size=(400, 3)))
    assert (even.algorithm_, even.n_clusters_, even.selection_["kind"]) == ("kmeans", 5, "segments")


@pytest.mark.parametrize("name", NO_GAPS)
def test_rows_without_gaps_get_a_few_balanced_segments(name):
    x = NO_GAPS[name](np.random.default_rng(0))
    model = AutoClustering().fit(x)
    shares = np.bincount(model.labels_) / len(x)
    assert model.algorithm_ == "kmeans"
    assert 3 <= len(shares) <= 8
    assert 0.03 <= shares.min() <= shares.max() <= 0.65
    assert "useful cut and not natural kinds" in model.reason_
    assert cluster_verdict(x, model.labels_).verdict != "clear"


def test_nights_that_share_most_rows_get_the_same_k():
    random = np.random.default_rng(1)
    x = scale(families.customers(random)[0][:1_500])
    assert len({AutoClustering().fit(x[random.random(len(x)) < 0.98]).n_clusters_ for _ in range(3)}) == 1


def test_wild_rows_take_no_cluster_and_a_far_group_does():
    x, truth = blobs(900)
    wild = AutoClustering().fit_predict(np.vstack([x, [[500, 900], [-700, 40]]]))
    assert (ari(truth, wild[:900]), wild.max()) == (1, 2)
    x, truth = blobs(60_000)
    x[:50], truth[:50] = x[:50] / 12 + 200, 3
    assert ari(truth, AutoClustering(summary_size=1_500).fit_predict(x)) > 0.9999


def test_far_groups_of_tied_rows():
    x, truth = blobs(5_000, 5, apart=20)
    assert ari(truth, AutoClustering().fit_predict(x.round())) == 1


@pytest.mark.parametrize("metric", ["manhattan", "minkowski", "cosine", "haversine", "precomputed", "gower"])
@pytest.mark.parametrize("has_groups", [True, False])
def test_the_winner_honours_the_metric(metric, has_groups):
    x, truth = blobs(150, apart=12 * has_groups)
    x = (x + np.array([-12, 12])) / 50
    given = {"precomputed": cdist(x, x), "gower": pd.DataFrame(x, columns=["a", "b"])}.get(metric, x)
    model = AutoClustering(metric=metric, p=3 if metric == "minkowski" else 2).fit(given)
    assert model.params_["metric"] == metric
    assert ari(truth, model.labels_) == 1 or not has_groups
    np.testing.assert_array_equal(model.predict(given), model.labels_)


def test_wide_and_sparse_rows_go_to_the_neighbour_graph():
    random, truth = np.random.default_rng(0), np.arange(400) % 4
    x = (random.random((400, 200)) < 0.03 + 0.25 * (np.arange(200) % 4 == truth[:, None])) * 1.0
    for given in (x, sparse.csr_array(x)):
        model = AutoClustering().fit(given)
        assert (model.algorithm_, model.params_["metric"]) == ("leiden", "cosine")
        assert ari(truth, model.labels_) > 0.95
    assert AutoClustering(metric="euclidean").fit(x).params_.get("metric") is None


def test_another_winner_leaves_no_attribute_behind():
    model = AutoClustering().fit(blobs()[0])
    assert model.cluster_centers_.shape == (3, 2)
    assert not hasattr(model.fit(datasets.make_moons(300, noise=0.05, random_state=0)[0]), "cluster_centers_")


def test_being_told_k_does_no_harm_on_spirals():
    random = np.random.default_rng(0)
    turns = np.sqrt(random.uniform(0.05, 1, 1000)) * 5 * np.pi
    truth = np.arange(1000) % 2
    x = (turns * (2 * truth - 1))[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    x += random.normal(0, 0.25, x.shape)
    assert ari(truth, AutoClustering(2).fit_predict(x)) > 0.95


def test_most_curved_tables_without_gaps_get_segments():
    tables = (families.continuum(np.random.default_rng([500, seed]))[0][:800] for seed in range(6))
    assert [AutoClustering().fit(scale(x)).selection_["kind"] for x in tables].count("segments") >= 5


def test_a_trial_that_its_own_fit_would_not_repeat_does_not_win(monkeypatch):
    """The sweep is made to part two stripes, where k-means itself cuts across both."""
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    x = np.column_stack([random.uniform(0, 6, 400), truth + random.normal(0, 0.05, 400)])
    swept = Arena.swept

    def lucky(arena, method, ks, size):
        found = zip(ks, swept(arena, method, ks, size), strict=True)
        return [truth[arena.leaves.numbers] if k == 2 else labels for k, labels in found]

    monkeypatch.setattr(Arena, "swept", lucky)
    for k in (None, 2):
        assert ari(truth, AutoClustering(k).fit_predict(x)) == 1


def test_a_few_kinds_in_many_columns_are_not_cut_further_by_a_graph():
    x, truth = families.specimens(np.random.default_rng([777, 191]))
    assert x.shape[1] > 32 and ari(truth, AutoClustering().fit_predict(scale(x))) > 0.95


@pytest.mark.parametrize("seed", [0, 9])
def test_more_gaussians_are_tried_where_the_best_candidate_points_to_them(seed):
    x, truth = families.cloud(np.random.default_rng(seed), 6, 10, 3.5, 1, 3, 3, 1.2, rows=(200, 200))
    model = AutoClustering().fit(x)
    assert (model.algorithm_, model.n_clusters_) == ("gaussian_mixture", 6)
    assert ari(truth, model.labels_) > 0.9
