import dask
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.metrics import adjusted_rand_score

from clustering.blocks import Geometry
from clustering.metrics.metric import Metric
from clustering.metrics.traits import METRICS
from clustering.neighbours.kdtree import KDTree


def case(name, n=300, seed=0):
    """A metric, rows that suit it, and their distances."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2 if name == "haversine" else 5)) * 0.3
    metric = Metric(name, 3.0, Geometry(radius=6371.0))
    if name in ("hamming", "jaccard"):
        x = rng.integers(0, 2, (n, 14)).astype(float)
    elif name == "gower":
        x[:, 3:] = rng.integers(0, 2, (n, 2))
        x[:, 1:][rng.random((n, 4)) < 0.05] = np.nan
        metric = Metric(name, geometry=Geometry(np.array([0, 0, 0, 1, 2]), rng.uniform(1, 2, 5)))
    elif name == "precomputed":
        x = Metric().pairwise(x, x)
    return metric, x, x if metric.precomputed else metric.pairwise(x, x)


def check_against_matrix(metric, x, matrix, w, k, radius):
    tree = KDTree(metric, x)
    np.testing.assert_allclose(tree.weight_within(radius, w), (matrix <= radius) @ w)
    order = np.argsort(matrix, axis=1)
    reached = np.cumsum(w[order], axis=1) >= k
    cores = np.where(reached, np.take_along_axis(matrix, order, 1), np.inf).min(axis=1)
    np.testing.assert_allclose(tree.kth_distance(k, w), cores)
    assert adjusted_rand_score(tree.components(radius), connected_components(matrix <= radius)[1]) == 1
    if np.isfinite(cores).all():
        reach = np.maximum(matrix, np.maximum.outer(cores, cores))
        edges = tree.spanning_tree(cores)
        np.testing.assert_allclose(edges.lengths, reach[edges.first, edges.second])
        np.testing.assert_allclose(edges.lengths + 1, np.sort(minimum_spanning_tree(reach + 1).data))
    keep = np.arange(len(x)) % 3 == 0
    found, gaps = tree.subset(keep).nearest(x, radius)
    least = matrix[:, keep].min(axis=1)
    np.testing.assert_allclose(gaps, np.where(least <= radius, least, np.inf), atol=1e-15)
    np.testing.assert_allclose(matrix[:, keep][found >= 0, found[found >= 0]], gaps[found >= 0], atol=1e-15)


@pytest.mark.parametrize("name", METRICS)
def test_every_search_matches_the_distance_matrix(name):
    metric, x, matrix = case(name)
    w = np.random.default_rng(1).integers(1, 4, len(x)).astype(float)
    check_against_matrix(metric, x, matrix, w, 9, np.quantile(matrix, 0.012, method="lower"))


@given(st.integers(1, 400), st.integers(1, 4), st.integers(1, 30), st.integers(1, 80), st.integers(0, 99))
def test_lattices_with_ties_and_equal_rows(n, d, side, k, seed):
    x = np.random.default_rng(seed).integers(0, side, (n, d)).astype(float)
    check_against_matrix(Metric(), x, Metric().pairwise(x, x), np.ones(n), k, np.sqrt(3))


def test_values_over_hundreds_of_magnitudes():
    x = 1.5 ** np.arange(-800.0, 800)[:, None]
    assert (KDTree(Metric(), x).nearest(x)[0] == np.arange(len(x))).all()


def test_the_spanning_tree_is_the_same_on_any_number_of_threads():
    tree = KDTree(Metric(), np.random.default_rng(0).normal(size=(30_000, 2)).round(2))
    cores, trees = tree.kth_distance(6), []
    for threads in (1, 4):
        with dask.config.set(num_workers=threads):
            trees.append(tree.spanning_tree(cores))
    np.testing.assert_array_equal(*trees)


@pytest.mark.parametrize("offset", [0, 1e8])
def test_wide_rows_are_screened_without_loss(offset):
    x = np.random.default_rng(0).integers(0, 3, (1500, 50)).astype(float) + offset
    x[:700] += 1000
    check_against_matrix(Metric(), x, Metric().pairwise(x, x), np.ones(len(x)), 5, 6.0)
