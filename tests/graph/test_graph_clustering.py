import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score as ari

from clustering import DBSCAN, Leiden, SpectralClustering
from clustering.blocks import Rows, runtime
from clustering.blocks.arrays import as_rows
from clustering.errors import InputError
from clustering.graph.evidence import cohesion, is_wide
from clustering.graph.modularity import Modularity
from clustering.metrics.metric import Metric
from clustering.neighbours.graph import neighbour_graph
from clustering.neighbours.network import Network
from clustering.registry import ALGORITHMS

both = pytest.mark.parametrize("estimator", [Leiden, SpectralClustering])
COSINE = Metric("cosine")


def test_leiden_finds_the_digits_unaided_and_its_resolution_repeats_the_fit(digits):
    x, truth = digits
    fitted = Leiden(metric="cosine").fit(x)
    assert ari(fitted.labels_, truth) > 0.85 and fitted.recall_ == 1
    assert (np.diff(np.bincount(fitted.labels_)) <= 0).all()
    again = Leiden(metric="cosine", resolution=fitted.resolution_).fit_predict(x)
    np.testing.assert_array_equal(again, fitted.labels_)
    assert Leiden(metric="cosine", resolution=6).fit(x).n_clusters_ > 2 * fitted.n_clusters_


def test_the_automatic_resolution_suits_few_clusters_and_many(digits):
    x, truth = (part[np.isin(digits[1], (0, 3, 6))] for part in digits)
    assert ari(Leiden().fit_predict(x), truth) > 0.95 > ari(Leiden(resolution=1).fit_predict(x), truth)
    random, truth = np.random.default_rng(0), np.arange(2400) % 80
    x = random.normal(size=(80, 40))[truth] + random.normal(0, 0.6, (2400, 40))
    assert ari(Leiden().fit_predict(x), truth) > 0.95


def test_an_iteration_raises_the_plainly_computed_modularity_with_connected_clusters(digits):
    network = Network.of(neighbour_graph(digits[0][:600], COSINE, 8))
    matrix = sparse.csr_array((network.weights, network.ends, network.starts)).toarray()
    surplus = (matrix - 2 * np.outer(matrix.sum(0), matrix.sum(0)) / matrix.sum()) / matrix.sum()
    objective, random, labels, before = Modularity.of(network), np.random.default_rng(0), None, 0
    for _ in range(6):
        labels = objective.improved(2, random, labels)
        same = labels[:, None] == labels
        assert objective.value(labels, 2) == pytest.approx(surplus[same].sum())
        assert surplus[same].sum() >= before - 1e-12
        assert connected_components(matrix * same)[0] == labels.max() + 1
        before = surplus[same].sum()
    pulls = (surplus - np.diag(np.diag(surplus))) @ np.eye(labels.max() + 1)[labels]
    assert (pulls.max(axis=1) <= pulls[np.arange(600), labels] + 1e-12).all()  # no node would move


@both
def test_given_k_and_new_rows(estimator, digits):
    x, truth = digits
    fitted = estimator(10, metric="cosine").fit(x[::2])
    assert fitted.n_clusters_ == 10
    assert ari(fitted.predict(x[1::2]), truth[1::2]) > 0.72
    shares = fitted.model_.assign(x).columns["probability"]
    assert shares.min() > 0 and shares.max() == 1 and shares.mean() > 0.85


@both
def test_rings_and_a_small_far_group(estimator):
    x, truth = make_circles(1500, noise=0.04, factor=0.5, random_state=0)
    x, truth = np.vstack([x, np.random.default_rng(0).normal(9, 0.1, (50, 2))]), np.append(truth, [2] * 50)
    assert ari(estimator(3).fit_predict(x), truth) == 1


@both
def test_more_components_than_k_join_their_nearest(estimator):
    places = np.repeat([0, 10, 100, 110, 300], 60)
    x = places[:, None] + np.random.default_rng(0).normal(0, 0.3, (300, 2))
    assert ari(estimator(3).fit_predict(x), places // 50) == 1


@both
def test_a_distance_matrix_gives_its_metrics_labels(estimator, digits):
    x = digits[0][:300]
    matrix = Metric("manhattan").pairwise(x, x)
    expected = estimator(5, metric="cityblock").fit_predict(x)
    np.testing.assert_array_equal(estimator(5, metric="precomputed").fit_predict(matrix), expected)
    with pytest.raises(InputError, match="not similarities"):
        estimator(5, metric="precomputed").fit(matrix.max() - matrix)


def test_a_large_graph_is_built_on_the_workers_with_the_same_labels(digits, approximate, on_workers):
    x = np.tile(digits[0], 4)
    fitted = Leiden(metric="cosine").fit(x)
    assert ari(fitted.labels_, digits[1]) > 0.8
    np.testing.assert_array_equal(fitted.predict(x), fitted.labels_)
    with on_workers():
        labels = Leiden(metric="cosine").fit_predict(da.from_array(x, (500, -1))).compute()
    np.testing.assert_array_equal(labels, fitted.labels_)


@pytest.mark.parametrize("name", ["leiden", "spectral"])
def test_a_sweep_gives_each_k(name, digits):
    entry = ALGORITHMS[name]
    models = entry.algorithm.sweep(Rows.of(digits[0][:300]), entry.spec(n_clusters=9), 0, [1, 4, 9])
    assert [model.n_clusters for model in models] == [1, 4, 9]


def test_k_and_a_resolution_exclude_each_other(digits):
    with pytest.raises(InputError, match="not both"):
        Leiden(3, resolution=2).fit(digits[0])


def test_n_jobs_is_the_thread_count(digits, monkeypatch):
    seen = set()
    monkeypatch.setattr("clustering.estimator.answer", lambda *_: seen.add(runtime().threads))
    DBSCAN(n_jobs=3, metric="l1").fit(digits[0][:50, 20:22]).predict(digits[0][:5, 20:22])
    assert seen == {3}
    with pytest.raises(InputError, match="n_jobs is 0"):
        DBSCAN(n_jobs=0).fit(digits[0])


def test_true_digits_are_clear_and_shuffled_labels_are_not(digits):
    x, truth = digits
    assert is_wide(x) and cohesion(x, truth, COSINE).grade == "clear"
    assert cohesion(x, np.sort(truth), COSINE).grade == cohesion(x, 0 * truth - 1, COSINE).grade == "none"


@pytest.mark.parametrize("kind", ["gaussian", "skewed", "categories"])
def test_leidens_cuts_of_rows_without_clusters_are_none(kind):
    random = np.random.default_rng(1)
    x = {
        "gaussian": random.normal(size=(600, 64)) / np.sqrt(np.arange(1, 65)),
        "skewed": random.lognormal(size=(600, 40)),
        "categories": np.eye(10)[random.integers(10, size=(600, 4))].reshape(600, -1),
    }[kind]
    assert is_wide(x) and cohesion(x, Leiden(metric="cosine").fit_predict(x), COSINE).grade == "none"


def test_many_columns_of_few_directions_or_few_rows_are_not_wide():
    random = np.random.default_rng(0)
    assert not is_wide(random.normal(size=(500, 3)) @ random.normal(size=(3, 60)))
    assert not is_wide(np.eye(50)[random.integers(50, size=500)])


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_narrow_input_gives_the_labels_of_float32(digits, dtype):
    x = digits[0][:300]
    assert as_rows(x.astype(dtype)).dtype == np.float32
    np.testing.assert_array_equal(Leiden().fit_predict(x.astype(dtype)), Leiden().fit_predict(x))
