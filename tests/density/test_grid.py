import tracemalloc

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import shapes
from clustering import GridClustering
from clustering.density import grid
from clustering.errors import InputError


@given(st.integers(1, 3), st.integers(1, 3), st.integers(0, 99))
def test_dense_cells_are_joined_as_in_an_image(d, min_samples, seed):
    cells = np.random.default_rng(seed).integers(0, 12, (12**d // 2, d))
    counts = np.zeros((12,) * d)
    np.add.at(counts, tuple(cells.T), 1)
    expected = scipy.ndimage.label(counts >= min_samples, np.ones((3,) * d))[0][tuple(cells.T)]
    labels = GridClustering(cell_size=1, min_samples=min_samples, min_cluster_size=1).fit_predict(cells)
    assert adjusted_rand_score(expected[expected > 0], labels[expected > 0]) == 1
    assert (labels[expected > 0] >= 0).all()


@pytest.mark.parametrize("n", [20_000, 120_000])
def test_defaults_find_the_shapes_despite_an_outlier(n):
    x, truth = shapes(n)
    x[0] = 1e30
    fitted = GridClustering().fit(x)
    assert (fitted.n_clusters_, fitted.labels_[0]) == (4, -1)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.93
    np.testing.assert_allclose(fitted.ranges_[0], [(0, 0.7, 8.3), (1, 1.2, 8.8)], atol=0.3)


@pytest.mark.parametrize(("n", "size"), [(3000, {}), (70_000, {"n_bins": 12})])
def test_subspace_clusters_are_found_with_their_columns(n, size):
    rng = np.random.default_rng(0)
    x, truth = rng.random((n, 15)), rng.choice(4, n, p=[0.1, 0.4, 0.3, 0.2]) - 1
    planted = [{0: 0.2, 3: 0.7, 9: 0.5}, {3: 0.3, 5: 0.8, 6: 0.4, 12: 0.15}, {1: 0.6, 9: 0.85, 14: 0.25}]
    for label, centres in enumerate(planted):
        for column, centre in centres.items():
            x[truth == label, column] = rng.normal(centre, 0.025, (truth == label).sum())
    fitted = GridClustering(**size).fit(x)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.9
    for ranges, centres in zip(fitted.ranges_, planted, strict=True):
        assert [column for column, _, _ in ranges] == list(centres)
        assert all(low < centres[column] < high < low + 0.45 for column, low, high in ranges)


def test_rounded_columns_do_not_slice_the_clusters():
    x, truth = shapes(60_000)
    assert adjusted_rand_score(truth, GridClustering().fit_predict(x.round(1))) > 0.93


def test_even_noise_has_no_subspace_clusters():
    assert GridClustering().fit(np.random.default_rng(0).random((5000, 10))).n_clusters_ == 0


def test_one_informative_column_among_many():
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(2000, 8)), rng.integers(0, 2, 2000)
    x[:, 5] += 12 * truth
    fitted = GridClustering().fit(x)
    assert [[column for column, _, _ in ranges] for ranges in fitted.ranges_] == [[5], [5]]
    assert adjusted_rand_score(truth, fitted.labels_) > 0.9


def test_too_many_cells_are_refused(monkeypatch):
    monkeypatch.setattr(grid, "_MOST_CELL_VALUES", 100)
    with pytest.raises(InputError, match="more than 50 cells"):
        GridClustering(1000).fit(shapes(500)[0])


def test_the_subspace_search_keeps_to_its_projected_memory():
    """Two tight groups in every column, so that each subspace holds nearly every row."""
    x = np.random.default_rng(0).normal(np.arange(4000)[:, None] % 2 * 30, 1, (4000, 10))
    estimator = GridClustering().fit(x[:200])
    tracemalloc.start()
    try:
        assert estimator.fit(x).n_clusters_ == 2
        assert tracemalloc.get_traced_memory()[1] < estimator._spec().cost(*x.shape).solver_bytes
    finally:
        tracemalloc.stop()
