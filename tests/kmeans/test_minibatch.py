import dask.array as da
import numpy as np
import pytest
from sklearn import cluster

from benchmarks.data import wide_mixture
from benchmarks.kmeans import one_centre_each, sse
from clustering import MiniBatchKMeans
from clustering.blocks import Rows
from clustering.errors import InputError
from clustering.kmeans import batches as batching


def drawn(rows, size, count):
    for batch in batching.batches(rows, size, count, 0):
        blocks = batch.collect()
        yield np.concatenate([b.x[:, 0] for b in blocks]).astype(int), np.concatenate([b.w for b in blocks])


def test_an_epoch_draws_each_row_once_from_all_blocks():
    epoch = [numbers for numbers, _ in drawn(Rows.of(np.arange(8_000.0)[:, None], block_rows=1_000), 200, 40)]
    np.testing.assert_array_equal(np.sort(np.concatenate(epoch)), np.arange(8_000))
    assert all(len(set(numbers // 1_000)) == 8 for numbers in epoch)


def test_batches_follow_the_weights():
    w = np.r_[0, 1e6, np.tile([1.0, 3], 499)]
    totals = np.zeros(1_000)
    for numbers, weights in drawn(Rows.of(np.arange(1_000.0)[:, None], w * 1.0), 900, 100):
        assert 1 in numbers and 0 not in numbers
        np.add.at(totals, numbers, weights / 90)
    assert totals[1] == pytest.approx(1e6) and totals[2:].sum() == pytest.approx(w[2:].sum(), rel=0.2)


def test_batches_depend_on_neither_blocks_nor_memory(monkeypatch):
    x = np.arange(3_000.0)[:, None]
    expected = [numbers.tolist() for numbers, _ in drawn(Rows.of(x), 170, 50)]
    monkeypatch.setattr(batching, "_MOST_BYTES", 0)
    assert [numbers.tolist() for numbers, _ in drawn(Rows.of(x, block_rows=700), 170, 50)] == expected


def test_steps_do_not_reread_the_rows():
    x, reads = wide_mixture(20_000)[0], []
    rows = Rows.of(x, block_rows=len(x))
    counted = Rows(rows.blocks.map(lambda block: reads.append(1) or block), rows.sizes, 8, x.dtype)
    spec = MiniBatchKMeans.entry.spec(n_clusters=16, batch_size=200, max_iter=2, tol=0, max_no_improvement=None)
    assert MiniBatchKMeans.entry.algorithm.fit(counted, spec, 0).details["n_steps"] == 200
    assert len(reads) <= 5


def test_small_batches_converge_on_sorted_rows():
    x, truth, means = wide_mixture(40_000)
    start = means + np.random.default_rng(0).normal(0, 0.7, means.shape)
    model = MiniBatchKMeans(16, init=start, batch_size=500).fit(
        da.from_array(x[np.argsort(truth, kind="stable")], (5_000, 8))
    )
    assert model.inertia_ < 1.01 * sse(x, means) < sse(x, start) / 1.2


@pytest.mark.parametrize("rule", [{"tol": 1e-3}, {"max_no_improvement": 3}])
def test_each_rule_stops_early(rule):
    options = {"batch_size": 500, "max_iter": 10, "tol": 0, "max_no_improvement": None}
    model = MiniBatchKMeans(16, **options | rule).fit(wide_mixture(10_000)[0])
    assert model.n_steps_ < 100 and model.n_iter_ == -(-model.n_steps_ // 20)


def test_batches_may_be_empty():
    x = np.random.default_rng(0).normal(size=(50, 2))
    assert np.isfinite(MiniBatchKMeans(3, init="random", batch_size=1).fit(x).cluster_centers_).all()


def test_partial_fit_equals_scikit_learns():
    x, _, means = wide_mixture(3_000)
    x, w = x.astype(np.float64), np.random.default_rng(0).uniform(0, 2, 3_000)
    ours = MiniBatchKMeans(16, init=means)
    theirs = cluster.MiniBatchKMeans(16, init=means, reassignment_ratio=0, n_init=1)
    for part in np.split(np.arange(3_000), 10):
        for model in (ours, theirs):
            model.partial_fit(x[part], sample_weight=w[part])
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_steps_ == 10 and ours.counts_.sum() == pytest.approx(w.sum())


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_partial_fit_on_a_sorted_stream(metric):
    x, truth, means = wide_mixture(8_000, d=24, k=8)
    model = MiniBatchKMeans(8, metric=metric)
    for part in np.split(x[np.argsort(truth, kind="stable")], 20):
        model.partial_fit(part)
    if metric == "cosine":
        means /= np.linalg.norm(means, axis=1, keepdims=True)
    assert one_centre_each(model.cluster_centers_, means)
    assert model.counts_.sum() == pytest.approx(8_000)


def test_partial_fit_continues_a_fit_and_keeps_its_numbers():
    x = wide_mixture(6_000)[0]
    model = MiniBatchKMeans(16).fit(x[:3_000])
    before = model.cluster_centers_
    for part in np.split(x[3_000:], 6):
        model.partial_fit(part)
    assert 0 < np.abs(model.cluster_centers_ - before).max() < 1


def test_partial_fit_grows_from_a_first_batch_of_equal_rows():
    model = MiniBatchKMeans(3, init="k-means++").partial_fit(np.zeros((5, 1)))
    assert model.n_clusters_ == 1
    assert sorted(model.partial_fit([[10.0], [20]]).cluster_centers_.ravel()) == [0, 10, 20]


def test_partial_fit_refuses_a_small_first_batch_and_other_columns():
    with pytest.raises(InputError, match="first batch"):
        MiniBatchKMeans(3).partial_fit(np.eye(2))
    with pytest.raises(ValueError, match="features"):
        MiniBatchKMeans(2).partial_fit(np.eye(2)).partial_fit(np.eye(3))
