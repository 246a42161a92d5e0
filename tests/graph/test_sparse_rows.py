import tracemalloc

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.utils.estimator_checks import check_estimator

import clustering
from clustering import DBSCAN, KMeans, Leiden, MiniBatchKMeans, TruncatedSVD, evaluation
from clustering.blocks.sparse import Sparse
from clustering.errors import InputError
from clustering.kmeans.kernels.hartigan import move_rows
from clustering.neighbours.nearest import frozen
from clustering.registry import ALGORITHMS

TAKERS = [entry.estimator for entry in ALGORITHMS.values() if entry.spec.takes_sparse]
metrics = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def in_blocks(x, sizes):
    return da.from_array(sparse.csr_matrix(x), (sizes, -1), asarray=False)


def test_rows_are_picked_joined_and_narrowed_as_an_arrays_are():
    random = np.random.default_rng(0)
    x = random.normal(size=(30, 9)) * (random.random((30, 9)) < 0.15)
    rows = Sparse.of(sparse.coo_array(x), float)
    for index in (slice(3, 20), slice(9, 9), slice(1, None, 4), random.integers(30, size=40), x[:, 0] > 0):
        np.testing.assert_array_equal(rows[index].dense(), x[index])
    np.testing.assert_array_equal(np.concatenate([rows[:7], rows[:0], rows[7:]]).dense(), x)
    np.testing.assert_array_equal(rows.within(np.array([1, 4])).dense(), x[:, [1, 4]])
    np.testing.assert_array_equal(rows.transposed().dense(), x.T)
    with pytest.raises(InputError, match="these are sparse"):
        np.asarray(rows)


def test_repeated_and_unsorted_entries_are_summed_and_the_input_is_untouched():
    x = sparse.csr_array(([1.0, 2, 3, 0], [2, 0, 2, 1], [0, 3, 4]), (2, 3))
    np.testing.assert_array_equal(Sparse.of(x, float).values, [2, 4])
    assert x.indices.tolist() == [2, 0, 2, 1]


@metrics
@pytest.mark.parametrize("name", TAKERS)
def test_topics_are_found_from_any_blocks_and_predict_agrees(name, metric, topics):
    x, truth = topics
    fitted = getattr(clustering, name)(4, metric=metric).fit(x)
    assert ari(fitted.labels_, truth) > 0.95
    np.testing.assert_array_equal(fitted.predict(x.tocsc()), fitted.labels_)
    np.testing.assert_array_equal(fitted.predict(x[:30].toarray()), fitted.labels_[:30])
    lazy = getattr(clustering, name)(4, metric=metric).fit_predict(in_blocks(x, (100, 0, 500)))
    np.testing.assert_array_equal(lazy.compute(), fitted.labels_)


@metrics
def test_lloyds_passes_are_those_of_the_dense_rows(metric, topics):
    x, w = topics[0][:, :200], np.arange(600) % 3 / 2
    start = np.vstack([x[:6].toarray(), np.full(200, -9)])  # the last is nobody's nearest
    ours, dense = (
        KMeans(7, metric=metric, init=start, tol=0).fit(given, sample_weight=w) for given in (x, x.toarray())
    )
    np.testing.assert_array_equal(ours.labels_, dense.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    np.testing.assert_allclose(ours.transform(x), dense.transform(x.toarray()), atol=1e-7)
    assert ours.inertia_ == pytest.approx(dense.inertia_) == -ours.score(x, sample_weight=w)
    found, expected = (ours.model_.assign(given).columns for given in (Sparse.of(x, float), x.toarray()))
    np.testing.assert_allclose(found["margin"], expected["margin"], atol=1e-7)


def test_a_sample_on_workers_gives_the_same_labels(topics, on_workers):
    x, model = in_blocks(topics[0], 200), KMeans(4, summary_size=200)
    expected = model.fit_predict(x).compute()
    with on_workers():
        np.testing.assert_array_equal(model.fit_predict(x).compute(), expected)
    assert ari(expected, topics[1]) > 0.95


def test_batches_and_streams(topics):
    x, truth = topics
    assert ari(MiniBatchKMeans(4, batch_size=100).fit_predict(x), truth) > 0.95
    assert ari(MiniBatchKMeans(4).partial_fit(x[:300]).partial_fit(x[300:]).predict(x), truth) > 0.95


def test_nothing_is_made_dense(topics):
    x = sparse.hstack([topics[0], sparse.csr_array((600, 100_000))], "csr")  # 500 MB as an array
    steps = [getattr(clustering, name)(2).fit for name in TAKERS] + [TruncatedSVD(5).fit_transform]
    steps += [
        lambda x: evaluation.silhouette_score(x, topics[1]),
        lambda x: evaluation.davies_bouldin_score(x, topics[1]),
    ]
    for step in steps:
        step(topics[0])
    tracemalloc.start()
    for step in steps:
        step(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize(
    ("score", "options"),
    [(f"{name}_score", {}) for name in ("calinski_harabasz", "davies_bouldin", "squared_silhouette", "dbcv")]
    + [(f"{name}_score", {"metric": m}) for name in ("silhouette", "dunn") for m in ("l2", "cosine")]
    + [("criterion_functions", {})],
)
def test_scores_are_those_of_the_dense_rows(score, options, topics):
    x, labels, w = topics[0][:200, :300], np.arange(200) % 5 - 1, 1 + np.arange(200) % 3
    expected = getattr(evaluation, score)(x.toarray(), labels, sample_weight=w, **options)
    for given in (x, in_blocks(x, (50, 0, 150))):
        assert getattr(evaluation, score)(given, labels, sample_weight=w, **options) == pytest.approx(expected)


def test_the_svd_agrees_with_lapack(topics):
    x = topics[0][:, :400]
    fitted, (_, values, axes) = TruncatedSVD(4).fit(in_blocks(x, 250)), np.linalg.svd(x.toarray())
    np.testing.assert_allclose(fitted.singular_values_, values[:4], rtol=1e-3)
    assert np.linalg.svd(fitted.components_ @ axes[:4].T)[1].min() > 0.999
    np.testing.assert_allclose(fitted.transform(x), x @ fitted.components_.T, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_the_svd_passes_scikit_learns_checks():
    results = check_estimator(TruncatedSVD(), on_fail=None)
    assert [(found["check_name"], found["exception"]) for found in results if found["status"] == "failed"] == []


def test_what_needs_dense_rows_says_what_to_use(topics):
    x, truth = topics
    for refused in (
        DBSCAN().fit,
        Leiden(metric="manhattan").fit,
        KMeans(2, size_min=0.1).fit,
        lambda x: evaluation.silhouette_score(x, truth, metric="manhattan"),
        lambda x: evaluation.cluster_verdict(x, truth),
        lambda x: evaluation.cluster_stability(KMeans(4).fit(x), x),
        lambda x: evaluation.choose_n_clusters(KMeans(), x, range(2, 5)),
    ):
        with pytest.raises(InputError, match="TruncatedSVD"):
            refused(x)


def test_a_value_that_is_not_finite_is_named():
    with pytest.raises(InputError, match="NaN, at row 2, column 1"):
        KMeans(2).fit(sparse.csr_array([[1, 0], [0, 0], [3, np.nan]]))


def test_after_hartigans_method_no_single_move_lowers_the_sse(topics):
    x, w = topics[0][:40, :200], 1.0 + np.arange(40) % 2

    def sse(labels):
        parts = ((x[labels == j].toarray(), w[labels == j]) for j in set(labels))
        return sum(v @ np.square(rows - np.average(rows, 0, v)).sum(axis=1) for rows, v in parts)

    labels = np.arange(40, dtype=np.int32) % 3
    found = move_rows(Sparse.of(x, float).arrays, frozen(w), labels, np.zeros((200, 3)), False, 99, 0.0)
    assert found + w @ x.power(2).sum(axis=1) == pytest.approx(sse(labels))
    moves = (np.where(np.arange(40) == i, j, labels) for i in range(40) for j in range(3))
    assert min(map(sse, moves)) >= sse(labels) - 1e-9
