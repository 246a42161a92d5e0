import tracemalloc

import dask.array
import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from benchmarks.data import shapes, wide_mixture
from benchmarks.density import same_cores_and_noise
from clustering import DBSCAN
from clustering.blocks import Rows
from clustering.density.dbscan import ALGORITHM
from clustering.density.specs import DBSCANSpec
from clustering.errors import InputError

AUTO = {"eps": "auto", "min_samples": "auto", "min_cluster_size": "auto"}


def assert_as_scikit_learn(x, w=None, **parameters):
    ours = DBSCAN(**parameters).fit(x, sample_weight=w)
    theirs = sklearn.cluster.DBSCAN(**parameters).fit(x, sample_weight=w)
    cores = theirs.core_sample_indices_
    np.testing.assert_array_equal(ours.core_sample_indices_, cores)
    np.testing.assert_array_equal(ours.components_, theirs.components_)
    np.testing.assert_array_equal(ours.labels_[cores], theirs.labels_[cores])
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    np.testing.assert_array_equal(ours.predict(x), ours.labels_)


@given(st.integers(1, 600), st.integers(1, 20), st.integers(1, 12), st.booleans(), st.integers(0, 99))
def test_cores_and_noise_are_scikit_learns(n, d, min_samples, weighted, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, d))[rng.integers(0, n, n)]
    w = rng.integers(1, 4, n) if weighted else None
    assert_as_scikit_learn(x, w, eps=0.03 + 0.22 * (d - 1), min_samples=min_samples)


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize(
    "metric",
    ["manhattan", "minkowski", "chebyshev", "cosine", "haversine", "hamming", "jaccard", "precomputed"],
)
def test_every_metric(metric):
    x = np.random.default_rng(0).normal(size=(400, 2 if metric == "haversine" else 10)) * 0.3
    x = (x > 0).astype(float) if metric in ("hamming", "jaccard") else x
    x = pairwise_distances(x) if metric == "precomputed" else x
    extra = {"p": 3} if metric == "minkowski" else {}
    eps = np.quantile(pairwise_distances(x, metric=metric, **extra), 0.01) * 1.0001
    assert_as_scikit_learn(x, eps=eps, metric=metric, **extra)


def test_a_border_row_joins_its_nearest_core_row_in_any_order():
    x = np.array([0, 0.1, 0.2, 0.3, 1.25, 2.15, 2.3, 2.4, 2.5])[:, None]
    for order in (np.arange(9), np.arange(9)[::-1]):
        labels = DBSCAN(1, min_samples=4).fit_predict(x[order])[order]
        assert labels[4] == labels[5] != labels[3]


def test_a_tie_does_not_depend_on_the_order():
    x = np.random.default_rng(0).integers(0, 40, (900, 2)).astype(float)
    forward, backward = (DBSCAN(1, min_samples=4).fit_predict(rows) for rows in (x, x[::-1]))
    assert adjusted_rand_score(forward, backward[::-1]) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_distance_of_exactly_eps_counts(dtype):
    labels = DBSCAN(1, min_samples=3).fit_predict(np.append(np.arange(100), 1000).astype(dtype)[:, None])
    assert labels.tolist() == [0] * 100 + [-1]


def test_roles_and_new_rows():
    fitted = DBSCAN(1, min_samples=3).fit([[0], [1], [2], [3], [9]])
    assert fitted.roles([[0], [1], [2], [3], [9]]).tolist() == ["border", "core", "core", "border", "noise"]
    assert fitted.predict([[2.5], [3.5], [1e6]]).tolist() == [0, -1, -1]
    np.testing.assert_array_equal(
        fitted.model_.assign(np.array([[2.5], [9]])).columns["distance"], [0.5, np.nan]
    )


def test_a_row_of_zero_weight_is_labelled_but_links_nothing():
    labels = DBSCAN(1, min_samples=2).fit_predict([[0], [0.9], [1.8]], sample_weight=[2, 0, 2])
    assert labels.tolist() == [0, 0, 1]


def test_fractional_weights_add_up():
    assert DBSCAN(1, min_samples=1).fit(np.arange(10)[:, None] / 100, sample_weight=[0.1] * 10).n_clusters_ == 1


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_small_clusters_become_noise(method):
    x = np.concatenate([np.arange(3), 100 + np.arange(10)])[:, None]
    fitted = DBSCAN(1, min_samples=2, min_cluster_size=4, method=method).fit(x)
    assert fitted.labels_.tolist() == [-1] * 3 + [0] * 10


def test_memory_does_not_grow_with_the_neighbourhoods():
    x = make_blobs(60_000, centers=np.arange(8).reshape(4, 2) * 1000, cluster_std=15, random_state=0)[0]
    DBSCAN().fit(x[:100])
    tracemalloc.start()
    fitted = DBSCAN(40).fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fitted.n_clusters_ == 4
    assert peak < 500 * len(x)


@pytest.mark.parametrize(
    "data",
    [
        make_moons(300, noise=0.06, random_state=1),
        make_circles(300, noise=0.05, factor=0.5, random_state=1),
        make_blobs(3000, centers=[[0, 0], [8, 0], [3, 8]], random_state=1),
        shapes(40_000),
        make_blobs(3000, 30, cluster_std=[0.5, 1, 1.5], random_state=1),
        (shapes(40_000)[0].round(1), shapes(40_000)[1]),
        (np.repeat([[0.0], [1], [5]], 10, axis=0), np.repeat([0, 1, 2], 10)),
    ],
    ids=["moons", "circles", "blobs", "shapes", "wide", "rounded", "piles"],
)
def test_automatic_values_find_the_clusters_and_repeat_the_fit(data):
    x, truth = data
    fit = ALGORITHM.fit(Rows.of(x), DBSCANSpec(**AUTO), 0)
    labels = fit.model.label(x)
    assert fit.model.n_clusters == truth.max() + 1
    assert adjusted_rand_score(truth, labels) > 0.9
    assert fit.pictures[0].level == fit.resolved["eps"]
    np.testing.assert_array_equal(DBSCAN(**fit.resolved).fit_predict(x), labels)


@pytest.mark.parametrize(
    ("x", "eps", "min_samples", "size"),
    [
        (shapes(60_000)[0], 0.12, 10, 3000),
        (shapes(60_000)[0], 0.12, 100, 6000),
        (shapes(20_000)[0], 0.1, 1, None),
        (wide_mixture(10_000)[0], 3, 20, None),
    ],
)
def test_sampled_is_close_to_exact(x, eps, min_samples, size):
    exact = DBSCAN(eps, min_samples=min_samples).fit(x)
    sampled = DBSCAN(eps, min_samples=min_samples, method="sampled", summary_size=size).fit(x)
    assert not sampled.exact_
    assert len(sampled.components_) <= (size or 0.8 * len(x))
    assert np.isin(sampled.core_sample_indices_, exact.core_sample_indices_).all()
    assert adjusted_rand_score(exact.labels_, sampled.labels_) > 0.99
    assert abs((exact.labels_ < 0).mean() - (sampled.labels_ < 0).mean()) < 0.01


def test_sampled_takes_weights_and_rows_sorted_by_cluster():
    x, truth = shapes(30_000)
    x, w = x[np.argsort(truth)], np.random.default_rng(0).integers(0, 5, len(x))
    exact, sampled = (
        DBSCAN(0.15, min_samples=40, summary_size=size).fit_predict(x, sample_weight=w) for size in (None, 4000)
    )
    assert adjusted_rand_score(exact, sampled) > 0.99


def test_sampled_finds_a_rare_cluster_and_an_automatic_eps():
    x, truth = shapes(60_000)
    fitted = DBSCAN("auto", min_samples=40, summary_size=5000).fit(np.vstack([x, x[:50] / 1000 + 50]))
    assert fitted.labels_[-1] >= 0
    assert adjusted_rand_score(truth, fitted.labels_[:-50]) > 0.95


def test_sampled_does_not_depend_on_the_blocks():
    x = shapes(20_000)[0]
    estimator = DBSCAN(0.2, min_samples=20, summary_size=2000)
    np.testing.assert_array_equal(
        estimator.fit_predict(dask.array.from_array(x, (3000, 1))).compute(), estimator.fit_predict(x)
    )


def test_a_budget_that_cannot_cover_the_data_is_refused():
    with pytest.raises(InputError, match=r"summary_size of 300 .* Raise summary_size"):
        DBSCAN(0.1, summary_size=300).fit(shapes(30_000)[0])


def test_a_few_equal_rows_that_stay_apart_change_nothing():
    x = shapes(40_000)[0]
    x[:2] = x[-2:]
    ours, theirs = DBSCAN(0.1, min_samples=10).fit(x), sklearn.cluster.DBSCAN(0.1, min_samples=10).fit(x)
    assert same_cores_and_noise(ours, theirs)
