import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from benchmarks.data import shapes
from clustering import DBSCAN, OPTICS
from clustering.blocks import Rows
from clustering.density.optics import ALGORITHM
from clustering.density.specs import OPTICSSpec
from clustering.errors import InputError


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_samples": 0.03, "min_cluster_size": 0.1, "xi": 0.02},
        {"predecessor_correction": False, "max_eps": 0.7},
        {"cluster_method": "dbscan", "eps": 0.6},
        {"metric": "chebyshev"},
        {"metric": "precomputed"},
    ],
    ids=str,
)
def test_matches_scikit_learn(options):
    x = shapes(300)[0]
    x = pairwise_distances(x) if options.get("metric") == "precomputed" else x
    ours, theirs = OPTICS(**options).fit(x), sklearn.cluster.OPTICS(**options).fit(x)
    for name in (
        "ordering_",
        "reachability_",
        "core_distances_",
        "predecessor_",
        "labels_",
        "cluster_hierarchy_",
    ):
        if hasattr(theirs, name):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)
    np.testing.assert_array_equal(ours.predict(x), ours.labels_)


@given(st.integers(6, 400), st.integers(1, 4), st.integers(2, 6), st.integers(0, 99))
def test_each_step_takes_the_least_reachable_row(n, d, min_samples, seed):
    x = np.random.default_rng(seed).standard_cauchy((n, d))
    fitted = OPTICS(min_samples, cluster_method="stability").fit(x)
    pending = np.full(n, np.inf)
    for step, row in enumerate(fitted.ordering_):
        np.testing.assert_allclose(
            [fitted.reachability_[row], pending[row]], pending[fitted.ordering_[step:]].min()
        )
        pending = np.minimum(
            pending, np.maximum(np.linalg.norm(x - x[row], axis=1), fitted.core_distances_[row])
        )


@pytest.mark.parametrize("eps", [0.1, 0.3, 0.8])
def test_a_cut_has_dbscans_core_partition(eps):
    x, w = shapes(2000)[0].round(1), np.random.default_rng(0).integers(0, 4, 2000)
    exact = DBSCAN(eps, min_samples=10).fit(x, sample_weight=w)
    cores, labels = exact.core_sample_indices_, OPTICS(10).fit(x, sample_weight=w).labels_at(eps, x)
    assert adjusted_rand_score(exact.labels_[cores], labels[cores]) == 1
    assert (labels[(exact.labels_ < 0) & (w > 0)] < 0).all()


def test_equal_rows_stand_side_by_side_and_form_clusters():
    fitted = OPTICS().fit(np.tile([[0.0], [1], [5]], (10, 1)))
    assert fitted.labels_.tolist() == [0, 1, 2] * 10
    assert fitted.reachability_[fitted.ordering_].tolist() == [np.inf, *[0] * 9, 1, *[0] * 9, 4, *[0] * 9]


def test_a_job_sees_the_cuts_and_the_plot():
    x = shapes(5000)[0]
    fit = ALGORITHM.fit(Rows.of(x), OPTICSSpec(min_samples="auto", cluster_method="auto", cuts=(0.3, 20)), 0)
    assert [cut["n_clusters"] for cut in fit.details["cuts"]] == [4, 1]
    assert np.isfinite(fit.pictures[0].distances).all()
    assert len(fit.pictures[0].labels) == 2000
    again = OPTICS(cluster_method="auto", **fit.resolved).fit_predict(x)
    np.testing.assert_array_equal(again, fit.model.label(x))


def test_one_valley_is_one_cluster():
    labels = OPTICS("auto", cluster_method="auto").fit_predict(np.random.default_rng(0).normal(size=(3000, 5)))
    assert (labels == 0).mean() > 0.75


@pytest.mark.parametrize("method", ["xi", "stability"])
def test_bubbles_find_the_shapes_and_keep_the_meaning_of_eps(method):
    x, truth = shapes(60_000)
    fitted = OPTICS(20, cluster_method=method, summary_size=20_000).fit(x)
    assert fitted.bubble_weights_.sum() == len(x)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.9
    assert adjusted_rand_score(DBSCAN(0.15, min_samples=20).fit_predict(x), fitted.labels_at(0.15, x)) > 0.97


def test_a_cut_above_max_eps_is_refused():
    x = shapes(100)[0]
    with pytest.raises(InputError, match="max_eps"):
        OPTICS(max_eps=1).fit(x).labels_at(2, x)
