import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from benchmarks.data import shapes, wide_mixture
from clustering import HDBSCAN


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 100},
        {"allow_single_cluster": True},
        {"metric": "manhattan"},
        {"metric": "precomputed"},
    ],
    ids=str,
)
@pytest.mark.parametrize("min_samples", [1, 8])
def test_matches_scikit_learn(options, min_samples):
    x = shapes(800)[0]
    x = pairwise_distances(x) if options.get("metric") == "precomputed" else x
    ours = HDBSCAN(20, min_samples=min_samples, **options).fit(x)
    theirs = sklearn.cluster.HDBSCAN(20, min_samples=min_samples, copy=True, **options).fit(x)
    if min_samples == 1:  # no core distances, so no ties between edges
        assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
        np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.95
    np.testing.assert_array_equal(ours.predict(x), ours.labels_)


def test_clusters_nearer_than_epsilon_stay_together():
    x = np.concatenate([start + np.arange(20) / 100 for start in (0, 1, 10, 13)])[:, None]
    counts = [HDBSCAN(cluster_selection_epsilon=epsilon).fit(x).n_clusters_ for epsilon in (0, 2, 5, 50)]
    assert counts == [4, 3, 2, 2]


def test_one_cluster_needs_permission():
    x = np.random.default_rng(0).normal(size=(200, 2))
    assert HDBSCAN(80).fit(x).n_clusters_ == 0
    assert HDBSCAN(80, allow_single_cluster=True).fit(x).n_clusters_ == 1


@given(st.integers(2, 150), st.integers(2, 9), st.integers(0, 99))
def test_weights_are_repeats_in_any_order(n, size, seed):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(n, 2)).round(1), np.append(1, rng.integers(0, 7, n - 1))
    weighted = HDBSCAN(size).fit(x, sample_weight=w)
    repeated = HDBSCAN(size).fit(rng.permutation(np.repeat(x, w, axis=0)))
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(x))


def test_piles_of_equal_rows_are_clusters():
    fitted = HDBSCAN().fit(np.repeat([[0.0], [1], [5]], 10, axis=0))
    assert fitted.n_clusters_ == 3
    assert (fitted.probabilities_ == 1).all()


@pytest.mark.parametrize(
    ("data", "size"), [(shapes(30_000), None), (shapes(60_000), 4000), (wide_mixture(20_000, 16, 6)[:2], 2000)]
)
def test_automatic_sizes_find_the_clusters(data, size):
    x, truth = data
    fitted = HDBSCAN("auto", summary_size=size).fit(x)
    assert fitted.exact_ == (size is None)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.95
    assert ((fitted.probabilities_ > 0) == (fitted.labels_ >= 0)).all()
