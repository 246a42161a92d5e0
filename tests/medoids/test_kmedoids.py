import itertools
import json

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import clustering
from benchmarks.data import wide_mixture
from clustering import KMedoids
from clustering.blocks import Geometry, Rows, Runtime
from clustering.blocks.arrays import as_rows
from clustering.errors import InputError
from clustering.medoids import distances
from clustering.medoids.kmedoids import ALGORITHM
from clustering.medoids.pool import draw_pool
from clustering.medoids.specs import KMedoidsSpec
from clustering.metrics.metric import Metric
from clustering.metrics.traits import METRICS
from clustering.stored import flatten, restore

X, TRUTH, _ = wide_mixture(3000, 4, 5, seed=3)
EXACT_AND_SAMPLED = pytest.mark.parametrize("size", [None, 200])


def cost(matrix, medoids, w=1.0):
    return (w * matrix[:, medoids].min(axis=1)).sum()


def assert_no_swap_gains(matrix, medoids, w):
    for j in range(len(medoids)):
        others = matrix[:, np.delete(medoids, j)].min(axis=1, initial=np.inf)
        swapped = w @ np.minimum(matrix, others[:, None])
        assert swapped[w > 0].min() >= cost(matrix, medoids, w) * (1 - 1e-9)


@pytest.mark.parametrize("metric", [name for name in METRICS if name not in ("gower", "precomputed")])
def test_no_single_swap_lowers_the_cost(metric):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, (300, 9)) if metric in ("hamming", "jaccard") else rng.uniform(-1, 1, (300, 2))
    w, p = rng.integers(0, 4, 300).astype(float), 3 if metric == "minkowski" else 2
    model = KMedoids(6, metric=metric, p=p, n_init=1).fit(x, sample_weight=w)
    matrix = Metric(metric, p).pairwise(x, x)
    assert_no_swap_gains(matrix, model.medoid_indices_, w)
    assert model.inertia_ == pytest.approx(cost(matrix, model.medoid_indices_, w))
    assert model.score(x, sample_weight=w) == pytest.approx(-model.inertia_)
    assert (w[model.medoid_indices_] > 0).all()
    np.testing.assert_array_equal(model.cluster_centers_, x[model.medoid_indices_])
    np.testing.assert_array_equal(model.transform(x), matrix[:, model.medoid_indices_])
    np.testing.assert_array_equal(model.labels_, model.transform(x).argmin(axis=1))


@given(arrays(float, st.tuples(st.integers(1, 40), st.integers(1, 3)), elements=st.integers(-3, 3)), st.data())
def test_any_small_table_reaches_a_local_optimum_without_twins(x, data):
    k = data.draw(st.integers(1, len(x)))
    w = data.draw(arrays(float, len(x), elements=st.sampled_from([1e-6, 1, 3, 1e6])))
    fit = ALGORITHM.fit(Rows.of(x, w), KMedoidsSpec(n_clusters=k, metric="manhattan", n_init=1), 0)
    assert len(np.unique(x[fit.exemplars], axis=0)) == fit.model.n_clusters == min(k, len(np.unique(x, axis=0)))
    assert_no_swap_gains(cdist(x, x, "cityblock"), fit.exemplars, w)


def test_finds_the_optimum_of_a_tiny_problem():
    x = np.random.default_rng(1).random((16, 2))
    matrix = cdist(x, x)
    best = min(cost(matrix, list(medoids)) for medoids in itertools.combinations(range(16), 3))
    assert KMedoids(3).fit(x).inertia_ == pytest.approx(best)


def test_recomputed_distances_give_the_same_medoids(monkeypatch):
    kept = KMedoids(5).fit(X[:500])
    monkeypatch.setattr(distances, "KEPT_DISTANCES", 0)
    np.testing.assert_array_equal(KMedoids(5).fit(X[:500]).medoid_indices_, kept.medoid_indices_)


@pytest.mark.parametrize(("size", "excess"), [(600, 0.002), (200, 0.03)])
def test_samples_come_close_to_the_exact_cost(size, excess):
    order = np.argsort(TRUTH, kind="stable")
    exact, sampled = KMedoids(5).fit(X[order]), KMedoids(5, summary_size=size).fit(X[order])
    assert exact.exact_ and not sampled.exact_
    assert sampled.inertia_ <= exact.inertia_ * (1 + excess)
    assert sampled.inertia_ == pytest.approx(cdist(X, X[order][sampled.medoid_indices_]).min(axis=1).sum())


def test_the_pool_is_bounded_and_keeps_each_clusters_weight():
    x, truth, _ = wide_mixture(50_000, 4, 5)
    w = np.random.default_rng(0).exponential(1 + truth)
    summary = draw_pool(Rows.of(x, w), Metric(), 5, 4000, 0)
    assert len(summary.x) == 4000
    np.testing.assert_allclose(np.bincount(truth[summary.numbers], summary.w), np.bincount(truth, w), rtol=0.15)


@EXACT_AND_SAMPLED
def test_precomputed_equals_the_metric(size):
    train, new = X[:1200], X[1200:1300]
    direct = KMedoids(5, metric="manhattan", summary_size=size).fit(train)
    matrix = da.from_array(cdist(train, train, "cityblock"), chunks=(500, 700))
    given_ = KMedoids(5, metric="precomputed", summary_size=size).fit(matrix)
    np.testing.assert_array_equal(given_.medoid_indices_, direct.medoid_indices_)
    np.testing.assert_array_equal(given_.predict(cdist(new, train, "cityblock")), direct.predict(new))
    assert given_.cluster_centers_ is None


def test_an_asymmetric_matrix_is_read_from_row_to_medoid():
    matrix = np.random.default_rng(0).random((60, 60)) * (1 - np.eye(60))
    model = KMedoids(4, metric="precomputed").fit(matrix)
    assert_no_swap_gains(matrix, model.medoid_indices_, np.ones(60))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [([[1, 0.2], [0.2, 1]], "row 0, column 1, which is below the diagonal"), ([[0, 1], [-1, 0]], "negative")],
)
def test_similarities_are_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        KMedoids(1, metric="precomputed").fit(np.array(matrix))


@EXACT_AND_SAMPLED
def test_gower_on_a_mixed_table_with_gaps(size):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 600)
    frame = pd.DataFrame({"size": rng.normal(truth * 5), "age": rng.normal(-truth * 5.0)})
    frame["colour"] = np.array(["red", "green", "blue"])[truth]
    frame.loc[::9, "age"] = np.nan
    model = KMedoids(3, metric="gower", summary_size=size).fit(frame)
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert model.inertia_ == pytest.approx(cost(clustering.gower_distances(frame), model.medoid_indices_))
    np.testing.assert_array_equal(model.predict(frame), model.labels_)


def test_rows_with_nothing_to_compare_leave_no_empty_cluster():
    x = np.array([[0, 0], [0, np.nan], [np.nan, np.nan], [1, 1]])
    rows = Rows.of(x, geometry=Geometry(np.zeros(2, np.int8)))
    model = ALGORITHM.fit(rows, KMedoidsSpec(n_clusters=4, metric="gower"), 0).model
    assert set(model.label(x)) == set(range(model.n_clusters))


def test_far_rare_rows_get_a_medoid():
    x = wide_mixture(200_000, 4, 3)[0]
    x[1000:1005] += 1e6
    labels = KMedoids(4, summary_size=300).fit_predict(x)
    assert np.flatnonzero(labels == labels[1000]).tolist() == list(range(1000, 1005))


@pytest.mark.parametrize("copies", [10, 20_000])
def test_duplicates(copies):
    x = np.repeat([[0.0, 0], [1, 0], [5, 5], [0.1, 0]], [copies, copies, copies, 1], axis=0)
    model = KMedoids(4).fit(x)
    assert model.inertia_ == 0
    assert len(np.unique(model.cluster_centers_, axis=0)) == 4
    with pytest.warns(ConvergenceWarning, match="Found 4 clusters"):
        KMedoids(5).fit(x)


def test_parallel_rows_are_one_point_for_cosine():
    with pytest.warns(ConvergenceWarning, match="Found 1 clusters"):
        KMedoids(2, metric="cosine").fit(np.outer(np.arange(1, 30) / 7, [0.1, 0.3, 0.7]))


def test_weights_are_repeats():
    x, w = np.array([[1.0], [1], [5], [5], [100], [100]]), np.repeat([1e8, 1e8, 1e-8], 2)
    assert KMedoids(2).fit(x, sample_weight=w).cluster_centers_.ravel().tolist() == [1, 5]
    counts = np.random.default_rng(0).integers(0, 4, 300)
    weighted = KMedoids(7).fit(X[:300], sample_weight=counts)
    repeated = KMedoids(7).fit(X[:300].repeat(counts, axis=0))
    np.testing.assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)


@EXACT_AND_SAMPLED
def test_a_large_offset_changes_nothing(size):
    x = X[:1500].astype(float)
    near, far = (KMedoids(5, summary_size=size).fit(x + offset) for offset in (0, 1e8))
    np.testing.assert_array_equal(near.medoid_indices_, far.medoid_indices_)


def test_distances_that_overflow_are_refused():
    with pytest.raises(InputError, match="overflow"):
        KMedoids(2).fit(X[:50].astype(float) * 1e200)


@EXACT_AND_SAMPLED
def test_blocks_threads_and_workers_change_nothing(size, on_workers):
    x = X[:1500]
    expected = KMedoids(5, summary_size=size).fit(x)
    chunked = da.from_array(x, chunks=((0, 700, 0, 5, 795), (3, 1)))
    for setting in lambda: dask.config.set(num_workers=1), Runtime(cache_bytes=0).active, on_workers:
        with setting():
            model = KMedoids(5, summary_size=size).fit(chunked)
            np.testing.assert_array_equal(model.medoid_indices_, expected.medoid_indices_)
            np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)


def test_three_passes_and_a_model_that_can_be_stored():
    spec, stored = KMedoidsSpec(n_clusters=5, summary_size=200), {}
    with Runtime(cache_bytes=0).active() as counters:
        fit = ALGORITHM.fit(as_rows(da.from_array(X, chunks=(1000, 4))), spec, 0)
    assert counters.passes == spec.cost(*X.shape).passes == 3
    model = restore(json.loads(json.dumps(flatten(fit.model, stored))), stored)
    labels, columns = model.assign(X)
    first, second = np.sort(cdist(X, X[fit.exemplars]))[:, :2].T
    assert labels[fit.exemplars].tolist() == list(range(5))
    np.testing.assert_allclose(columns["distance"], first)
    np.testing.assert_allclose(columns["margin"], 1 - first / second)
    assert len(model.assign(X[:0]).labels) == 0


@EXACT_AND_SAMPLED
def test_a_warm_start_keeps_its_order_unless_it_is_clearly_worse(size):
    rows, spec = Rows.of(X[:1000]), KMedoidsSpec(n_clusters=5, summary_size=size)
    cold = ALGORITHM.fit(rows, spec, 0)
    warm = ALGORITHM.refit(rows, spec, 1, cold.model.medoids[::-1] + 0.01)
    assert warm.model.label(cold.model.medoids).tolist() == [4, 3, 2, 1, 0]
    assert ALGORITHM.refit(rows, spec, 1, np.zeros((5, 4))).details["cost"] <= 1.01 * cold.details["cost"]


def test_a_sweep_never_raises_the_cost():
    x, ks = X[:600], [2, 3, 4, 5, 8, 12]
    models = ALGORITHM.sweep(Rows.of(x), KMedoidsSpec(), 0, ks)
    costs = [model.assign(x).columns["distance"].sum() for model in models]
    assert [model.n_clusters for model in models] == ks
    assert costs == sorted(costs, reverse=True)
    assert costs[3] == pytest.approx(KMedoids(5).fit(x).inertia_)


def test_a_summary_must_hold_the_medoids():
    with pytest.raises(InputError, match="summary_size is 3"):
        KMedoids(5, summary_size=3).fit(X)
