"""What holds for all four algorithms, exact and summarised."""

import json

import dask.array
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import shapes
from clustering import DBSCAN, HDBSCAN, OPTICS, GridClustering
from clustering.blocks import Rows, Runtime
from clustering.errors import InputError
from clustering.stored import flatten, restore
from clustering.summaries.equal_rows import group_equal

NEIGHBOURS = [
    DBSCAN("auto", min_samples="auto", min_cluster_size="auto"),
    HDBSCAN("auto"),
    OPTICS("auto", cluster_method="auto"),
]
SUMMARISED = [clone(estimator).set_params(summary_size=1500) for estimator in NEIGHBOURS]
EXACT = [*NEIGHBOURS, OPTICS(), GridClustering(), GridClustering(subspaces=True)]


def each(estimators):
    return pytest.mark.parametrize(
        "estimator", estimators, ids=lambda estimator: "".join(repr(estimator).split())
    )


@each(EXACT + SUMMARISED)
def test_the_same_labels_from_workers_without_a_cache_and_from_a_stored_model(estimator, on_workers):
    x = shapes(4000)[0]
    fitted = clone(estimator).fit(x)
    with on_workers(), Runtime(cache_bytes=0).active():
        lazy = clone(estimator).fit(dask.array.from_array(x, ((0, 1500, 2500), (1, 1))))
        np.testing.assert_array_equal(lazy.labels_.compute(), fitted.labels_)
    arrays = {}
    model = restore(json.loads(json.dumps(flatten(fitted.model_, arrays))), arrays)
    np.testing.assert_array_equal(model.assign(x).labels, fitted.labels_)
    assert model.assign(x[:0]).labels.dtype == np.int32
    assert model.label(np.array([[1e3, 1e3]])) == -1


@each([*NEIGHBOURS, *SUMMARISED[:2], *EXACT[-2:]])
def test_assigned_noise_joins_the_nearest_cluster_and_no_other_row_moves(estimator):
    x = np.vstack([make_blobs(1800, centers=[[0, 0], [30, 30]], random_state=0)[0], [[-60, -60], [99, 80]]])
    plain, filled = (clone(estimator).set_params(assign_noise=flag).fit(x) for flag in (False, True))
    kept = plain.labels_ >= 0
    assert not kept.all()
    np.testing.assert_array_equal(filled.labels_[kept], plain.labels_[kept])
    for side in (x[:, 0] < 15, x[:, 0] > 15):
        assert set(filled.labels_[side]) == set(plain.labels_[side & kept])
    arrays = {}
    model = restore(json.loads(json.dumps(flatten(filled.model_, arrays))), arrays)
    np.testing.assert_array_equal(model.assign(x).labels, filled.labels_)


@each(EXACT)
@pytest.mark.parametrize("x", [[[1.0, 2.0]], [[1.0], [2.0]], [[3.0, 3.0]] * 40], ids=["one", "two", "equal"])
def test_degenerate_rows(estimator, x):
    fitted = clone(estimator).fit(x)
    np.testing.assert_array_equal(fitted.predict(x), fitted.labels_)
    assert len(set(fitted.labels_)) == 1


@each([*NEIGHBOURS, GridClustering()])
def test_an_offset_changes_nothing(estimator):
    x = make_blobs(2000, centers=[[0, 0], [5, 0], [0, 5], [5, 5]], cluster_std=0.5, random_state=0)[0]
    x = np.round(x * 2**20) / 2**20  # so that the offset itself rounds nothing
    near, far = (clone(estimator).fit_predict(x + offset) for offset in (0, 1e8))
    assert near.max() == 3
    assert adjusted_rand_score(near, far) > 0.999


@each(EXACT)
def test_weights_are_repeats(estimator):
    x, w = shapes(1500)[0], np.random.default_rng(0).integers(0, 4, 1500)
    weighted = clone(estimator).fit_predict(x, sample_weight=w)
    np.testing.assert_array_equal(weighted, clone(estimator).fit(np.repeat(x, w, axis=0)).predict(x))


@each([*NEIGHBOURS[1:], *SUMMARISED[1:], OPTICS(20, min_cluster_size=0.2)])
def test_densities_too_different_for_one_eps(estimator):
    x, truth = make_blobs(3000, centers=[[0, 0], [1, 0], [14, 14]], cluster_std=[0.1, 0.1, 2], random_state=0)
    assert adjusted_rand_score(truth, clone(estimator).fit_predict(x)) > 0.95


@each([*NEIGHBOURS, *SUMMARISED, OPTICS(summary_size=1500)])
def test_a_few_large_piles_are_clusters(estimator):
    x = np.random.default_rng(0).integers(0, 3, (20_000, 2))
    assert clone(estimator).fit(x).n_clusters_ == 9


@each([*NEIGHBOURS, GridClustering()])
@pytest.mark.parametrize(("width", "spread", "sizes"), [(2, 1, 1), (4, 0.3, 1), (6, 0.25, 1), (3, 0.2, 4)])
def test_far_groups_of_piles_are_clusters_and_the_resolved_settings_repeat_them(
    estimator, width, spread, sizes
):
    random = np.random.default_rng(0)
    truth = random.choice(5, 60_000, p=np.array([sizes**2, sizes, 1, 1, 1]) / (sizes**2 + sizes + 3))
    x = np.rint(random.normal(random.integers(0, 6, (5, width))[truth] * 20, spread))
    rows, algorithm, spec = Rows.of(x), estimator.entry.algorithm, estimator._spec()
    fit = algorithm.fit(rows, spec, 0)
    labels = fit.model.label(x)
    assert adjusted_rand_score(truth, labels) > 0.97
    again = algorithm.fit(rows, type(spec)(**spec.model_dump() | fit.resolved), 0)
    np.testing.assert_array_equal(again.model.label(x), labels)


@each([*NEIGHBOURS, GridClustering(), DBSCAN(), HDBSCAN(20)])
def test_weights_that_are_shares_count_as_rows(estimator):
    x = make_blobs(300, centers=[[0, 0], [9, 9], [18, 0]], cluster_std=0.5, random_state=0)[0]
    shared = clone(estimator).fit_predict(x, sample_weight=np.full(300, 1 / 300))
    np.testing.assert_array_equal(shared, clone(estimator).fit_predict(x))


@each([DBSCAN(9, min_samples=50), HDBSCAN(min_samples=50), OPTICS(50, cluster_method="auto")])
def test_too_few_rows_for_a_core_are_all_noise(estimator):
    fitted = clone(estimator).fit(shapes(30)[0])
    assert set(fitted.labels_) == {-1}
    assert not getattr(fitted, "probabilities_", np.zeros(1)).any()


def test_degrees_are_refused_for_radians():
    places = np.random.default_rng(0).normal([1.3, 103.8], 0.01, (50, 2))
    fitted = DBSCAN(0.001, metric="haversine").fit(np.radians(places))
    for call in (fitted.predict, fitted.fit):
        with pytest.raises(InputError, match=r"a longitude is 103.*np\.radians"):
            call(places)


def test_automatic_dbscan_on_a_summary_agrees_with_the_exact_fit_and_is_repeated():
    x = shapes(30_000)[0]
    spec, algorithm = clone(NEIGHBOURS[0]).set_params(summary_size=6000)._spec(), DBSCAN.entry.algorithm
    fit = algorithm.fit(Rows.of(x), spec, 0)
    exact = DBSCAN(**fit.resolved | {"method": "exact"}).fit(x)
    assert adjusted_rand_score(exact.labels_, fit.model.label(x)) > 0.97
    assert np.mean(fit.model.assign(x).columns["role"] == exact.roles(x)) > 0.9
    np.testing.assert_array_equal(DBSCAN(**fit.resolved, summary_size=6000).fit_predict(x), fit.model.label(x))


@each([*NEIGHBOURS, GridClustering()])
def test_heavy_rows_do_not_become_clusters(estimator):
    w = np.random.default_rng(0).lognormal(0, 2, 20_000)
    assert clone(estimator).fit(shapes(20_000)[0], sample_weight=w).n_clusters_ == 4


@each([*NEIGHBOURS, GridClustering()])
def test_one_column(estimator):
    x, truth = make_blobs(6000, centers=[[0], [9]], random_state=0)
    assert adjusted_rand_score(truth, clone(estimator).fit_predict(x)) > 0.85


@each(NEIGHBOURS + SUMMARISED)
def test_gower_with_missing_values(estimator):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 2000)
    frame = pd.DataFrame(
        {"kind": np.array(list("abc"))[truth], "a": rng.normal(truth * 9), "b": rng.normal(truth * 9)}
    )
    frame.loc[::50, "a"] = np.nan
    fitted = clone(estimator).set_params(metric="gower").fit(frame)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.85
    np.testing.assert_array_equal(fitted.predict(frame), fitted.labels_)


@each(
    [
        DBSCAN(metric="precomputed", method="sampled"),
        DBSCAN(method="exact", summary_size=500),
        OPTICS(eps=1),
        OPTICS(cluster_method="dbscan"),
        OPTICS(cluster_method="stability", xi=0.1),
        OPTICS(max_eps=1, cuts=[2]),
        HDBSCAN(cluster_selection_method="leaf", max_cluster_size=9),
        HDBSCAN(metric="precomputed", summary_size=500),
        GridClustering(5, cell_size=1),
        GridClustering(subspaces=False, max_dimensions=2),
    ]
)
def test_an_option_that_would_be_ignored_is_refused(estimator):
    with pytest.raises(InputError):
        estimator.fit(np.zeros((9, 9)))


def test_equal_rows_include_missing_values_and_both_zeros():
    firsts, places, _ = group_equal(np.array([[0.0, np.nan], [1, 2], [-0.0, -np.nan], [0, np.inf], [1, 2]]))
    assert (firsts.tolist(), places.tolist()) == ([0, 1, 3], [0, 1, 0, 2, 1])
