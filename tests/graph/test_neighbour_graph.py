import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from clustering.blocks import Runtime
from clustering.blocks.sparse import Sparse
from clustering.errors import InputError
from clustering.metrics.metric import Metric
from clustering.neighbours.algebra import eigen, orthonormal, product
from clustering.neighbours.graph import neighbour_graph
from clustering.neighbours.network import Network
from clustering.neighbours.spectrum import leading_vectors


def others(x, metric):
    table = metric.pairwise(x, x)
    np.fill_diagonal(table, np.inf)
    return table


def assert_nearest(graph, x, metric, slack=1e-12):
    table = others(x, metric)
    least = np.sort(table)[:, : graph.neighbours.shape[1]]
    np.testing.assert_allclose(graph.distances, least, rtol=slack, atol=slack * least.max(initial=0))
    np.testing.assert_allclose(
        np.take_along_axis(table, graph.neighbours, 1), least, slack, slack * least.max(initial=0)
    )


def recall(graph, x, metric):
    table = others(x, metric)
    limits = np.sort(table)[:, graph.neighbours.shape[1] - 1, None]
    return (np.take_along_axis(table, graph.neighbours, 1) <= limits).mean()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(1, 700),
    st.integers(1, 40),
    st.sampled_from([1e-20, 1, 1e15]),
    st.sampled_from([0, 1e5]),
    st.sampled_from([np.float32, np.float64]),
)
def test_small_graphs_are_exact_at_any_scale_and_with_far_groups(n, d, scale, offset, dtype):
    random = np.random.default_rng(n)
    x = ((random.normal(size=(n, d)) + offset * random.integers(2, size=(n, 1))) * scale).astype(dtype)
    graph = neighbour_graph(x, Metric(), 7)
    assert graph.neighbours.shape == (n, min(7, n - 1)) and graph.recall is None
    assert_nearest(graph, x, Metric())


def test_a_tie_goes_to_the_earliest_row():
    x = np.random.default_rng(0).integers(3, size=(600, 4)).astype(float)
    expected = np.argsort(others(x, Metric()), kind="stable")[:, :20]
    np.testing.assert_array_equal(neighbour_graph(x, Metric(), 20).neighbours, expected)


@pytest.mark.parametrize("name", ["cosine", "haversine", "manhattan", "jaccard"])
def test_other_metrics(name):
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2 if name == "haversine" else 9))
    x[::7, 1:], x[5] = 0, 0
    assert_nearest(neighbour_graph(x, Metric(name), 6), x, Metric(name), 1e-5)


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_sparse_rows_find_what_dense_ones_do(name):
    x = sparse.random_array((300, 80), density=0.03, rng=0).toarray()
    graph = neighbour_graph(Sparse.of(sparse.csr_array(x[:250]), float), Metric(name), 6)
    assert_nearest(graph, x[:250], Metric(name), 1e-9)
    found = graph.index.search(Sparse.of(sparse.csr_array(x[250:]), float), 3)
    np.testing.assert_allclose(
        found.distances, np.sort(Metric(name).pairwise(x[250:], x[:250]))[:, :3], atol=1e-9
    )


@pytest.mark.parametrize("kind", ["narrow", "wide", "sparse"])
def test_large_graphs_report_their_recall_on_any_threads(digits, approximate, kind):
    x, metric = digits[0], Metric("cosine")
    if kind == "wide":
        x = x @ np.random.default_rng(0).normal(size=(64, 200)).astype(np.float32)
    if kind == "sparse":
        x = np.eye(64 * 17, dtype=np.float32)[x.astype(int) + 17 * np.arange(64)][x.any(axis=1), ::4].sum(
            axis=1
        )
    given = Sparse.of(sparse.csr_array(x), x.dtype) if kind == "sparse" else x
    graph = neighbour_graph(given, metric, 10)
    assert abs(graph.recall - recall(graph, x, metric)) < 0.05
    assert graph.recall > (0.3 if kind == "sparse" else 0.95)
    with Runtime(workers=1).active():
        np.testing.assert_array_equal(neighbour_graph(given, metric, 10).neighbours, graph.neighbours)
    one_by_one = [graph.index.search(given[i : i + 1], 5).rows[0] for i in range(20)]
    np.testing.assert_array_equal(one_by_one, graph.index.search(given, 5).rows[:20])


def test_values_whose_squares_overflow_are_refused():
    with pytest.raises(InputError, match="too large"):
        neighbour_graph(np.arange(20.0).reshape(10, 2) * 1e200, Metric(), 3)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-3), (np.float64, 1e-7)])
def test_products_are_close_and_follow_no_order_of_summing(dtype, error):
    random = np.random.default_rng(0)
    a, b, order = (
        random.integers(-99, 999, (50, 512)) / 4,
        random.integers(99, size=(30, 512)) / 2,
        random.permutation(512),
    )
    found = product(a, b, dtype)
    np.testing.assert_allclose(found, a @ b.T, rtol=error)
    np.testing.assert_array_equal(found, product(a[:, order], b[:, order], dtype))


def test_eigenvectors_and_bases_agree_with_lapack():
    a = np.random.default_rng(0).normal(size=(30, 30))
    values, vectors = eigen(a + a.T)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a + a.T)[::-1], atol=1e-9)
    np.testing.assert_allclose(vectors.T * values @ vectors, a + a.T, atol=1e-8)
    basis = orthonormal(np.vstack([a[:5], a[0] + a[1]]))
    np.testing.assert_allclose(basis @ basis.T, np.diag([1, 1, 1, 1, 1, 0]), atol=1e-12)


def test_a_network_is_symmetric_and_its_leading_vectors_are_found(digits):
    network = Network.of(neighbour_graph(digits[0][:400], Metric(), 20), 1.0 + np.arange(400) % 3)
    matrix = sparse.csr_array((network.weights, network.ends, network.starts)).toarray()
    np.testing.assert_array_equal(matrix, matrix.T)
    scales = matrix.sum(axis=1) ** -0.5
    expected = np.linalg.eigh(matrix * scales * scales[:, None])[1][:, -6:]
    found = leading_vectors(network, 6, np.random.default_rng(0))
    assert np.linalg.svd(expected.T @ found)[1].min() > 0.999
