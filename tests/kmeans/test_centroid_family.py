"""What holds for k-means, mini-batch and bisecting alike."""

import json

import dask
import dask.array as da
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import mixture, wide_mixture
from benchmarks.kmeans import blobs, one_centre_each
from clustering import BisectingKMeans, KMeans, MiniBatchKMeans
from clustering.blocks import Rows, Runtime
from clustering.errors import InputError
from clustering.stored import flatten, restore

pytestmark = pytest.mark.parametrize("make", [KMeans, MiniBatchKMeans, BisectingKMeans])


def test_attributes_and_methods_agree(make):
    x = mixture(3_000, 5, 6)[0]
    w = np.random.default_rng(0).uniform(0, 2, len(x))
    model = make(6, summary_size=500).fit(x, sample_weight=w)
    distances = cdist(x, model.cluster_centers_)
    own = distances[np.arange(len(x)), model.labels_]
    np.testing.assert_array_equal(model.predict(x), model.labels_)
    np.testing.assert_allclose(model.transform(x), distances, rtol=1e-6)
    assert model.inertia_ == pytest.approx(w @ own**2) == -model.score(x, sample_weight=w)
    assert model.n_iter_ >= 1 and not model.exact_
    distances[np.arange(len(x)), model.labels_] = np.inf
    labels, columns = model.model_.assign(x)
    np.testing.assert_array_equal(labels, model.labels_)
    np.testing.assert_allclose(columns["distance"], own)
    np.testing.assert_allclose(columns["margin"], np.maximum(1 - own / distances.min(axis=1), 0), atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_stored_model_labels_alike(make, metric):
    x = mixture(500, 4, 5)[0]
    model, arrays = make(5, metric=metric).fit(x), {}
    restored = restore(json.loads(json.dumps(flatten(model.model_, arrays))), arrays)
    np.testing.assert_array_equal(restored.assign(x).labels, model.labels_)
    assert len(restored.assign(x[:0]).labels) == 0


def test_scheduler_threads_and_cache_change_nothing(make, on_workers):
    x = da.from_array(mixture(9_000, 16, 20)[0], chunks=(2_000, 16))

    def fitted():
        model = make(20, summary_size=1_000).fit(x)
        return model.cluster_centers_.tobytes(), model.labels_.compute().tobytes(), model.inertia_

    expected = fitted()
    for setting in (lambda: dask.config.set(num_workers=1), Runtime(cache_bytes=0).active, on_workers):
        with setting():
            assert fitted() == expected


def test_other_blocks_give_the_same_clusters(make):
    x = mixture(20_000, 4, 10)[0]
    chunks = ((0, 5, 12_000, 0, 7_995), (3, 1))
    split = make(10, summary_size=1_000).fit(da.from_array(x, chunks=chunks))
    assert adjusted_rand_score(split.labels_.compute(), make(10, summary_size=1_000).fit(x).labels_) >= 0.999


@pytest.mark.parametrize(("metric", "weight"), [("euclidean", 1), ("euclidean", 0.1), ("cosine", 1)])
@pytest.mark.parametrize("summary_size", [None, 600])
def test_other_blocks_break_ties_alike(make, metric, weight, summary_size):
    x = np.tile(np.indices((5, 5, 5)).reshape(3, -1).T - 2, (24, 1)) / np.sqrt(2)  # every answer, equally often
    spec, w = make.entry.spec(n_clusters=11, metric=metric, summary_size=summary_size), np.full(len(x), weight)
    whole, split = (make.entry.algorithm.fit(Rows.of(x, w * 1.0, size), spec, 0) for size in (None, 700))
    np.testing.assert_array_equal(whole.model.label(x), split.model.label(x))


def test_streamed_rows_are_read_few_times(make):
    x = da.from_array(wide_mixture(60_000)[0], chunks=(20_000, 8))
    with Runtime(cache_bytes=0).active() as runtime:
        make(16, summary_size=4_000).fit(x)
    # Batches are passes too, but over rows already drawn.
    assert runtime.passes - getattr(make(16, summary_size=4_000).fit(x), "n_steps_", 0) <= 5


def test_sorted_rows_are_as_good_as_shuffled(make):
    x, truth, _ = wide_mixture(40_000)
    # NumPy's default sort orders equal keys by the CPU, and the order decides which rows the summary draws.
    shuffled, ordered = (
        np.array([make(16, summary_size=2_000, random_state=seed).fit(rows).inertia_ for seed in range(8)])
        for rows in (x, x[np.argsort(truth, kind="stable")])
    )
    assert ordered[0] <= 1.02 * shuffled[0]
    assert ordered.mean() <= 1.01 * shuffled.mean()


def test_weights_are_repeats(make):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(200, 3)), rng.integers(0, 4, 200)
    x[w == 0] += 100
    weighted, repeated = make(7).fit(x, sample_weight=w), make(7).fit(np.repeat(x, w, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(x))


def test_extreme_weights(make):
    x, w = np.array([[1.0], [1], [5], [5], [100], [100]]), [1e8] * 4 + [1e-8] * 2
    assert sorted(make(2).fit(x, sample_weight=w).cluster_centers_.ravel()) == pytest.approx([1, 5])


def test_one_heavy_row_among_many(make):
    x, w = mixture(30_000, 2, 3)[0], np.ones(30_000)
    x[7], w[7] = (9, 9), 1e9
    model = make(4, summary_size=500).fit(x, sample_weight=w)
    np.testing.assert_allclose(model.cluster_centers_[model.labels_[7]], x[7], atol=1e-3)
    assert len(np.unique(model.labels_)) == 4


def test_sse_does_not_cancel(make):
    x = np.array([[-1.0001], [-0.9999], [0.9999], [1.0001]], np.float32)
    assert make(2).fit(x).inertia_ == pytest.approx(4e-8, rel=0.01)


def test_an_offset_changes_no_cluster(make):
    x = 0.5 * blobs("unequal", 4, 2_000, 0)[0]
    near, far = (make(4, summary_size=500).fit(x + offset) for offset in (0, 1e8))
    assert adjusted_rand_score(near.labels_, far.labels_) == 1
    assert far.inertia_ == pytest.approx(near.inertia_, rel=1e-3)


@pytest.mark.parametrize("copies", [1, 500])
def test_too_few_distinct_rows(make, copies):
    x = np.tile(np.r_[0:9, 0:8][:, None] * [0.1, 0.7], (copies, 1))
    with pytest.warns(ConvergenceWarning, match="9 clusters, not 10"):
        model = make(10, summary_size=100).fit(x)
    assert len(np.unique(model.cluster_centers_, axis=0)) == len(np.unique(model.labels_)) == 9
    assert model.inertia_ == 0


@pytest.mark.parametrize("equal", [100, 50_000])
def test_many_equal_rows_and_a_few_others(make, equal):
    x = np.concatenate([np.zeros((equal, 2)), np.random.default_rng(0).normal(size=(10, 2))])
    assert len(np.unique(make(5, summary_size=200).fit(x).labels_)) == 5


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (1, 3, 1), (30, 1, 4), (30, 2, 1), (30, 2, 30)])
def test_shapes(make, n, d, k):
    x = np.random.default_rng(0).normal(size=(n, d))
    model = make(k).fit(x)
    assert model.exact_ and len(np.unique(model.labels_)) == k
    means = [x[model.labels_ == j].mean(axis=0) for j in range(k)]
    np.testing.assert_allclose(model.cluster_centers_, means)


def test_fifty_far_rows_among_five_million(make):
    x = np.random.default_rng(0).standard_normal((5_000_000, 2), np.float32)
    x[::2] += 20
    x[123_456:123_506] += 2_000
    labels = make(3).fit(x).labels_
    assert np.bincount(labels)[labels[123_456]] == 50


@pytest.mark.parametrize("summary_size", [300, None])
def test_cosine_clusters_directions(make, summary_size):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2_000)
    x = (np.eye(6)[truth] + rng.normal(0, 0.05, (2_000, 6))) * 10.0 ** rng.uniform(-200, 200, (2_000, 1))
    x[:3] = 0
    model = make(4, metric="cosine", summary_size=summary_size).fit(x)
    assert adjusted_rand_score(truth[3:], model.labels_[3:]) == 1
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    np.testing.assert_array_equal(model.predict(x), model.labels_)
    tame = x[3:] / np.abs(x[3:]).max(axis=1, keepdims=True)
    expected = cdist(tame, model.cluster_centers_, "cosine")
    np.testing.assert_allclose(model.transform(tame), expected, atol=1e-12)
    distances = model.model_.assign(x).columns["distance"]
    np.testing.assert_allclose(distances, np.r_[1, 1, 1, expected.min(axis=1)], atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_parallel_rows_are_one_direction(make, dtype):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(3, 5))[np.arange(90) % 3] * rng.uniform(1, 9, (90, 1))).astype(dtype)
    with pytest.warns(ConvergenceWarning, match="3 clusters, not 5"):
        assert adjusted_rand_score(np.arange(90) % 3, make(5, metric="cosine").fit(x).labels_) == 1


def test_opposite_directions(make):
    x = np.array([[1.0, 0], [-2, 0], [0, 3], [0, -1]])
    assert len(np.unique(make(4, metric="cosine").fit(x).labels_)) == 4
    assert np.linalg.norm(make(1, metric="cosine").fit(x).cluster_centers_) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")
def test_bad_input_is_refused(make):
    with pytest.raises(InputError, match="Every row is zero"):
        make(1, metric="cosine").fit(np.zeros((4, 2)))
    with pytest.raises(InputError, match="summary_size is 3, below n_clusters"):
        make(4, summary_size=3).fit(np.eye(5))
    for summary_size in (10, None):
        with pytest.raises(InputError, match="too large"):
            make(2, summary_size=summary_size).fit(np.arange(50.0)[:, None] * 1e200)


def test_a_sweep_never_raises_the_sse_and_finds_the_blobs(make):
    rng = np.random.default_rng(0)
    means = rng.normal(0, 30, (30, 8))
    x, w = means[rng.integers(30, size=1_500)] + rng.normal(size=(1_500, 8)), rng.uniform(1, 9, 1_500)
    ks = [2, 3, 7, *range(12, 36), 50]
    models = make.entry.algorithm.sweep(Rows.of(x, w), make.entry.spec(), 0, ks)
    assert [model.n_clusters for model in models] == ks
    assert (np.diff([w @ model.assign(x).columns["distance"] ** 2 for model in models]) < 0).all()
    assert one_centre_each(models[ks.index(30)].centres, means)


def test_a_sweep_past_the_distinct_rows(make):
    models = make.entry.algorithm.sweep(Rows.of(np.tile(np.eye(3), (4, 1))), make.entry.spec(), 0, [1, 2, 3, 5])
    assert [model.n_clusters for model in models] == [1, 2, 3, 3]
